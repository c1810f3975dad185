//! Perfetto's own format: a stream of `TracePacket`s with track events. The numbers are the fields of its protos.

use super::lanes::{Lane, Lanes, Slice, deal};
use crate::Selection;
use prost::encoding::{WireType, encode_key, encode_varint};
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::io::{self, Write};
use trace_format::{Catalog, LabelId, Nanos, TextId, Trace};

const BEGIN: u64 = 1;
const END: u64 = 2;
const INSTANT: u64 = 3;
const COUNTER: u64 = 4;
/// The numbers of processes' tracks start here, above those of lanes.
const PROCESS_TRACKS: u64 = 1 << 40;
const FLUSH_BYTES: usize = 1 << 16;

/// Messages are written in place, since there are millions and none is needed again.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) -> &mut Self {
        match (field, value) {
            // Most fields are constants of this size, which this lets the compiler fold.
            (..16, ..128) => self.0.extend([(field as u8) << 3, value as u8]),
            _ => {
                encode_key(field, WireType::Varint, &mut self.0);
                encode_varint(value, &mut self.0);
            }
        }
        self
    }

    fn fixed(&mut self, field: u32, bits: u64) -> &mut Self {
        encode_key(field, WireType::SixtyFourBit, &mut self.0);
        self.0.extend(bits.to_le_bytes());
        self
    }

    fn text(&mut self, field: u32, text: &str) -> &mut Self {
        self.inner(field, |inner| inner.0.extend(text.as_bytes()))
    }

    #[inline(always)]
    fn inner<T>(&mut self, field: u32, fill: impl FnOnce(&mut Self) -> T) -> &mut Self {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        let at = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - at - 1 {
            length @ ..128 => self.0[at] = length as u8,
            length => {
                let mut bytes = Vec::new();
                encode_varint(length as u64, &mut bytes);
                self.0.splice(at..=at, bytes);
            }
        }
        self
    }

    /// The value of a `DebugAnnotation`.
    fn value(&mut self, value: &Value) {
        match value {
            Value::Bool(truth) => _ = self.number(2, (*truth).into()),
            Value::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(signed), _) => _ = self.number(4, signed as u64),
                (_, Some(unsigned)) => _ = self.number(3, unsigned),
                _ => _ = self.fixed(5, number.as_f64().unwrap_or_default().to_bits()),
            },
            Value::Array(items) => {
                items.iter().for_each(|item| _ = self.inner(12, |inner| inner.value(item)))
            }
            other => _ = self.text(6, other.as_str().unwrap_or_default()),
        }
    }
}

struct Perfetto<'a> {
    catalog: &'a Catalog,
    out: &'a mut dyn Write,
    packets: Message,
    /// The number by which each name, and each category, goes.
    interned: [FxHashMap<String, u64>; 2],
    /// The same two numbers, by a track's source and a label.
    known: FxHashMap<(TextId, LabelId), [u64; 2]>,
}

impl Perfetto<'_> {
    #[inline(always)]
    fn packet(&mut self, fill: impl FnOnce(&mut Message)) -> io::Result<()> {
        self.packets.inner(1, |packet| fill(packet.number(10, 1)));
        if self.packets.0.len() >= FLUSH_BYTES {
            self.out.write_all(&self.packets.0)?;
            self.packets.0.clear();
        }
        Ok(())
    }

    #[inline(always)]
    fn event(
        &mut self,
        lane: &Lane,
        at: Nanos,
        kind: u64,
        more: impl FnOnce(&mut Message),
    ) -> io::Result<()> {
        const NEEDS_INCREMENTAL_STATE: u64 = 2;
        self.packet(|packet| {
            _ = packet
                .number(8, at.0)
                .number(13, NEEDS_INCREMENTAL_STATE)
                .inner(11, |event| more(event.number(9, kind).number(11, lane.number)))
        })
    }

    /// `table` is 0 for categories and 1 for names.
    fn intern(&mut self, table: usize, text: &str) -> io::Result<u64> {
        if let Some(&known) = self.interned[table].get(text) {
            return Ok(known);
        }
        let number = self.interned[table].len() as u64 + 1;
        self.interned[table].insert(text.into(), number);
        self.packet(|packet| {
            _ = packet.inner(12, |data| {
                _ = data.inner(1 + table as u32, |entry| _ = entry.number(1, number).text(2, text))
            })
        })?;
        Ok(number)
    }
}

impl Lanes for Perfetto<'_> {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        let describe = |track: &mut Message| {
            _ = track
                .number(1, PROCESS_TRACKS + u64::from(pid))
                .inner(3, |process| _ = process.number(1, pid.into()).text(6, name))
        };
        self.packet(|packet| _ = packet.inner(60, describe))
    }

    fn lane(&mut self, lane: &Lane) -> io::Result<()> {
        let describe = |track: &mut Message| {
            track.number(1, lane.number);
            match lane.tid {
                Some(tid) => track.inner(4, |thread| {
                    _ = thread.number(1, lane.pid.into()).number(2, tid.into()).text(5, &lane.name)
                }),
                None if lane.pid == 0 => track.text(2, &lane.name),
                None => track.text(2, &lane.name).number(5, PROCESS_TRACKS + u64::from(lane.pid)),
            };
            if lane.is_counter {
                track.inner(8, |_| ());
            }
        };
        self.packet(|packet| _ = packet.inner(60, describe))
    }

    fn begin(&mut self, lane: &Lane, slice: &Slice) -> io::Result<()> {
        let catalog = self.catalog;
        let key = slice.function.is_none().then(|| (catalog[slice.segment.track].source, slice.event.label));
        let [category, name] = match key.and_then(|key| self.known.get(&key)) {
            Some(&numbers) => numbers,
            None => {
                let numbers = [self.intern(0, slice.source(catalog))?, self.intern(1, &slice.name(catalog))?];
                self.known.extend(key.map(|key| (key, numbers)));
                numbers
            }
        };
        self.event(
            lane,
            slice.event.start,
            if slice.event.duration() > 0 { BEGIN } else { INSTANT },
            |event| {
                event.number(3, category).number(10, name);
                slice.flow.inspect(|&flow| _ = event.fixed(47, flow));
                if slice.has_args(catalog) {
                    for (key, value) in &slice.args(catalog) {
                        event.inner(4, |annotation| annotation.text(10, key).value(value));
                    }
                }
            },
        )
    }

    fn end(&mut self, lane: &Lane, at: Nanos) -> io::Result<()> {
        self.event(lane, at, END, |_| ())
    }

    fn reading(&mut self, lane: &Lane, at: Nanos, value: u64) -> io::Result<()> {
        self.event(lane, at, COUNTER, |event| _ = event.number(30, value))
    }
}

/// `progress` hears how far into the recording it has got.
pub fn write_perfetto(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    out: &mut dyn Write,
) -> io::Result<()> {
    const INCREMENTAL_STATE_CLEARED: u64 = 1;
    let mut perfetto = Perfetto {
        catalog: trace.catalog(),
        out,
        packets: Message::default(),
        interned: Default::default(),
        known: FxHashMap::default(),
    };
    perfetto.packet(|packet| _ = packet.number(13, INCREMENTAL_STATE_CLEARED))?;
    deal(trace, selection, progress, &mut perfetto)?;
    perfetto.out.write_all(&perfetto.packets.0)?;
    perfetto.out.flush()
}
