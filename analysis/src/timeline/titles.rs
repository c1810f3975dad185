//! What the viewer calls strips, rows and kinds of event.

use crate::recorded::is_blocking_calls;
use trace_format::{Catalog, Class, DeviceId, Kind, TextId, Track, TrackId, counters};
use trace_vocabulary::{ApiKind, Description, Unit};

pub fn api_title(catalog: &Catalog, source: TextId) -> &str {
    catalog.api(source).map_or(&catalog[source], |api| &api.title)
}

/// Where a track's strip comes in its row, and the strip's name.
pub fn strip_key(catalog: &Catalog, track: &Track) -> (u8, String) {
    let (api, name) = (api_title(catalog, track.source), &catalog[track.name]);
    match track.kind {
        Kind::SWITCH => (0, "state".into()),
        Kind::GAP => (1, "lost events".into()),
        Kind::RANGE if catalog.is_from(track, ApiKind::Annotations) => {
            (2, format!("{api} {name}").trim_end().into())
        }
        // Operators nest on the track that has no name. Regions hold them, and so go above them.
        Kind::RANGE if catalog.is_from(track, ApiKind::Operators) => match name {
            "" => (3, format!("{api} operators")),
            _ => (2, format!("{api} regions")),
        },
        Kind::RANGE if catalog.is_from(track, ApiKind::InterpreterLock) => (6, api.into()),
        Kind::RANGE => (3, format!("{api} ranges")),
        Kind::MARK => (4, format!("{api} marks")),
        Kind::CALL if catalog.is_from(track, ApiKind::Blocking) => (6, "blocking calls".into()),
        Kind::CALL => (5, format!("{api} calls")),
        Kind::SAMPLE => (7, "samples".into()),
        Kind::COUNTER if name == counters::CPU_PERCENT || name == counters::THREAD_TIMES => {
            (0, "CPU use".into())
        }
        Kind::COUNTER if name == counters::RESIDENT_BYTES => (1, "memory".into()),
        Kind::COUNTER if track.device != DeviceId::NONE => {
            (2, format!("GPU {} {name}", catalog[track.device].number))
        }
        Kind::COUNTER => (2, name.into()),
        Kind::GPU => (0, "GPU work".into()),
        _ => (0, String::new()),
    }
}

/// The name of a counter's unit, or nothing if it has none.
pub fn unit_of(catalog: &Catalog, track: TrackId) -> &str {
    // Its strip shows the share of the time that the thread ran.
    if &catalog[catalog[track].name] == counters::THREAD_TIMES {
        return Unit::Percent.name();
    }
    catalog.counter_unit(track).unwrap_or_default()
}

/// Such as `GPU 0, stream 7`.
pub fn queue_name(catalog: &Catalog, track: &Track) -> String {
    let word = catalog.api(track.source).map_or(Description::DEFAULT.queue_word, |api| &api.queue_word);
    // A queue that the program did not name has no name, or only the word for a queue.
    let name = match &catalog[track.name] {
        name if ["", Description::DEFAULT.queue_word, word].contains(&name) => {
            format!("{word} {}", track.number)
        }
        name => name.into(),
    };
    format!("GPU {}, {name}", catalog[track.device].number)
}

/// What an event is, such as `OpenCL call`.
pub fn kind_of_event(catalog: &Catalog, track: &Track, class: Class) -> String {
    let api = api_title(catalog, track.source);
    match track.kind {
        Kind::CALL if is_blocking_calls(catalog, track) => "blocking call".into(),
        Kind::GPU if class.is_known() && class != Class::PLAIN => {
            format!("{api} {} on the GPU", class.name())
        }
        Kind::GPU => format!("{api} work on the GPU"),
        Kind::SWITCH => "thread state".into(),
        Kind::CPU => "turn on a CPU".into(),
        Kind::SAMPLE => "CPU sample".into(),
        Kind::COUNTER => "counter reading".into(),
        Kind::GAP => "lost events".into(),
        kind => format!("{api} {}", kind.name()),
    }
}
