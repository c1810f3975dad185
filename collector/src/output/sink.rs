//! Where one stage, or one worker, puts its events.

use super::catalog::{Catalog, Owner};
use super::subscriptions::{Notices, Subscription};
use super::tally::Tally;
use super::writer::{FrameSender, TraceWriter};
use crate::clock::Clock;
use trace_format::{Arg, Class, LabelId, Nanos, SegmentWriter, TrackId, Value};
use trace_vocabulary::{ArgKey, LossCause, Source};

/// One thread uses it at a time. It takes a shared lock only to define a new name or to finish a frame.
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

    /// Makes another, empty sink that writes to the same trace.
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

    /// Sets whether the writer's thread encodes this sink's frames. That lets a sink that has fallen behind use a
    /// second core.
    pub fn set_offloads_encoding(&mut self, offloads: bool) {
        self.frames.offloads_encoding = offloads;
    }
}

#[cfg(test)]
mod tests {
    use super::{Clock, EventSink, Owner, TraceWriter};
    use trace_format::*;

    #[test]
    fn sinks_on_several_threads_write_one_trace_into_a_pipe() {
        const MARKS: u64 = 200_000;
        let (mut far_end, pipe) = std::io::pipe().unwrap();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let writer = TraceWriter::start(pipe, Compression::Zstd).unwrap();
        let first = EventSink::new(&writer, Clock::start(false), Vec::new());
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut far_end, &mut file).unwrap());
            let threads = ["a", "b", "c"].map(|name| {
                let mut sink = first.sibling();
                sink.set_offloads_encoding(name == "b");
                scope.spawn(move || {
                    let track = sink.catalog.add_track(
                        Owner::default(),
                        Kind::MARK,
                        trace_vocabulary::Source::Cpu,
                        name,
                    );
                    for number in 0..MARKS {
                        let label =
                            sink.catalog.label(&format!("{name}{}", number / 1000), Class::PLAIN, &[]);
                        sink.instant(track, label, Nanos(number), &[]);
                    }
                    sink.flush();
                })
            });
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            assert!(writer.finish(Nanos(MARKS)).1.is_none());
        });

        let trace = Trace::open(file.path()).unwrap();
        let (catalog, mut count) = (trace.catalog(), 0);
        let mut marks = Merge::new(&trace, Order::Start, Window::ALL, |_| true, |_| true);
        while let Some((segment, mark)) = marks.next_event() {
            let expected = format!("{}{}", &catalog[catalog[segment.track].name], mark.start.0 / 1000);
            assert_eq!(&catalog[catalog[mark.label].name], expected);
            count += 1;
        }
        assert_eq!((count, trace.is_truncated()), (3 * MARKS, false));
    }
}
