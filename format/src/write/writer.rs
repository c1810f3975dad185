//! Writes a trace on one thread.

use super::batch::Sink;
use super::buffer::Run;
use super::catalog::CatalogWriter;
use super::epoch::Epoch;
use super::segments::SegmentWriter;
use crate::model::{Arg, LabelId, Nanos, TrackId};

/// Writes a trace. Events may come late, overlap and interleave across tracks in any order.
///
/// Every id must come from its own `catalog`.
pub struct Writer<S: Sink> {
    pub catalog: CatalogWriter,
    sink: S,
    pub(super) segments: SegmentWriter,
    epoch: Epoch,
}

impl<S: Sink> Writer<S> {
    /// Give it a [`FileSink`]. No other sink is supported.
    pub fn new(sink: S) -> Self {
        let (segments, epoch) = Default::default();
        Self { catalog: CatalogWriter::new(), sink, segments, epoch }
    }

    /// Begins a range inside those that are open on the track.
    #[inline(always)]
    pub fn begin(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.segments.begin(track, label, at, args);
        self.send_frames();
    }

    /// Ends the innermost open range, adding `args` to those of its beginning. False when there is none.
    #[inline(always)]
    pub fn end(&mut self, track: TrackId, at: Nanos, args: &[Arg]) -> bool {
        let has_ended = self.segments.end(track, at, false, args);
        self.send_frames();
        has_ended
    }

    /// As [`SegmentWriter::extend`].
    #[doc(hidden)]
    #[inline(always)]
    pub fn extend<T>(
        &mut self,
        track: TrackId,
        floor: usize,
        items: &[T],
        run: impl Fn(&T) -> Option<Run>,
    ) -> (usize, usize) {
        let counts = self.segments.extend(track, floor, items, run);
        self.send_frames();
        counts
    }

    /// Ends every range that is open on the track, marking each as one that never ended by itself.
    pub fn cut(&mut self, track: TrackId, at: Nanos) {
        self.segments.cut(track, at);
        self.send_frames();
    }

    /// Adds a whole span. It is `open` when it had not ended by `end`.
    #[inline]
    pub fn span(
        &mut self,
        track: TrackId,
        label: LabelId,
        start: Nanos,
        end: Nanos,
        open: bool,
        args: &[Arg],
    ) {
        self.segments.span(track, label, start, end, open, args);
        self.send_frames();
    }

    /// Adds an event that ends where it starts.
    #[inline]
    pub fn instant(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.segments.instant(track, label, at, args);
        self.send_frames();
    }

    /// Sends on all that has been added, so that it survives the writer's death. It is now `now`.
    pub fn flush(&mut self, now: Nanos) {
        self.segments.flush();
        self.send_frames();
        for batch in self.epoch.flush(now, &mut self.catalog) {
            self.sink.submit(batch);
        }
    }

    /// Ends the file at `end`, cutting whatever is still open.
    pub fn finish(mut self, end: Nanos) -> S {
        self.segments.cut_all(end);
        self.segments.flush();
        self.send_frames();
        for batch in self.epoch.end_file(end, &mut self.catalog) {
            self.sink.submit(batch);
        }
        self.sink
    }

    #[inline(always)]
    fn send_frames(&mut self) {
        if self.segments.has_frames() {
            self.send_each_frame();
        }
    }

    #[cold]
    fn send_each_frame(&mut self) {
        for mut frame in self.segments.take_frames() {
            frame.describe(&self.catalog);
            for batch in self.epoch.before_frame(&frame.references(), &mut self.catalog) {
                self.sink.submit(batch);
            }
            self.sink.submit(frame.into());
        }
    }
}
