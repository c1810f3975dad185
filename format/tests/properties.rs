//! Round trips, cuts and damage, on random traces.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;
use trace_format::*;

const TRACKS: usize = 3;

#[derive(Clone, Debug)]
enum Action {
    Begin(u8, Option<i64>),
    End,
    Instant(u8),
    /// A span that ended this long ago, and lasted this long.
    Late(u8, u64, u64),
    Flush,
}

/// An event with every id resolved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Plain {
    end: u64,
    start: u64,
    track: u64,
    name: String,
    open: bool,
    payload: Option<u64>,
    stack: Vec<u64>,
}

fn script() -> impl Strategy<Value = Vec<(usize, u64, Action)>> {
    let action = prop_oneof![
        4 => (any::<u8>(), any::<Option<i64>>()).prop_map(|(name, payload)| Action::Begin(name, payload)),
        4 => Just(Action::End),
        2 => any::<u8>().prop_map(Action::Instant),
        2 => (any::<u8>(), 0..1u64 << 33, 0..1u64 << 20).prop_map(|(name, ago, long)| Action::Late(name, ago, long)),
        1 => Just(Action::Flush),
    ];
    // Some pauses are long enough to end an epoch.
    let pause = (0..34u32, any::<u64>()).prop_map(|(bits, value)| value % (1 << bits));
    prop::collection::vec((0..TRACKS, pause, action), 0..150)
}

fn write(script: &[(usize, u64, Action)], compression: Compression) -> (Vec<u8>, Vec<Plain>) {
    let mut writer = Writer::new(FileSink::new(Vec::new(), compression).unwrap());
    let tracks = [0, 1, 2]
        .map(|number| writer.catalog.add_track(Track { number, kind: Kind::RANGE, ..Track::default() }));
    for (number, track) in (0..).zip(tracks) {
        let name = Value::Text(writer.catalog.text(&format!("track {number}")));
        writer.catalog.set_attribute(Entity::Track(track), "alias", name);
    }
    let key = writer.catalog.text("payload");
    let locations = [0, 1, 2, 3]
        .map(|place| writer.catalog.add_location(Location { address: place + 1, ..Location::default() }));
    let (mut now, mut expected, mut open) = (0, Vec::new(), [const { Vec::new() }; TRACKS]);
    for (lane, pause, action) in script {
        now += pause;
        let track = tracks[*lane];
        let mut named = |name: &u8| {
            let name = format!("name {name} é");
            let label = writer.catalog.label(&name, "", Class::PLAIN, &[]);
            (
                label,
                Plain {
                    end: now,
                    start: now,
                    track: *lane as u64,
                    name,
                    open: false,
                    payload: None,
                    stack: vec![],
                },
            )
        };
        match action {
            Action::Begin(name, payload) => {
                let (label, event) = named(name);
                writer.begin(
                    track,
                    label,
                    Nanos(now),
                    payload.map(|value| Arg::new(key, Value::Signed(value))).as_slice(),
                );
                open[*lane].push(Plain { payload: payload.map(|value| value as u64), ..event });
            }
            Action::End => {
                assert_eq!(writer.end(track, Nanos(now), &[]), !open[*lane].is_empty());
                expected.extend(open[*lane].pop().map(|event| Plain { end: now, ..event }));
            }
            Action::Instant(name) => {
                let (label, event) = named(name);
                let frames = [name % 4, name / 4 % 4, name / 16 % 4].map(usize::from);
                let stack = frames
                    .iter()
                    .rfold(StackId::NONE, |caller, &at| writer.catalog.stack(caller, locations[at]));
                writer.instant(track, label, Nanos(now), &[Arg::stack(stack)]);
                expected.push(Plain { stack: frames.map(|at| at as u64 + 1).into(), ..event });
            }
            Action::Late(name, ago, long) => {
                let (label, event) = named(name);
                let (start, end) = (now.saturating_sub(ago + long), now.saturating_sub(*ago));
                writer.span(track, label, Nanos(start), Nanos(end), false, &[]);
                expected.push(Plain { start, end, ..event });
            }
            Action::Flush => writer.flush(Nanos(now)),
        }
    }
    expected.extend(open.into_iter().flatten().map(|event| Plain { end: now, open: true, ..event }));
    expected.sort();
    (writer.finish(Nanos(now)).close().unwrap(), expected)
}

fn open(bytes: &[u8]) -> Result<Trace, OpenError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Trace::open(&file)
}

fn merged(trace: &Trace, order: Order, window: Window) -> Vec<Plain> {
    let catalog = trace.catalog();
    let (mut merge, mut events) = (Merge::new(trace, order, window, |_| true, |_| true), Vec::new());
    while let Some((segment, event)) = merge.next_event() {
        events.push(Plain {
            end: event.end.0,
            start: event.start.0,
            track: catalog[segment.track].number,
            name: catalog[catalog[event.label].name].to_owned(),
            open: event.open,
            payload: catalog.value(segment.args(&event), "payload").map(|value| match value {
                Value::Signed(value) => value as u64,
                _ => 0,
            }),
            stack: catalog
                .unwind(segment.stack(&event).unwrap_or_default())
                .map(|at| catalog[at].address)
                .collect(),
        });
    }
    events
}

fn read(trace: &Trace) -> Vec<Plain> {
    let mut events = merged(trace, Order::End, Window::ALL);
    events.sort();
    events
}

/// Each ended span's label and duration, sorted, and how many segments gave only those.
fn durations(trace: &Trace, alone: bool) -> (Vec<(LabelId, u64)>, usize) {
    let (mut spans, mut skimmed) = (Vec::new(), 0);
    for part in trace.parts(Window::ALL, |_| true) {
        Decoder::new(trace).skim(part, &|_| true, &|_| alone, &mut |decoded| match decoded {
            Decoded::Events(segment) => spans.extend(
                segment
                    .events
                    .iter()
                    .filter(|event| !event.open)
                    .map(|event| (event.label, event.duration())),
            ),
            Decoded::Durations(durations) => _ = (spans.extend(durations.iter()), skimmed += 1),
        });
    }
    spans.sort_unstable();
    (spans, skimmed)
}

/// The offset, kind, epoch and length of each frame, by the specification alone.
fn frames(bytes: &[u8]) -> Vec<(usize, u8, u8, usize)> {
    let (mut at, mut frames) = (16, Vec::new());
    while at < bytes.len() {
        let length = 64
            + (u32::from_le_bytes(bytes[at + 20..at + 24].try_into().unwrap()) as usize).next_multiple_of(16);
        frames.push((at, bytes[at + 8], bytes[at + 16], length));
        at += length;
    }
    frames
}

/// Whether each track that has events also has its attribute.
fn has_every_alias(trace: &Trace) -> bool {
    let catalog = trace.catalog();
    let mut events = Merge::new(trace, Order::End, Window::ALL, |_| true, |_| true);
    while let Some((segment, _)) = events.next_event() {
        let alias = catalog.find_text(catalog.attributes(Entity::Track(segment.track)), "alias");
        if alias != Some(&format!("track {}", catalog[segment.track].number)) {
            return false;
        }
    }
    true
}

fn compression() -> impl Strategy<Value = Compression> {
    prop_oneof![Just(Compression::Zstd), Just(Compression::None)]
}

/// How many events each events frame holds, by the offset of its end.
fn events_by_frame(bytes: &[u8]) -> BTreeMap<usize, usize> {
    let trace = open(bytes).unwrap();
    let ends = frames(bytes).into_iter().filter(|frame| frame.1 == 3).map(|frame| frame.0 + frame.3);
    let counts = trace.parts(Window::ALL, |_| true).into_iter().map(|part| {
        let mut count = 0;
        Decoder::new(&trace).read(
            part,
            |_| true,
            |segment| count += segment.events.iter().filter(|e| !e.open).count(),
        );
        count
    });
    ends.zip(counts).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_is_read_in_order(script in script(), compression in compression()) {
        let (bytes, expected) = write(&script, compression);
        let trace = open(&bytes).unwrap();
        prop_assert!(merged(&trace, Order::End, Window::ALL).is_sorted_by_key(|event| event.end));
        prop_assert!(merged(&trace, Order::Start, Window::ALL).is_sorted_by_key(|event| event.start));
        prop_assert_eq!(read(&trace), expected);
        prop_assert!(!trace.is_truncated() && trace.damage().is_empty());
    }

    #[test]
    fn durations_alone_are_those_of_the_events(mut script in script(), only_ranges: bool, stretch in 0..12u32) {
        script.retain(|step| !only_ranges || !matches!(step.2, Action::Instant(_) | Action::Late(..)));
        script.iter_mut().for_each(|step| step.1 <<= stretch);
        let trace = open(&write(&script, Compression::Zstd).0).unwrap();
        prop_assert_eq!(durations(&trace, true).0, durations(&trace, false).0);
    }

    #[test]
    fn a_window_gives_the_events_that_touch_it(script in script(), from in 0..1u64 << 35, length in 0..1u64 << 33) {
        let (bytes, mut expected) = write(&script, Compression::Zstd);
        expected.retain(|event| event.start <= from + length && event.end >= from);
        let mut found = merged(&open(&bytes).unwrap(), Order::End, Window { from: Nanos(from), to: Nanos(from + length) });
        found.sort();
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn summaries_cover_every_event(script in script()) {
        let (bytes, expected) = write(&script, Compression::Zstd);
        let trace = open(&bytes).unwrap();
        let parts = trace.parts(Window::ALL, |_| true);
        let summaries: Vec<_> = parts.into_iter().flat_map(|part| Decoder::new(&trace).summaries(part).unwrap()).collect();
        let cells = || summaries.iter().flat_map(|summary| &summary.cells);
        prop_assert_eq!(cells().map(|cell| cell.count as usize).sum::<usize>(), expected.len());
        prop_assert_eq!(summaries.iter().flat_map(|s| &s.counts).map(|c| c.1 as usize).sum::<usize>(), expected.len());
        prop_assert_eq!(cells().map(|cell| cell.busy_ns).sum::<u64>(), expected.iter().map(|e| e.end - e.start).sum::<u64>());
        prop_assert!(expected.iter().all(|e| cells().any(|cell| cell.start.0 <= e.start && e.end <= cell.end.0)));
    }

    #[test]
    fn a_cut_file_gives_every_whole_frame(script in script(), compression in compression(), cut: prop::sample::Index) {
        let (bytes, expected) = write(&script, compression);
        let cut = 1 + cut.index(bytes.len() - 1);
        let trace = open(&bytes[..cut]).unwrap();
        let (unfinished, finished): (Vec<_>, Vec<_>) = read(&trace).into_iter().partition(|event| event.open);
        prop_assert!(trace.is_truncated() && trace.damage().is_empty());
        prop_assert_eq!(finished.len(), events_by_frame(&bytes).range(..=cut).map(|(_, count)| count).sum::<usize>());
        prop_assert!(finished.iter().all(|event| expected.contains(event)));
        prop_assert!(unfinished.iter().all(|open| expected.iter().any(|e| (e.start, &e.name) == (open.start, &open.name))));
        prop_assert!(finished.len() + unfinished.len() <= expected.len());
        prop_assert!(has_every_alias(&trace));
    }

    #[test]
    fn a_flipped_bit_is_named_and_costs_one_frame(script in script(), compression in compression(), at: prop::sample::Index, bit in 0..8u8) {
        let (mut bytes, expected) = write(&script, compression);
        let (at, counts) = (at.index(bytes.len()), events_by_frame(&bytes));
        let hit = frames(&bytes).into_iter().rfind(|frame| frame.0 <= at).unwrap_or_default();
        bytes[at] ^= 1u8 << bit;
        let trace = open(&bytes).unwrap();
        let finished = read(&trace).iter().filter(|event| !event.open).count();
        prop_assert_eq!(trace.damage().iter().map(|damage| damage.offset).collect::<Vec<_>>(), [hit.0 as u64]);
        let lost = counts.get(&(hit.0 + hit.3)).copied().unwrap_or(0);
        prop_assert_eq!(finished + lost, expected.iter().filter(|event| !event.open).count());
    }

    #[test]
    fn an_epoch_needs_no_other(script in script(), keep: prop::sample::Index) {
        let (mut bytes, expected) = write(&script, Compression::Zstd);
        let frames = frames(&bytes);
        let keep = keep.get(&frames).2;
        frames.iter().filter(|frame| frame.2 != keep && !matches!(frame.1, 4 | 5)).for_each(|frame| bytes[frame.0 + 64] ^= 1);
        let trace = open(&bytes).unwrap();
        prop_assert!(read(&trace).iter().all(|event| expected.contains(event)));
        prop_assert!(has_every_alias(&trace));
    }

    #[test]
    fn nonsense_with_good_checksums_is_survived(script in script(), edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..12)) {
        let (mut bytes, _) = write(&script, Compression::None);
        let frames = frames(&bytes);
        for (at, value) in edits {
            let at = 16 + at.index(bytes.len() - 16);
            bytes[at] = value;
        }
        for (at, _, _, length) in frames {
            let payload = crc32fast::hash(&bytes[at + 64..at + length]);
            bytes[at + 28..at + 32].copy_from_slice(&payload.to_le_bytes());
            let header = crc32fast::hash(&bytes[at..at + 60]);
            bytes[at + 60..at + 64].copy_from_slice(&header.to_le_bytes());
        }
        // Without its end the file is scanned, so the index's copies of the headers do not give the edits away.
        let trace = open(&bytes[..bytes.len() - 1]).unwrap();
        prop_assert!(read(&trace).iter().all(|event| event.start <= event.end));
        prop_assert!(durations(&trace, true).0.len() >= durations(&trace, false).0.len());
        trace.parts(Window::ALL, |_| true).into_iter().for_each(|part| drop(Decoder::new(&trace).summaries(part)));
    }
}

#[test]
fn a_range_outlives_many_segments_with_its_arguments() {
    let mut script = vec![(0, 5, Action::Begin(0, Some(-7)))];
    script
        .extend((0..100_000).flat_map(|n| [(0, 3, Action::Begin(n as u8, None)), (0, n % 900, Action::End)]));
    script.push((0, 1, Action::End));
    let (bytes, expected) = write(&script, Compression::Zstd);
    let trace = open(&bytes).unwrap();
    assert_eq!(trace.parts(Window::ALL, |_| true).len(), 13);
    // The first frame, and the last, where the outer range ends.
    assert_eq!(trace.parts(Window { from: Nanos(100), to: Nanos(200) }, |_| true).len(), 2);
    assert_eq!(read(&trace), expected);
    assert_eq!(durations(&trace, true), (durations(&trace, false).0, 13));
}

#[test]
fn durations_are_right_wherever_a_range_falls_among_the_blocks_of_steps() {
    // Each script is one step longer, so that every range comes to straddle a boundary, and the last block has every length.
    for outer in 0..127 {
        let mut script = vec![(0, 1, Action::Begin(0, None)); outer];
        for number in 0..100 {
            script.extend([(0, 3, Action::Begin(number, None)), (0, 1 << (number % 30), Action::End)]);
        }
        script.extend([(0, 1, Action::Flush), (0, 1, Action::Begin(1, None)), (0, 2, Action::End)]);
        script.extend(vec![(0, 5, Action::End); outer]);
        let trace = open(&write(&script, Compression::Zstd).0).unwrap();
        assert_eq!(durations(&trace, true), (durations(&trace, false).0, 2), "{outer} deep");
    }
}

#[test]
fn durations_are_right_for_ranges_too_deep_or_too_long_to_skim() {
    for (depth, pause, skimmed) in [(127, 7, 2), (128, 7, 0), (300, 7, 0), (1, 1 << 43, 2), (1, 1 << 44, 1)] {
        let mut script = vec![(0, 1, Action::Begin(0, None)); depth];
        script.push((0, pause, Action::Flush));
        script.extend(vec![(0, 1, Action::End); depth]);
        let trace = open(&write(&script, Compression::Zstd).0).unwrap();
        assert_eq!(durations(&trace, true), (durations(&trace, false).0, skimmed));
    }
}

#[test]
fn a_file_that_is_no_trace_is_refused_for_its_reason() {
    assert!(matches!(open(b""), Err(OpenError::Empty)));
    assert!(matches!(open(b"#!/bin/sh\necho this is not a trace\n"), Err(OpenError::NotATrace)));
    assert!(matches!(Trace::open("/"), Err(OpenError::NotAFile)));
    let mut newer = b"\x89TRACE\r\n\x02\0\0\0".to_vec();
    newer.extend(crc32fast::hash(&newer).to_le_bytes());
    assert!(matches!(open(&newer), Err(OpenError::Newer { found: 2, supported: 1 })));
}

#[test]
fn names_past_the_limit_share_a_stand_in() {
    let mut writer = Writer::new(FileSink::new(Vec::new(), Compression::Zstd).unwrap());
    let track = writer.catalog.add_track(Track { kind: Kind::MARK, ..Track::default() });
    let count = limits::LABELS as u64 + 1000;
    for number in 0..count {
        let label = writer.catalog.label(&number.to_string(), "", Class::PLAIN, &[]);
        writer.instant(track, label, Nanos(number), &[]);
    }
    let over = writer.catalog.over_limit();
    let events = read(&open(&writer.finish(Nanos(count)).close().unwrap()).unwrap());
    assert_eq!(events.len() as u64, count);
    assert_eq!(events.iter().filter(|event| event.name == "[over the limit on names]").count() as u64, over);
    assert_eq!(over, 1257);
}

#[test]
fn runs_are_written_as_their_steps_would_be_one_by_one() {
    let write = |in_runs: bool, seed: u64| {
        let mut writer = Writer::new(FileSink::new(Vec::new(), Compression::Zstd).unwrap());
        let track = writer.catalog.add_track(Track { kind: Kind::RANGE, ..Track::default() });
        let labels = ["a", "b"].map(|name| writer.catalog.label(name, "", Class::PUSH_POP, &[]));
        let (mut noise, mut taken) = (seed, 0);
        for first in (0..48_000).step_by(Run::STEPS) {
            let mut draw = || {
                noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                noise >> 40
            };
            // Odd seeds give leaves of one label, and even ones a walk that sometimes ends more than it began.
            let steps: [_; Run::STEPS] = std::array::from_fn(|place| {
                let begins = if seed % 2 == 1 { place % 2 == 0 } else { draw() % 100 < 48 };
                let label =
                    if begins { labels[(draw() % 2 * (1 - seed % 2)) as usize] } else { LabelId::NONE };
                (label, Nanos(100 * (first + place as u64) + draw() % 90))
            });
            let run =
                |_: &()| Some(Run { labels: steps.map(|step| step.0), times: steps.map(|step| step.1) });
            if in_runs && writer.extend(track, 0, &[()], run).0 == 1 {
                taken += 1;
                continue;
            }
            for (label, at) in steps {
                match label {
                    LabelId::NONE => _ = writer.end(track, at, &[]),
                    _ => writer.begin(track, label, at, &[]),
                }
            }
        }
        assert_eq!(taken > 1000, in_runs);
        open(&writer.finish(Nanos(5_000_000)).close().unwrap()).unwrap()
    };
    for seed in 0..4 {
        let (trace, mut summed) = (write(true, seed), (0, 0));
        let events = read(&trace);
        assert_eq!(events, read(&write(false, seed)));
        for part in trace.parts(Window::ALL, |_| true) {
            for cell in
                Decoder::new(&trace).summaries(part).iter().flatten().flat_map(|summary| &summary.cells)
            {
                summed = (summed.0 + cell.count as usize, summed.1 + cell.busy_ns);
            }
        }
        assert_eq!(summed, (events.len(), events.iter().map(|event| event.end - event.start).sum()));
    }
}
