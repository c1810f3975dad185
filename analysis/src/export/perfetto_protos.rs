//! The messages of Perfetto's trace format that we write, with only the fields that we use.
//!
//! The names and numbers are those of `protos/perfetto/trace` in Perfetto's source. A member of a `oneof` is declared
//! as an optional field, which is the same on the wire.

use prost::Message;

/// The field of `Trace` that holds its packets.
pub const TRACE_PACKET_FIELD: u32 = 1;

/// Values of `TracePacket.sequence_flags`.
pub const INCREMENTAL_STATE_CLEARED: u32 = 1;
pub const NEEDS_INCREMENTAL_STATE: u32 = 2;

/// Values of `TrackEvent.type`.
pub const SLICE_BEGIN: i32 = 1;
pub const SLICE_END: i32 = 2;
pub const INSTANT: i32 = 3;
pub const COUNTER: i32 = 4;

/// Values of `CounterDescriptor.unit`.
pub const UNIT_TIME_NS: i32 = 1;
pub const UNIT_COUNT: i32 = 2;
pub const UNIT_SIZE_BYTES: i32 = 3;

/// A `TracePacket` that describes something. Events have a smaller struct of their own, since there are millions.
#[derive(Message)]
pub struct SetupPacket {
    #[prost(uint32, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "12")]
    pub interned_data: Option<InternedData>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, tag = "60")]
    pub track_descriptor: Option<TrackDescriptor>,
}

/// A `TracePacket` that holds an event.
#[derive(Message)]
pub struct EventPacket {
    #[prost(uint64, required, tag = "8")]
    pub timestamp: u64,
    #[prost(uint32, required, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, required, tag = "11")]
    pub track_event: TrackEvent,
    #[prost(uint32, required, tag = "13")]
    pub sequence_flags: u32,
}

#[derive(Message)]
pub struct TrackEvent {
    /// It is a repeated field, of which we write at most one.
    #[prost(uint64, optional, tag = "3")]
    pub category_iid: Option<u64>,
    #[prost(message, repeated, tag = "4")]
    pub debug_annotations: Vec<DebugAnnotation>,
    #[prost(int32, required, tag = "9")]
    pub r#type: i32,
    #[prost(uint64, optional, tag = "10")]
    pub name_iid: Option<u64>,
    #[prost(uint64, required, tag = "11")]
    pub track_uuid: u64,
    #[prost(int64, optional, tag = "30")]
    pub counter_value: Option<i64>,
    #[prost(double, optional, tag = "44")]
    pub double_counter_value: Option<f64>,
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    pub flow_ids: Vec<u64>,
}

#[derive(Message)]
pub struct DebugAnnotation {
    #[prost(bool, optional, tag = "2")]
    pub bool_value: Option<bool>,
    #[prost(uint64, optional, tag = "3")]
    pub uint_value: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    pub int_value: Option<i64>,
    #[prost(double, optional, tag = "5")]
    pub double_value: Option<f64>,
    #[prost(string, optional, tag = "6")]
    pub string_value: Option<String>,
    #[prost(string, optional, tag = "10")]
    pub name: Option<String>,
    #[prost(message, repeated, tag = "11")]
    pub dict_entries: Vec<DebugAnnotation>,
    #[prost(message, repeated, tag = "12")]
    pub array_values: Vec<DebugAnnotation>,
}

#[derive(Message)]
pub struct InternedData {
    #[prost(message, repeated, tag = "1")]
    pub event_categories: Vec<InternedName>,
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<InternedName>,
}

/// An `EventCategory` or an `EventName`.
#[derive(Message)]
pub struct InternedName {
    #[prost(uint64, required, tag = "1")]
    pub iid: u64,
    #[prost(string, required, tag = "2")]
    pub name: String,
}

#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, required, tag = "1")]
    pub uuid: u64,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
    #[prost(message, optional, tag = "3")]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint64, optional, tag = "5")]
    pub parent_uuid: Option<u64>,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<CounterDescriptor>,
}

#[derive(Message)]
pub struct ProcessDescriptor {
    #[prost(uint32, required, tag = "1")]
    pub pid: u32,
    #[prost(string, required, tag = "6")]
    pub process_name: String,
    #[prost(string, repeated, tag = "8")]
    pub process_labels: Vec<String>,
}

#[derive(Message)]
pub struct ThreadDescriptor {
    #[prost(uint32, required, tag = "1")]
    pub pid: u32,
    #[prost(uint32, required, tag = "2")]
    pub tid: u32,
    #[prost(string, required, tag = "5")]
    pub thread_name: String,
}

#[derive(Message)]
pub struct CounterDescriptor {
    #[prost(int32, optional, tag = "3")]
    pub unit: Option<i32>,
    #[prost(string, optional, tag = "6")]
    pub unit_name: Option<String>,
}

/// Appends the same bytes as prost would for an `EventPacket` that has no more than a category and a name.
///
/// It is written by hand for speed. prost works out each message's length before it writes it.
#[inline]
pub fn encode_plain_event(
    out: &mut Vec<u8>,
    sequence: u32,
    timestamp: u64,
    track_uuid: u64,
    kind: i32,
    category_and_name: Option<[u64; 2]>,
) {
    #[inline(always)]
    fn number(out: &mut Vec<u8>, field: u8, value: u64) {
        if value < 128 {
            out.extend([field << 3, value as u8]);
        } else {
            out.push(field << 3);
            prost::encoding::encode_varint(value, out);
        }
    }
    /// These messages are under 128 bytes, so a length is one byte, which is filled in afterwards.
    #[inline(always)]
    fn message(out: &mut Vec<u8>, field: u8, fill: impl FnOnce(&mut Vec<u8>)) {
        const LENGTH_DELIMITED: u8 = 2;
        out.extend([field << 3 | LENGTH_DELIMITED, 0]);
        let start = out.len();
        fill(out);
        out[start - 1] = (out.len() - start) as u8;
    }
    message(out, TRACE_PACKET_FIELD as u8, |out| {
        number(out, 8, timestamp);
        number(out, 10, sequence.into());
        message(out, 11, |out| {
            if let Some([category, _]) = category_and_name {
                number(out, 3, category);
            }
            number(out, 9, kind as u64);
            if let Some([_, name]) = category_and_name {
                number(out, 10, name);
            }
            number(out, 11, track_uuid);
        });
        number(out, 13, NEEDS_INCREMENTAL_STATE.into());
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_event_has_the_bytes_that_prost_gives_it() {
        for value in [0, 127, 128, u64::MAX] {
            for numbers in [None, Some([value, value / 2])] {
                let track_event = TrackEvent {
                    r#type: SLICE_BEGIN,
                    category_iid: numbers.map(|[category, _]| category),
                    name_iid: numbers.map(|[_, name]| name),
                    track_uuid: value,
                    ..TrackEvent::default()
                };
                let packet = EventPacket {
                    timestamp: value,
                    trusted_packet_sequence_id: 1,
                    track_event,
                    sequence_flags: NEEDS_INCREMENTAL_STATE,
                };
                let (mut expected, mut found) = (Vec::new(), Vec::new());
                prost::encoding::message::encode(TRACE_PACKET_FIELD, &packet, &mut expected);
                encode_plain_event(&mut found, 1, value, value, SLICE_BEGIN, numbers);
                assert_eq!(found, expected);
            }
        }
    }
}
