//! One JSON object for each event.

use crate::args::{args_of, attributes_of};
use crate::python_frames::{PythonFrame, python_frames};
use crate::selection::{Selection, each_event};
use crate::stacks::functions_of;
use serde_json::json;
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
    each_event(trace, selection, Order::End, progress, |segment, event| {
        let (track, launch) = (&catalog[segment.track], segment.launch(event));
        line.clear();
        write!(line, r#"{{"kind":"{}","source":"#, track.kind.name())?;
        serde_json::to_writer(&mut line, &catalog[track.source])?;
        line.extend(br#","name":"#);
        serde_json::to_writer(&mut line, &catalog[catalog[event.label].name])?;
        // The tid of GPU work is that of the thread that launched it.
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
            let describe = |PythonFrame { file, line, function, .. }| json!({"function": function, "file": file, "line": line});
            let frames: Vec<_> = python_frames(catalog, stack).map(describe).collect();
            if !frames.is_empty() {
                line.extend(br#","python_stack":"#);
                serde_json::to_writer(&mut line, &frames)?;
            }
        }
        if !catalog.attributes(Entity::Track(segment.track)).is_empty() {
            line.extend(br#","track":"#);
            serde_json::to_writer(&mut line, &attributes_of(catalog, Entity::Track(segment.track)))?;
        }
        write!(line, r#","open":{},"args":"#, event.open)?;
        serde_json::to_writer(&mut line, &args_of(catalog, segment, event))?;
        line.extend(b"}\n");
        out.write_all(&line)
    })?;
    out.flush()
}
