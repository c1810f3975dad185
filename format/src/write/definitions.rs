//! Packs definitions into catalog payloads that each fit a frame.

use crate::column::Column;
use crate::limits;
use crate::model::{Anchor, Device, Fact, Label, Location, Module, Process, Stack, Thread, Track, Warning};
use crate::payload::{CatalogPayload, Entry};
use std::sync::Arc;

pub struct Definitions {
    pub texts: Vec<Entry<Arc<str>>>,
    pub stacks: Vec<Entry<Stack>>,
    pub processes: Vec<Entry<Process>>,
    pub threads: Vec<Entry<Thread>>,
    pub devices: Vec<Entry<Device>>,
    pub tracks: Vec<Entry<Track>>,
    pub labels: Vec<Entry<Label>>,
    pub modules: Vec<Entry<Module>>,
    pub locations: Vec<Entry<Location>>,
    pub warnings: Vec<Entry<Warning>>,
    pub facts: Vec<Entry<Fact>>,
    pub anchors: Vec<Anchor>,
}

impl Definitions {
    pub fn into_payloads(mut self) -> Vec<CatalogPayload> {
        let mut payloads = Vec::new();
        loop {
            let mut room = Room(limits::PAYLOAD_BYTES / 4);
            let texts = room.take(&mut self.texts, |text| text.value.len());
            let stacks = room.take(&mut self.stacks, |_| 0);
            let column =
                |field: fn(&Entry<Stack>) -> u32| stacks.iter().map(move |stack| field(stack).into());
            let payload = CatalogPayload {
                stack_ids: Column::delta(&column(|stack| stack.id).collect::<Vec<_>>()),
                stack_callers: Column::plain(
                    &column(|s| s.id.wrapping_sub(s.value.caller.0)).collect::<Vec<u64>>(),
                ),
                stack_locations: Column::plain(&column(|stack| stack.value.location.0).collect::<Vec<u64>>()),
                processes: room.take(&mut self.processes, |_| 0),
                threads: room.take(&mut self.threads, |_| 0),
                devices: room.take(&mut self.devices, |_| 0),
                tracks: room.take(&mut self.tracks, |_| 0),
                labels: room.take(&mut self.labels, |label| size_of_val(&label.value.args[..])),
                modules: room.take(&mut self.modules, |_| 0),
                locations: room
                    .take(&mut self.locations, |location| size_of_val(&location.value.symbols[..])),
                warnings: room.take(&mut self.warnings, |_| 0),
                facts: room.take(&mut self.facts, |_| 0),
                anchors: room.take(&mut self.anchors, |_| 0),
                ..text_columns(&texts)
            };
            if room.0 == limits::PAYLOAD_BYTES / 4 {
                return payloads;
            }
            payloads.push(payload);
        }
    }
}

/// A payload that defines only strings.
pub(crate) fn text_columns(texts: &[Entry<impl AsRef<str>>]) -> CatalogPayload {
    CatalogPayload {
        text_ids: Column::delta(&texts.iter().map(|text| text.id).collect::<Vec<_>>()),
        text_lengths: Column::plain(
            &texts.iter().map(|text| text.value.as_ref().len() as u64).collect::<Vec<_>>(),
        ),
        text_bytes: texts.iter().flat_map(|text| text.value.as_ref().bytes()).collect(),
        ..CatalogPayload::default()
    }
}

/// The bytes left in a payload.
struct Room(usize);

impl Room {
    /// Takes as many items from the front as fit.
    fn take<T>(&mut self, items: &mut Vec<T>, extra_bytes: impl Fn(&T) -> usize) -> Vec<T> {
        let mut fits =
            |item: &&T| self.0.checked_sub(size_of::<T>() + extra_bytes(item)).map(|left| self.0 = left);
        let count = items.iter().take_while(|item| fits(item).is_some()).count();
        items.drain(..count).collect()
    }
}
