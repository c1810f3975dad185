//! Samples of a program's own counters. Each counter has one track for its whole process.

use crate::output::EventSink;
use trace_format::{Arg, Class, Entity, Kind, Nanos, ProcessId, Track, Value};
use trace_ringbuf::{self as ringbuf, ArgName, Args, Corrupt};
use trace_vocabulary::{Api, ArgKey, AttributeKey, CounterScope};

pub fn record(
    (api, process): (Api, ProcessId),
    [domain, name, unit]: [&[u8]; 3],
    values: Args,
    at: Nanos,
    sink: &mut EventSink,
) -> Result<(), Corrupt> {
    let text = String::from_utf8_lossy;
    for arg in values.iter() {
        let ringbuf::Arg { name: field, item, value } = arg?;
        let value = match value {
            ringbuf::Value::Unsigned(number) => Value::Unsigned(number),
            ringbuf::Value::Signed(number) => Value::Signed(number),
            ringbuf::Value::Float(number) => Value::Float(number),
            _ => continue,
        };
        let mut whole = if domain.is_empty() {
            text(name).into_owned()
        } else {
            format!("{}:{}", text(domain), text(name))
        };
        if let ArgName::Given(field) = field {
            whole += &format!(".{}", text(field));
        }
        whole.extend((item > 0).then(|| format!("[{}]", item - 1)));
        let (track, label, key) = sink.catalog.with(|catalog| {
            let (source, name) = (catalog.text(api.name()), catalog.passing_text(&whole));
            let track = catalog.add_or_share_track(Track {
                process,
                source,
                name,
                kind: Kind::COUNTER,
                ..Track::default()
            });
            let attributes = [
                (AttributeKey::Scope, CounterScope::Process.name().into()),
                (AttributeKey::Unit, text(unit)),
            ];
            for (key, words) in attributes.into_iter().filter(|(_, words)| !words.is_empty()) {
                let words = catalog.text(&words);
                catalog.set_attribute(Entity::Track(track), key.name(), Value::Text(words));
            }
            (track, catalog.program_label(&whole, "", Class::PLAIN, &[]), catalog.text(ArgKey::Value.name()))
        });
        sink.span(track, label, at, at, false, &[Arg::new(key, value)]);
        sink.tally.counters += 1;
        sink.tally.own_counters[api as usize] += 1;
    }
    Ok(())
}
