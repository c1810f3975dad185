//! Writes GPU work, and the waits that a driver reports, each to the table for its API and class.

use super::schema::{self, Table};
use super::writer::{DatabaseWriter, row};
use crate::args::{args_of, integer_item};
use crate::imported::work_names::SYNC_KINDS;
use crate::names::bare_kernel_name;
use rusqlite::types::Value as Field;
use rustc_hash::FxHashSet;
use trace_format::{Arg, Catalog, Class, DeviceId, Event, Kind, Label, ProcessId, Segment, ThreadId, Track};
use trace_vocabulary::ArgKey;

fn code_of<T>(values: &[T], is_it: impl Fn(&T) -> bool) -> Option<i64> {
    values.iter().position(is_it).map(|code| code as i64)
}

/// Whether it is a wait that has a row in Nsight's table of synchronisations.
pub fn is_sync(catalog: &Catalog, track: &Track, class: Class) -> bool {
    class == Class::WAIT && &catalog[track.source] == schema::CUPTI_API.name()
}

#[derive(Default)]
pub struct WorkWriter {
    /// Those that the table of CUDA's devices has.
    devices: FxHashSet<(ProcessId, DeviceId)>,
}

/// The table for work from CUPTI, and its columns after those that all work has. `None` if Nsight has no such table.
fn cupti_columns(
    out: &mut DatabaseWriter,
    label: &Label,
    args: &[Arg],
) -> rusqlite::Result<Option<(Table, Vec<Field>)>> {
    let (catalog, name) = (out.catalog, &out.catalog[label.name]);
    let item = |key, item| integer_item(catalog, args, key, item).map(|bits| bits as i64);
    let text = |key: ArgKey| catalog.find_text(args, key.name());
    let memory = |key| code_of(&schema::MEMORY_KINDS, |kind| Some(kind.name()) == text(key));
    Ok(Some(match label.class {
        Class::COPY => {
            let kind = code_of(&schema::COPY_KINDS, |kind| Some(kind.name()) == text(ArgKey::Direction));
            let (source, destination) = (memory(ArgKey::SourceMemory), memory(ArgKey::DestinationMemory));
            (schema::COPIES, row![item(ArgKey::Bytes, 0), kind.unwrap_or(0), source, destination])
        }
        Class::FILL => (schema::FILLS, row![item(ArgKey::Bytes, 0), memory(ArgKey::DestinationMemory)]),
        Class::GRAPH => (schema::GRAPHS, row![item(ArgKey::Graph, 0)]),
        Class::WAIT => (schema::SYNCS, row![code_of(&SYNC_KINDS, |kind| *kind == name)]),
        Class::KERNEL => {
            let mut row = row![out.string(name)?, out.string(bare_kernel_name(name))?];
            row.extend(schema::KERNEL_SHAPE.map(|(key, index, _)| Field::from(item(key, index))));
            (schema::KERNELS, row)
        }
        _ => return Ok(None),
    }))
}

impl WorkWriter {
    pub fn add(
        &mut self,
        out: &mut DatabaseWriter,
        segment: &Segment,
        event: &Event,
    ) -> rusqlite::Result<()> {
        let catalog = out.catalog;
        let (track, label, args) = (&catalog[segment.track], &catalog[event.label], segment.args(event));
        let number = |key| integer_item(catalog, args, key, 0).map(|bits| bits as i64);
        let (source, device) = (&catalog[track.source], catalog[track.device].number);
        let queue = if track.kind == Kind::GPU { Some(track.number as i64) } else { number(ArgKey::Queue) };
        let correlation = segment.correlation(event).map(|id| id as i64);
        let mut row = row![
            event.start.0 as i64,
            event.end.0 as i64,
            device,
            number(ArgKey::Context),
            queue,
            correlation
        ];
        row.extend(row![out.global_id(track.process, ThreadId::NONE), event.open]);

        if source == schema::CUPTI_API.name()
            && let Some((table, more)) = cupti_columns(out, label, args)?
        {
            if track.kind == Kind::GPU && self.devices.insert((track.process, track.device)) {
                out.insert(schema::CUDA_DEVICES, row![device, device, out.pids.of(track.process)])?;
            }
            row.extend(more);
            return out.insert(table, row);
        }
        row.extend(row![
            out.string(&catalog[label.name])?,
            out.string(label.class.name())?,
            number(ArgKey::Bytes)
        ]);
        match schema::WORKLOADS.iter().find(|(api, _)| api.name() == source && label.class.is_known()) {
            Some(&(_, table)) => {
                row.extend(row![serde_json::Value::from(args_of(catalog, segment, event)).to_string()]);
                row.extend(row![
                    (label.class == Class::GROUP).then(|| out.string(&catalog[label.name])).transpose()?
                ]);
                out.insert(table, row)
            }
            None => {
                row.extend(row![out.args_json(segment, event), out.string(source)?, label.class.0]);
                out.insert(schema::OTHER_WORK, row)
            }
        }
    }
}
