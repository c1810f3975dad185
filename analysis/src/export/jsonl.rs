//! One JSON object for each event.

use crate::Selection;
use crate::stacks::functions_of;
use serde_json::{Map, Value as Json};
use std::io::{self, Write};
use trace_format::*;

/// Writes the selected events, from all tracks, in order of their ends. `progress` hears how far it has got.
pub fn write_jsonl(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    out: &mut dyn Write,
) -> io::Result<()> {
    let catalog = trace.catalog();
    let mut line = Vec::new();
    super::each_event(trace, selection, Order::End, progress, |segment, event| {
        let (track, launch) = (&catalog[segment.track], segment.launch(event));
        line.clear();
        write!(line, r#"{{"kind":"{}","source":"#, track.kind.name())?;
        serde_json::to_writer(&mut line, &catalog[track.source])?;
        line.extend(br#","name":"#);
        serde_json::to_writer(&mut line, &catalog[catalog[event.label].name])?;
        // GPU work has the thread that launched it.
        let (pid, tid) =
            (catalog[track.process].pid, catalog[launch.map_or(track.thread, |launch| launch.thread)].tid);
        write!(line, r#","start_ns":{},"end_ns":{},"pid":{pid},"tid":{tid}"#, event.start.0, event.end.0)?;
        if let Some(correlation) = segment.correlation(event) {
            write!(line, r#","correlation":{correlation}"#)?;
        }
        if let Some(stack) = segment.stack(event) {
            line.extend(br#","stack":"#);
            serde_json::to_writer(
                &mut line,
                &functions_of(catalog, stack).map(|(function, _)| function).collect::<Vec<_>>(),
            )?;
        }
        write!(line, r#","open":{},"args":"#, event.open)?;
        serde_json::to_writer(&mut line, &args_of(catalog, segment, event))?;
        line.extend(b"}\n");
        out.write_all(&line)
    })?;
    out.flush()
}

pub fn args_of(catalog: &Catalog, segment: &Segment, event: &Event) -> Map<String, Json> {
    let (track, label, mut object) = (&catalog[segment.track], &catalog[event.label], Map::new());
    if label.domain != TextId::NONE {
        object.insert("domain".into(), catalog[label.domain].into());
    }
    if track.kind == Kind::RANGE {
        object.insert("style".into(), label.class.name().into());
    }
    if track.kind == Kind::GPU {
        let device = &catalog[track.device];
        object.insert("work".into(), label.class.name().into());
        object.insert("queue".into(), track.number.into());
        object.insert("device".into(), device.number.into());
        object.insert("device_name".into(), catalog[device.name].into());
    }
    if let Some(waker) =
        segment.thread(event).map(|waker| &catalog[waker]).filter(|_| track.kind == Kind::SWITCH)
    {
        object.insert("woken_by".into(), catalog[waker.name].into());
        object.insert("waker_tid".into(), waker.tid.into());
    }
    for arg in label.args.iter().chain(segment.args(event)) {
        let value: Json = match arg.value() {
            Some(Value::Unsigned(value)) => value.into(),
            Some(Value::Signed(value)) => value.into(),
            Some(Value::Float(value)) if value.is_finite() => value.into(),
            Some(Value::Float(value)) => value.to_string().into(),
            Some(Value::Text(text)) => catalog[text].into(),
            _ => continue,
        };
        let key = match &catalog[arg.key] {
            taken @ ("domain" | "style") => format!("payload.{taken}"),
            key => key.into(),
        };
        let place = object.entry(key).or_insert(Json::Null);
        let Some(item) = usize::from(arg.item).checked_sub(1) else {
            *place = value;
            continue;
        };
        let mut list = place.as_array_mut().map(std::mem::take).unwrap_or_default();
        list.resize(list.len().max(item + 1), Json::Null);
        list[item] = value;
        *place = list.into();
    }
    object
}
