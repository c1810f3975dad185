//! Encodes the `TracePacket`s that hold events, straight into the output.
//!
//! These do not use prost's derive, which builds each message and works out its length before writing it. With the
//! derive, exporting 20 million ranges took 2.7 times the CPU time, and 2 million kernel launches 1.5 times.

use super::perfetto_names::Names;
use super::perfetto_protos::{SEQUENCE, TRACE_PACKET_FIELD};
use crate::args::Reading;
use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::{Map, Value};
use trace_format::Nanos;

/// The fields of `TracePacket`.
mod packet {
    pub const TIMESTAMP: u32 = 8;
    pub const TRUSTED_PACKET_SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const PERF_SAMPLE: u32 = 66;
}

/// The fields of `PerfSample`.
mod sample {
    pub const PID: u32 = 2;
    pub const TID: u32 = 3;
    pub const CALLSTACK_IID: u32 = 4;
    pub const TIMEBASE_COUNT: u32 = 6;
}

/// The fields of `TrackEvent`.
mod event {
    pub const CATEGORY_IIDS: u32 = 3;
    pub const DEBUG_ANNOTATIONS: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const COUNTER_VALUE: u32 = 30;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const FLOW_IDS: u32 = 47;
}

/// The fields of `DebugAnnotation`.
mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const BOOL_VALUE: u32 = 2;
    pub const UINT_VALUE: u32 = 3;
    pub const INT_VALUE: u32 = 4;
    pub const DOUBLE_VALUE: u32 = 5;
    pub const STRING_VALUE: u32 = 6;
    pub const NAME: u32 = 10;
    pub const DICT_ENTRIES: u32 = 11;
    pub const ARRAY_VALUES: u32 = 12;
    pub const STRING_VALUE_IID: u32 = 17;
}

/// A value of `TracePacket.sequence_flags`.
const NEEDS_INCREMENTAL_STATE: u64 = 2;

/// `TrackEvent.Type`.
#[derive(Clone, Copy)]
pub enum EventType {
    SliceBegin = 1,
    SliceEnd = 2,
    Instant = 3,
    Counter = 4,
}

/// Appends fields to the message that is being written.
pub struct EventEncoder<'a>(&'a mut Vec<u8>);

/// Appends a packet with one event, to which `fill` may add more fields.
#[inline(always)]
pub fn encode_event(
    out: &mut Vec<u8>,
    track_uuid: u64,
    at: Nanos,
    kind: EventType,
    fill: impl FnOnce(&mut EventEncoder),
) {
    EventEncoder(out).message(
        TRACE_PACKET_FIELD,
        #[inline(always)]
        |out| {
            out.varint(packet::TRUSTED_PACKET_SEQUENCE_ID, SEQUENCE.into());
            out.varint(packet::TIMESTAMP, at.0);
            out.varint(packet::SEQUENCE_FLAGS, NEEDS_INCREMENTAL_STATE);
            out.message(
                packet::TRACK_EVENT,
                #[inline(always)]
                |out| {
                    out.varint(event::TYPE, kind as u64);
                    out.varint(event::TRACK_UUID, track_uuid);
                    fill(out);
                },
            );
        },
    );
}

/// Appends a packet with one stack sample. Perfetto makes a counter of `sampled_ns`, the CPU time of all samples so far.
pub fn encode_sample(out: &mut Vec<u8>, (pid, tid): (u32, u32), at: Nanos, callstack: u64, sampled_ns: u64) {
    EventEncoder(out).message(TRACE_PACKET_FIELD, |out| {
        out.varint(packet::TRUSTED_PACKET_SEQUENCE_ID, SEQUENCE.into());
        out.varint(packet::TIMESTAMP, at.0);
        out.varint(packet::SEQUENCE_FLAGS, NEEDS_INCREMENTAL_STATE);
        out.message(packet::PERF_SAMPLE, |out| {
            out.varint(sample::PID, pid.into());
            out.varint(sample::TID, tid.into());
            out.varint(sample::CALLSTACK_IID, callstack);
            out.varint(sample::TIMEBASE_COUNT, sampled_ns);
        });
    });
}

impl EventEncoder<'_> {
    #[inline(always)]
    pub fn category_and_name(&mut self, [category, name]: [u64; 2]) {
        self.varint(event::CATEGORY_IIDS, category);
        self.varint(event::NAME_IID, name);
    }

    /// Perfetto draws an arrow from each slice that has a flow id to the next one that has it.
    pub fn flow(&mut self, id: u64) {
        self.fixed64(event::FLOW_IDS, id);
    }

    pub fn args(&mut self, args: &Map<String, Value>, names: &mut Names) {
        self.annotations(event::DEBUG_ANNOTATIONS, args, names);
    }

    pub fn arg(&mut self, name: &str, value: &Value, names: &mut Names) {
        self.annotation(event::DEBUG_ANNOTATIONS, name, value, names);
    }

    pub fn reading(&mut self, reading: Reading) {
        match reading {
            Reading::Integer(value) => self.varint(event::COUNTER_VALUE, value as u64),
            Reading::Float(value) => self.fixed64(event::DOUBLE_COUNTER_VALUE, value.to_bits()),
        }
    }

    fn annotations(&mut self, field: u32, values: &Map<String, Value>, names: &mut Names) {
        for (name, value) in values {
            self.annotation(field, name, value, names);
        }
    }

    fn annotation(&mut self, field: u32, name: &str, value: &Value, names: &mut Names) {
        self.message(field, |out| {
            match names.argument(name) {
                Some(iid) => out.varint(annotation::NAME_IID, iid),
                None => out.string(annotation::NAME, name),
            }
            out.annotation_value(value, names);
        });
    }

    fn annotation_value(&mut self, value: &Value, names: &mut Names) {
        match value {
            Value::Bool(truth) => self.varint(annotation::BOOL_VALUE, (*truth).into()),
            Value::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(signed), _) => self.varint(annotation::INT_VALUE, signed as u64),
                (_, Some(unsigned)) => self.varint(annotation::UINT_VALUE, unsigned),
                _ => self.fixed64(annotation::DOUBLE_VALUE, number.as_f64().unwrap_or_default().to_bits()),
            },
            Value::String(text) => match names.value(text) {
                Some(iid) => self.varint(annotation::STRING_VALUE_IID, iid),
                None => self.string(annotation::STRING_VALUE, text),
            },
            Value::Null => self.string(annotation::STRING_VALUE, ""),
            Value::Array(items) => {
                for item in items {
                    self.message(annotation::ARRAY_VALUES, |out| out.annotation_value(item, names));
                }
            }
            Value::Object(fields) => self.annotations(annotation::DICT_ENTRIES, fields, names),
        }
    }

    #[inline(always)]
    fn varint(&mut self, field: u32, value: u64) {
        // Most fields and values take one byte each. Where they are constants, the compiler keeps only this branch.
        if field < 16 && value < 128 {
            self.0.extend([(field as u8) << 3, value as u8]);
        } else {
            encode_key(field, WireType::Varint, self.0);
            encode_varint(value, self.0);
        }
    }

    fn fixed64(&mut self, field: u32, bits: u64) {
        encode_key(field, WireType::SixtyFourBit, self.0);
        self.0.extend(bits.to_le_bytes());
    }

    fn string(&mut self, field: u32, text: &str) {
        self.message(field, |out| out.0.extend(text.as_bytes()));
    }

    /// Leaves one byte for the length, and makes more room afterwards in the rare case that it needs more.
    #[inline(always)]
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        encode_key(field, WireType::LengthDelimited, self.0);
        let at = self.0.len();
        self.0.push(0);
        fill(self);
        let length = self.0.len() - at - 1;
        if length < 128 {
            self.0[at] = length as u8;
        } else {
            let mut bytes = Vec::new();
            encode_varint(length as u64, &mut bytes);
            self.0.splice(at..=at, bytes);
        }
    }
}
