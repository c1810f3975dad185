//! An open trace: its catalog, and where its frames are.

use super::catalog::Catalog;
use super::error::OpenError;
use super::locate;
use super::mapping::Mapping;
use super::names::Pool;
use super::segment::Segment;
use super::unpack::{self, Unpacker};
use crate::frame::{self, Damage, Extent, Header};
use crate::limits;
use crate::model::{Kind, Nanos, ProcessId, TrackId, Window};
use crate::payload::{ArchivedSummaryPayload, OpenRange};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{fs, io};
use trace_vocabulary::FactKey;

/// A place in a file that failed its checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damaged {
    pub offset: u64,
    pub fault: &'static str,
    /// When its events happened, if it may have held any.
    pub events: Option<Window>,
}

/// Some segments that are stored together: the unit of work for a [`Decoder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part(pub(super) usize);

/// A trace file, opened for reading by any number of threads.
pub struct Trace {
    /// There are several only when it was opened with `open_series`.
    pub(super) files: Vec<Mapping>,
    catalog: Catalog,
    /// Every frame's header, with the index of its file.
    headers: Vec<(usize, Header)>,
    /// For each events frame: the index of its file, its header, and the header of the summary before it.
    pub(super) frames: Vec<(usize, Header, Option<Header>)>,
    /// What a truncated file left open. It is one more part, after the frames.
    pub(super) unfinished: Vec<Segment>,
    duration: Nanos,
    truncated: bool,
    damage: Mutex<BTreeMap<usize, Damage>>,
}

impl Trace {
    /// Reads the catalog, and leaves the events until they are asked for.
    ///
    /// The file is mapped. It may grow or be replaced by a rename, but to shorten or overwrite it while it is open can
    /// end this process with SIGBUS.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        // Looked at before opening, which would wait for ever on a named pipe.
        match fs::metadata(&path)? {
            metadata if !metadata.is_file() => return Err(OpenError::NotAFile),
            metadata if metadata.len() == 0 => return Err(OpenError::Empty),
            _ => {}
        }
        Self::open_series([&fs::File::open(path)?])
    }

    /// Reads as one trace the files that one [`Writer`](crate::Writer) wrote in turn.
    #[doc(hidden)]
    pub fn open_series<'f>(series: impl IntoIterator<Item = &'f fs::File>) -> Result<Self, OpenError> {
        let files = series.into_iter().map(Mapping::new).collect::<io::Result<Vec<_>>>()?;
        let (mut unpacker, mut catalog, mut summary) =
            (Unpacker::default(), Catalog::default(), None::<Header>);
        let (mut headers, mut frames, mut damage, mut duration) =
            (Vec::new(), Vec::new(), BTreeMap::new(), None);
        for (number, file) in files.iter().enumerate() {
            let found = locate::locate(file, &mut unpacker)?;
            duration = found.duration;
            damage.extend(found.damage);
            for header in found.headers {
                let checked = match header.kind {
                    frame::CATALOG => unpacker.unpack(file, &header, |payload| catalog.load(payload)),
                    frame::ATTRIBUTES => {
                        unpacker.unpack(file, &header, |payload| catalog.attributes.load(payload))
                    }
                    frame::SUMMARY => unpack::verify(file, &header).map(|()| summary = Some(header)),
                    frame::EVENTS => {
                        frames.push((
                            number,
                            header,
                            summary.take().filter(|summary| summary.next() == header.offset),
                        ));
                        Ok(())
                    }
                    _ => Ok(()),
                };
                if let Err(found) = checked {
                    damage.insert(header.offset, found);
                }
                headers.push((number, header));
            }
        }
        let latest = headers.iter().map(|(_, header)| header.extent.end).max().unwrap_or_default();
        let mut trace = Self {
            files,
            catalog,
            headers,
            frames,
            unfinished: Vec::new(),
            duration: duration.unwrap_or_default().max(latest),
            truncated: duration.is_none(),
            damage: Mutex::new(damage),
        };
        if trace.truncated {
            trace.unfinished = trace.find_unfinished(&mut unpacker);
        }
        Ok(trace)
    }

    /// Collects traces, and keeps one copy of the names that they have in common.
    ///
    /// Each gives up its own copy before the next is asked for, so it pays to open them only then.
    #[doc(hidden)]
    pub fn sharing_names<E>(traces: impl Iterator<Item = Result<Self, E>>) -> Vec<Result<Self, E>> {
        let (mut pool, mut all) = (Pool::default(), Vec::new());
        for mut opened in traces {
            if let Ok(trace) = &mut opened {
                pool.take(&mut trace.catalog.names);
                trace.release_pages();
            }
            all.push(opened);
        }
        pool.share_among(all.iter_mut().flatten().map(|trace| &mut trace.catalog.names));
        all
    }

    /// Gives back the pages that have been read, which add up when many traces are open.
    #[doc(hidden)]
    pub fn release_pages(&self) {
        self.files.iter().for_each(Mapping::release_all);
    }

    /// Makes every event and process later by this much, which lines the trace up with another. The file is not changed.
    #[doc(hidden)]
    pub fn delay(&mut self, nanoseconds: u64) {
        self.duration = self.duration.later_by(nanoseconds);
        self.catalog.delay(nanoseconds);
        for segment in &mut self.unfinished {
            segment.delay(nanoseconds);
        }
    }

    fn find_unfinished(&self, unpacker: &mut Unpacker) -> Vec<Segment> {
        let mut open: BTreeMap<TrackId, Vec<OpenRange>> = BTreeMap::new();
        let mut total = 0;
        for (file, events, summary) in &self.frames {
            let read = |payload: &ArchivedSummaryPayload| {
                for segment in payload.segments.iter() {
                    let track = TrackId(segment.track.0.to_native());
                    total -= open.remove(&track).map_or(0, |ranges| ranges.len());
                    if !segment.open.is_empty() && total + segment.open.len() <= limits::FRAME_ITEMS {
                        total += segment.open.len();
                        open.insert(track, segment.open.iter().map(|range| range.get()).collect());
                    }
                }
                Ok(())
            };
            if summary.is_none_or(|summary| unpacker.unpack(&self.files[*file], &summary, read).is_err()) {
                // Any open range may have ended in this frame. Forget them all, so that none is reported twice.
                self.note(events.offset, Damage("a frame has lost its summary"));
                (open, total) = (BTreeMap::new(), 0);
            }
        }
        open.into_iter().map(|(track, ranges)| Segment::unfinished(track, &ranges, self.duration)).collect()
    }

    /// Everything that events refer to.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// When the recording ended or, for a truncated file, the last moment that it holds.
    pub fn duration(&self) -> Nanos {
        self.duration
    }

    /// The time that it covers. That starts at 0, except in an import, which keeps the times that it had.
    pub fn span(&self) -> Window {
        let from = self.catalog.fact(FactKey::StartNs.name()).and_then(|text| text.parse().ok()).unwrap_or(0);
        Window { from: Nanos(from).later_by(self.catalog.delay_ns).min(self.duration), to: self.duration }
    }

    /// When a process ended, or else when the recording did.
    pub fn end_of(&self, process: ProcessId) -> Nanos {
        Some(self.catalog[process].end).filter(|end| end.0 > 0).unwrap_or(self.duration)
    }

    /// Whether the file lacks its end.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }

    /// What has been found to be damaged so far, in file order. Event frames are checked when read.
    pub fn damage(&self) -> Vec<Damaged> {
        let damage = self.damage.lock().unwrap_or_else(PoisonError::into_inner);
        let events = |offset| match self.headers.binary_search_by_key(&offset, |(_, header)| header.offset) {
            Ok(place) => {
                let Header { kind, extent, .. } = self.headers[place].1;
                (kind == frame::EVENTS).then_some(Window {
                    from: extent.start.later_by(self.catalog.delay_ns),
                    to: extent.end.later_by(self.catalog.delay_ns),
                })
            }
            // The frame's header is damaged, so its events could be from any time.
            Err(_) => (offset > 0).then_some(Window { from: Nanos(0), to: self.duration }),
        };
        let damaged = |(&offset, damage): (&usize, &Damage)| Damaged {
            offset: offset as u64,
            fault: damage.0,
            events: events(offset),
        };
        damage.iter().map(damaged).collect()
    }

    /// How many of its frames are of kinds that this version does not know, and so were skipped.
    pub fn unknown_frames(&self) -> usize {
        self.headers
            .iter()
            .filter(|(_, header)| !(frame::CATALOG..=frame::ATTRIBUTES).contains(&header.kind))
            .count()
    }

    /// Visits every frame except indexes and the end, with its padded payload, which has not been checked.
    pub(crate) fn each_frame(&self, mut visit: impl FnMut(Header, &[u8])) {
        for (file, header) in &self.headers {
            let file = &self.files[*file];
            if let Some(payload) = file.bytes().get(header.offset + frame::HEADER..header.next()) {
                visit(*header, payload);
            }
            file.release(header.offset..header.next());
        }
    }

    pub(super) fn note(&self, offset: usize, damage: Damage) {
        self.damage.lock().unwrap_or_else(PoisonError::into_inner).insert(offset, damage);
    }

    pub(super) fn extent(&self, part: Part) -> Extent {
        let unfinished =
            Extent { start: Nanos(0), first_end: self.duration, end: self.duration, kinds: u16::MAX };
        let Some(&(_, Header { extent, .. }, _)) = self.frames.get(part.0) else { return unfinished };
        let [start, first_end, end] =
            [extent.start, extent.first_end, extent.end].map(|time| time.later_by(self.catalog.delay_ns));
        Extent { start, first_end, end, ..extent }
    }

    /// The parts that may hold events of a `wanted` kind that touch `window`, in file order.
    pub fn parts(&self, window: Window, wanted: impl Fn(Kind) -> bool) -> Vec<Part> {
        let kinds = (0..=u8::MAX)
            .map(Kind)
            .filter(|&kind| wanted(kind))
            .fold(0, |bits, kind| bits | Extent::bit(kind));
        let all = (0..self.frames.len() + usize::from(!self.unfinished.is_empty())).map(Part);
        all.filter(|&part| {
            let extent = self.extent(part);
            extent.kinds & kinds != 0 && window.touches(extent.start, extent.end)
        })
        .collect()
    }
}
