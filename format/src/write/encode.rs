//! Turns batches into frames: columns, then rkyv, then zstd.

use super::args::ArgValues;
use super::batch::{Batch, Contents};
use super::segments::SealedSegment;
use super::summary::SummaryBuilder;
use crate::column::Column;
use crate::frame::{self, Extent, Header};
use crate::model::{Arg, ArgType, Nanos};
use crate::payload::{ArchivedEventsPayload, ArgColumn, EventsPayload, SegmentPayload};
use rkyv::api::high::HighSerializer;
use rkyv::rancor::Panic;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use std::io;
use zstd::stream::raw::{self, CParameter, InBuffer, Operation, OutBuffer};
use zstd::zstd_safe::ParamSwitch;

/// Planes shorter than this share a zstd block, since each block pays for its own code table.
const OWN_BLOCK: usize = 4096;

/// How frames are stored. A plain one is read in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    Zstd,
    None,
}

/// A frame that lacks only its place in the file.
pub(super) struct Frame {
    pub header: Header,
    /// Padded.
    pub payload: Vec<u8>,
}

/// An encoded [`Batch`].
pub struct Encoded(pub(super) EncodedPart);

pub(super) enum EncodedPart {
    Frames(Vec<Frame>),
    EndOfEpoch(Nanos),
    EndOfFile(Nanos),
}

/// Encodes batches. Keep one for each thread.
pub struct Encoder {
    zstd: Option<raw::Encoder<'static>>,
    plain: AlignedVec,
}

impl Encoder {
    pub fn new(compression: Compression) -> io::Result<Self> {
        let mut zstd = (compression == Compression::Zstd).then(|| raw::Encoder::new(1)).transpose()?;
        if let Some(zstd) = &mut zstd {
            // Short matches in noisy time deltas cost more, in bytes and in time, than the literals would.
            // So look for long ones only, in strides, and leave the rest to Huffman coding.
            zstd.set_parameter(CParameter::MinMatch(7))?;
            zstd.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
        }
        Ok(Self { zstd, plain: AlignedVec::new() })
    }

    pub fn encode(&mut self, batch: Batch) -> io::Result<Encoded> {
        Ok(Encoded(match batch.0 {
            Contents::Catalog(payload, now) => {
                EncodedPart::Frames(vec![self.frame(frame::CATALOG, Extent::moment(now), &*payload)?])
            }
            Contents::Attributes(payload, now) => {
                EncodedPart::Frames(vec![self.frame(frame::ATTRIBUTES, Extent::moment(now), &payload)?])
            }
            Contents::Segments(segments) => {
                let mut summary = SummaryBuilder::default();
                let extent =
                    segments.iter().map(|segment| summary.add(segment)).fold(Extent::EMPTY, Extent::join);
                let events = EventsPayload { segments: segments.into_iter().map(columns).collect() };
                let summary = self.frame(frame::SUMMARY, extent, &summary.finish())?;
                EncodedPart::Frames(vec![summary, self.frame(frame::EVENTS, extent, &events)?])
            }
            Contents::EndOfEpoch(now) => EncodedPart::EndOfEpoch(now),
            Contents::EndOfFile(now) => EncodedPart::EndOfFile(now),
        }))
    }

    pub(super) fn frame<T>(&mut self, kind: u16, extent: Extent, root: &T) -> io::Result<Frame>
    where
        T: for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Panic>>,
    {
        self.plain.clear();
        let Ok(plain) = rkyv::api::high::to_bytes_in(root, std::mem::take(&mut self.plain));
        self.plain = plain;
        let (codec, mut payload) = match &mut self.zstd {
            Some(zstd) if kind != frame::END => {
                let breaks = if kind == frame::EVENTS { plane_ends(&self.plain) } else { Vec::new() };
                // Strings and small frames need every match that can be found.
                zstd.reinit()?;
                zstd.set_parameter(CParameter::TargetLength(if breaks.is_empty() { 0 } else { 128 }))?;
                (frame::ZSTD, compress(zstd, &self.plain, &breaks)?)
            }
            _ => (frame::PLAIN, self.plain.to_vec()),
        };
        let stored_bytes = payload.len() as u32;
        payload.resize(payload.len().next_multiple_of(frame::ALIGN), 0);
        let header = Header {
            offset: 0,
            kind,
            version: frame::PAYLOAD_VERSION,
            codec,
            epoch: 0,
            stored_bytes,
            plain_bytes: self.plain.len() as u32,
            checksum: crc32fast::hash(&payload),
            extent,
        };
        Ok(Frame { header, payload })
    }
}

fn columns(segment: SealedSegment) -> SegmentPayload {
    let SealedSegment { track, steps, labels, .. } = segment;
    let args = steps.args.columns.into_iter().map(|ArgValues { name, rows, values }| {
        let Arg { key, kind, item, .. } = name;
        let counts_up = kind == ArgType::CORRELATION || kind == ArgType::SIGNED || values.is_sorted();
        let values = if counts_up { Column::delta(&values) } else { Column::plain(&values) };
        ArgColumn { rows: Column::delta(&rows), values, key, kind, item }
    });
    SegmentPayload {
        steps: Column::plain(&steps.codes),
        times: Column::delta(&steps.times),
        labels: Column::plain(&labels),
        carried: steps.carried,
        args: args.collect(),
        track,
    }
}

/// Where each long plane of an events payload ends. A plane compresses best with a code table of its own.
fn plane_ends(plain: &[u8]) -> Vec<usize> {
    let Ok(events) = rkyv::access::<ArchivedEventsPayload, Panic>(plain);
    let columns = events.segments.iter().flat_map(|segment| {
        [&segment.steps, &segment.times].into_iter().chain(segment.args.iter().map(|arg| &arg.values))
    });
    let planes = columns.filter(|column| column.len() >= OWN_BLOCK).flat_map(|column| column.planes());
    let mut ends: Vec<_> =
        planes.map(|plane| plane.as_ptr_range().end.addr() - plain.as_ptr().addr()).collect();
    ends.sort_unstable();
    ends
}

fn compress(zstd: &mut raw::Encoder, plain: &[u8], breaks: &[usize]) -> io::Result<Vec<u8>> {
    let mut packed = Vec::with_capacity(zstd::zstd_safe::compress_bound(plain.len()) + 8 * breaks.len());
    let mut output = OutBuffer::around(&mut packed);
    zstd.set_pledged_src_size(Some(plain.len() as u64))?;
    let mut from = 0;
    for &to in breaks.iter().chain([&plain.len()]) {
        let mut input = InBuffer::around(&plain[from..to]);
        while input.pos() < to - from {
            zstd.run(&mut input, &mut output)?;
        }
        zstd.flush(&mut output)?;
        from = to;
    }
    match zstd.finish(&mut output, true)? {
        0 => Ok(packed),
        _ => Err(io::Error::other("zstd wrote more than its stated bound")),
    }
}
