//! Where one stage, or one worker, puts its events.

use super::subscriptions::Notices;
use super::writer::FrameSender;
use super::{Catalog, Owner, Subscription, Tally, TraceWriter};
use crate::clock::Clock;
use trace_format::{Arg, Class, LabelId, Nanos, SegmentWriter, TrackId, Value};
use trace_vocabulary::{ArgKey, LossCause, Source};

/// It is used by one thread at a time, and shares nothing with other sinks for as long as names repeat.
pub struct EventSink {
    /// After adding to it directly, call [`Self::send_frames`].
    pub segments: SegmentWriter,
    pub catalog: Catalog,
    pub clock: Clock,
    /// Whoever adds an event counts it here.
    pub tally: Tally,
    pub notices: Notices,
    frames: FrameSender,
}

impl EventSink {
    pub fn new(writer: &TraceWriter, clock: Clock, subscriptions: Vec<Subscription>) -> Self {
        let (segments, tally) = Default::default();
        let (catalog, frames) = (writer.catalog().clone(), writer.frame_sender());
        Self { segments, catalog, clock, tally, notices: Notices::new(subscriptions), frames }
    }

    /// An empty sink for the same trace.
    pub fn sibling(&self) -> Self {
        Self {
            segments: SegmentWriter::default(),
            catalog: self.catalog.clone(),
            clock: self.clock.clone(),
            tally: Tally::default(),
            notices: self.notices.sibling(),
            frames: self.frames.sibling(),
        }
    }

    /// Adds a whole span. It is `open` when it had not ended by `end`.
    #[inline(always)]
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

    pub fn instant(&mut self, track: TrackId, label: LabelId, at: Nanos, args: &[Arg]) {
        self.segments.instant(track, label, at, args);
        self.send_frames();
    }

    /// Records that `count` events went missing between two moments.
    pub fn lose(
        &mut self,
        owner: Owner,
        source: Source,
        cause: LossCause,
        count: u64,
        between: (Nanos, Nanos),
    ) {
        self.tally.add_missing(cause, source, count);
        if cause.loses_events() {
            let track = self.catalog.gap_track(owner, source);
            let code = Arg::new(
                self.catalog.text(ArgKey::Cause.name()),
                Value::Text(self.catalog.text(cause.name())),
            );
            let label = self.catalog.label(cause.title(), Class::PLAIN, &[code]);
            let lost = Arg::new(self.catalog.text(ArgKey::Lost.name()), Value::Unsigned(count));
            self.span(track, label, between.0, between.1, false, &[lost]);
        }
    }

    /// Encodes the frames that are complete, and passes them to the writer.
    #[inline(always)]
    pub fn send_frames(&mut self) {
        if self.segments.has_frames() {
            self.send_each_frame();
        }
    }

    #[cold]
    fn send_each_frame(&mut self) {
        for mut frame in self.segments.take_frames() {
            self.catalog.with(|catalog| frame.describe(catalog));
            self.frames.send(frame);
        }
    }

    /// Passes on every event so far.
    pub fn flush(&mut self) {
        self.segments.flush();
        self.send_frames();
    }

    /// Whether to leave the encoding to the writer's thread, which gives a sink that is behind a second core.
    pub fn set_offloads_encoding(&mut self, offloads: bool) {
        self.frames.offloads_encoding = offloads;
    }
}
