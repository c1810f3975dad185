//! Attributes, links and descriptions, and what a reader does with things from a later version.

use trace_format::*;
use trace_vocabulary::{Api, ApiKind, Description, LossCause, Role};

type MemoryWriter = Writer<FileSink<Vec<u8>>>;

fn sink() -> FileSink<Vec<u8>> {
    FileSink::new(Vec::new(), Compression::None).unwrap()
}

fn open(bytes: &[u8]) -> Trace {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Trace::open(&file).unwrap()
}

fn written(fill: impl FnOnce(&mut MemoryWriter)) -> Trace {
    let mut writer = Writer::new(sink());
    fill(&mut writer);
    open(&writer.finish(Nanos(1000)).close().unwrap())
}

/// Adds a track that has one event.
fn add_track(writer: &mut MemoryWriter, source: &str, track: Track, args: &[Arg]) -> TrackId {
    let source = writer.catalog.text(source);
    let track = writer.catalog.add_track(Track { source, ..track });
    let label = writer.catalog.label("event", "", Class::PLAIN, &[]);
    writer.span(track, label, Nanos(1), Nanos(2), false, args);
    track
}

fn of_kind(kind: Kind) -> Track {
    Track { kind, ..Track::default() }
}

/// Copies every event into a trace whose ids all differ, and says how many arguments were left out.
fn transcribed(trace: &Trace) -> (Trace, u64) {
    let mut out = Sequencer::new(sink());
    let catalog = &mut out.writer.catalog;
    for number in 0..5 {
        catalog.text(&format!("unrelated {number}"));
        catalog.add_track(Track::default());
        catalog.add_device(Device::default());
        catalog.add_location(Location::default());
        catalog.add_process(Process::default());
    }
    let mut transcriber = Transcriber::new(trace.catalog(), |at| at);
    transcriber.sources(catalog);
    let mut events = Merge::new(trace, Order::Start, Window::ALL, |_| true, |_| true);
    while let Some((segment, event)) = events.next_event() {
        let Event { label, start, end, open, .. } = event;
        transcriber.copy(
            Span { track: segment.track, label, start, end, open },
            segment.args(&event),
            None,
            &mut out,
        );
    }
    (open(&out.finish(Nanos(1000)).close().unwrap()), transcriber.skipped_args())
}

#[test]
fn attributes_of_every_table_and_links_are_read_back_and_survive_copying() {
    let trace = written(|writer| {
        let catalog = &mut writer.catalog;
        let process = catalog.add_process(Process { pid: 7, ..Process::default() });
        let device = catalog.add_device(Device { number: 3, ..Device::default() });
        let location = catalog.add_location(Location { address: 16, ..Location::default() });
        let stack = catalog.stack(StackId::NONE, location);
        let link =
            Link { kind: catalog.text("message"), id: u64::MAX, end: LinkEnd::In, scope: LinkScope::Job };
        let track = Track { process, device, ..of_kind(Kind::GPU) };
        let track = add_track(writer, "acme", track, &[Arg::stack(stack), link.arg()]);
        // They are set after their entities have been written.
        writer.flush(Nanos(20_000_000_000));
        let catalog = &mut writer.catalog;
        let source = Entity::Source(catalog.text("acme"));
        let entities = [
            Entity::Track(track),
            Entity::Device(device),
            Entity::Process(process),
            Entity::Location(location),
            source,
        ];
        for (number, entity) in entities.into_iter().enumerate() {
            catalog.set_attribute(entity, "word", Value::Unsigned(0));
            let word = Value::Text(catalog.text(&format!("word {number}")));
            catalog.set_attribute(entity, "word", word);
            catalog.set_attribute(entity, "ratio", Value::Float(0.5));
        }
    });
    for trace in [&trace, &transcribed(&trace).0] {
        let catalog = trace.catalog();
        let mut events = Merge::new(trace, Order::Start, Window::ALL, |_| true, |_| true);
        let (segment, event) = events.next_event().unwrap();
        let track = &catalog[segment.track];
        let entities = [
            Entity::Track(segment.track),
            Entity::Device(track.device),
            Entity::Process(track.process),
            Entity::Location(catalog[segment.stack(&event).unwrap()].location),
            Entity::Source(track.source),
        ];
        for (number, entity) in entities.into_iter().enumerate() {
            let attributes = catalog.attributes(entity);
            assert_eq!(attributes.len(), 2);
            assert_eq!(catalog.find_text(attributes, "word"), Some(&*format!("word {number}")));
            assert_eq!(catalog.value(attributes, "ratio"), Some(Value::Float(0.5)));
        }
        let links: Vec<_> =
            segment.links(&event).map(|link| (&catalog[link.kind], link.id, link.end, link.scope)).collect();
        assert_eq!(links, [("message", u64::MAX, LinkEnd::In, LinkScope::Job)]);
        assert!(trace.damage().is_empty() && trace.unknown_frames() == 0);
    }
}

#[test]
fn attributes_past_a_limit_are_left_out_and_counted() {
    let trace = written(|writer| {
        for number in 0..limits::ARGS + 2 {
            writer.catalog.set_attribute(
                Entity::Process(ProcessId(1)),
                &number.to_string(),
                Value::Unsigned(1),
            );
        }
        for number in 0..limits::SOURCES + 3 {
            let source = Entity::Source(writer.catalog.text(&number.to_string()));
            writer.catalog.set_attribute(source, "key", Value::Unsigned(1));
        }
        assert_eq!(writer.catalog.over_limit(), 5);
    });
    assert_eq!(trace.catalog().attributes(Entity::Process(ProcessId(1))).len(), limits::ARGS);
    assert_eq!(trace.catalog().sources_with_attributes().len(), limits::SOURCES);
    assert!(trace.damage().is_empty());
}

#[test]
fn every_description_in_the_table_is_read_back_under_another_name() {
    for api in Api::ALL {
        let renamed = Description { name: "acme", ..*api.description() };
        let trace = written(|writer| writer.catalog.describe_api(&renamed));
        for trace in [&trace, &transcribed(&trace).0] {
            let found = trace.catalog().api_named("acme").unwrap();
            assert_eq!(*found, ApiDescription::from(&renamed));
            assert_eq!((found.kind, &*found.title), (api.kind(), api.title()));
            for function in renamed.roles.iter().flat_map(|(_, starts)| starts.split(' ')) {
                assert_eq!(found.role_of(function), renamed.role_of(function));
            }
        }
    }
}

#[test]
fn a_source_without_a_description_is_known_by_its_name_or_else_by_its_tracks() {
    let trace = written(|writer| {
        let tracks = [
            ("osrt", Kind::CALL),
            ("cpu", Kind::MARK),
            ("accelerator", Kind::CALL),
            ("accelerator", Kind::GPU),
            ("library", Kind::CALL),
            ("labels", Kind::RANGE),
            ("sensors", Kind::COUNTER),
        ];
        for (source, kind) in tracks {
            add_track(writer, source, of_kind(kind), &[]);
        }
    });
    let kinds: Vec<_> = trace.catalog().apis().values().map(|api| (&*api.name, api.kind)).collect();
    let expected = [
        ("osrt", ApiKind::Blocking),
        ("accelerator", ApiKind::Gpu),
        ("library", ApiKind::Library),
        ("labels", ApiKind::Annotations),
    ];
    assert_eq!(kinds, expected);
    assert_eq!(trace.catalog().api_named("osrt").unwrap().role_of("nanosleep"), Some(Role::Sleep));
}

#[test]
fn a_kind_of_api_or_a_role_from_a_later_version_is_not_taken_for_a_known_one() {
    let trace = written(|writer| {
        add_track(writer, "acme", of_kind(Kind::CALL), &[]);
        let catalog = &mut writer.catalog;
        let source = Entity::Source(catalog.text("acme"));
        for (key, item, text) in
            [("kind", 0, "quantum"), ("roles", 1, "entangle acmeWaitAll"), ("roles", 2, "sync acmeWait")]
        {
            let arg = Arg::new(catalog.text(key), Value::Text(catalog.text(text)));
            catalog.set_attribute_arg(source, Arg { item, ..arg });
        }
    });
    let api = trace.catalog().api_named("acme").unwrap();
    assert_eq!(
        (api.kind, api.role_of("acmeWaitAll"), api.role_of("acmeWait")),
        (ApiKind::Library, None, Some(Role::Sync))
    );
}

#[test]
fn an_argument_of_an_unknown_type_has_no_value_and_is_not_copied() {
    let trace = written(|writer| {
        let unknown = Arg { bits: 1, key: writer.catalog.text("bytes"), kind: ArgType(200), item: 0 };
        add_track(writer, "acme", of_kind(Kind::CALL), &[unknown, Arg::correlation(9)]);
    });
    let mut events = Merge::new(&trace, Order::Start, Window::ALL, |_| true, |_| true);
    let (segment, event) = events.next_event().unwrap();
    assert_eq!(segment.args(&event).len(), 2);
    assert_eq!(trace.catalog().find_arg(segment.args(&event), "bytes"), None);

    let (copy, skipped) = transcribed(&trace);
    let mut events = Merge::new(&copy, Order::Start, Window::ALL, |_| true, |_| true);
    let (segment, event) = events.next_event().unwrap();
    assert_eq!((segment.args(&event), skipped), (&[Arg::correlation(9)][..], 1));
}

#[test]
fn a_gap_has_the_cause_in_its_argument_or_else_the_one_with_its_title() {
    let mut labels = Vec::new();
    let trace = written(|writer| {
        let track = writer.catalog.add_track(of_kind(Kind::GAP));
        for cause in [Some("throttled"), Some("from a later version"), None] {
            let catalog = &mut writer.catalog;
            let arg = cause.map(|cause| Arg::new(catalog.text("cause"), Value::Text(catalog.text(cause))));
            let label = catalog.label("ring full", "", Class::PLAIN, arg.as_slice());
            writer.span(track, label, Nanos(1), Nanos(2), false, &[]);
            labels.push(label);
        }
    });
    let causes: Vec<_> = labels.into_iter().map(|label| trace.catalog().loss_cause(label)).collect();
    assert_eq!(causes, [Some(LossCause::Throttled), None, Some(LossCause::RingFull)]);
}
