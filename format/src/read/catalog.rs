//! The definitions of a file, from all its epochs.

use crate::frame::Damage;
use crate::payload::{ArchivedCatalogPayload, ArchivedEntry};
use crate::*;
use rkyv::api::high::HighDeserializer;
use rkyv::rancor::Panic;
use rkyv::{Archive, Deserialize};
use std::ops::Index;
use std::sync::OnceLock;

/// The key of an unsigned argument on a sample's label: the nanoseconds of CPU time that the sample stands for.
///
/// Samples taken at different rates have different labels, so one trace can hold several weights. Read it with
/// [`Catalog::sample_weight`], which also answers for a label that lacks it.
pub const SAMPLE_WEIGHT: &str = "weight_ns";
/// Assumed for a trace that does not say how often it was sampled.
const DEFAULT_SAMPLING_HZ: u64 = 1000;

const TOO_MANY: Damage = Damage("it defines more than the format's limits allow");
/// Stands in for a string whose definition was in a damaged frame.
const MISSING: &str = "[unknown]";

/// Items by id. Item 0 is the default, which also answers for any id that was never defined.
struct Items<T>(Vec<T>);

impl<T: Default> Default for Items<T> {
    fn default() -> Self {
        Self(vec![T::default()])
    }
}

impl<T: Default> Items<T> {
    fn get(&self, id: u32) -> &T {
        self.0.get(id as usize).unwrap_or(&self.0[0])
    }

    fn place(&mut self, id: u64, limit: usize) -> Result<&mut T, Damage> {
        if id == 0 || id >= limit as u64 {
            return Err(TOO_MANY);
        }
        self.0.resize_with(self.0.len().max(id as usize + 1), T::default);
        Ok(&mut self.0[id as usize])
    }

    /// `weight` counts an item's nested items, which all tables take from one `budget`.
    fn load(
        &mut self,
        entries: &[ArchivedEntry<T>],
        limit: usize,
        budget: &mut usize,
        weight: fn(&T) -> usize,
    ) -> Result<(), Damage>
    where
        T: Archive<Archived: Deserialize<T, HighDeserializer<Panic>>>,
    {
        for entry in entries {
            let Ok(item) = rkyv::deserialize::<T, Panic>(&entry.value);
            let place = self.place(entry.id.to_native().into(), limit)?;
            let left = (*budget + weight(place)).checked_sub(weight(&item));
            *budget = left.filter(|_| weight(&item) <= limits::ARGS).ok_or(TOO_MANY)?;
            *place = item;
        }
        Ok(())
    }

    fn defined(&self) -> impl Iterator<Item = (u32, &T)>
    where
        T: PartialEq,
    {
        (0..).zip(&self.0).filter(|(_, item)| **item != self.0[0])
    }
}

/// Everything that events refer to. Index it by an id: `&catalog[label.name]`.
///
/// An id that the file does not define, as after damage, gives an empty item and never panics.
#[derive(Default)]
pub struct Catalog {
    text: String,
    /// The start and end in `text`.
    texts: Items<(u32, u32)>,
    stacks: Items<Stack>,
    processes: Items<Process>,
    threads: Items<Thread>,
    devices: Items<Device>,
    tracks: Items<Track>,
    labels: Items<Label>,
    modules: Items<Module>,
    locations: Items<Location>,
    warnings: Items<Warning>,
    facts: Items<Fact>,
    anchors: Vec<Anchor>,
    nested_items: usize,
    /// Worked out when first asked for, which is after all facts are loaded.
    default_sample_weight: OnceLock<u64>,
}

macro_rules! tables {
    ($($id:ident $item:ident $table:ident),*) => {$(
        impl Index<$id> for Catalog {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                self.$table.get(id.0)
            }
        }

        impl Catalog {
            #[doc = concat!("Every [`", stringify!($item), "`], by rising id.")]
            pub fn $table(&self) -> impl Iterator<Item = ($id, &$item)> {
                self.$table.defined().map(|(id, item)| ($id(id), item))
            }
        }
    )*};
}

tables!(
    StackId Stack stacks, ProcessId Process processes, ThreadId Thread threads, DeviceId Device devices,
    TrackId Track tracks, LabelId Label labels, ModuleId Module modules, LocationId Location locations,
    WarningId Warning warnings
);

impl Index<TextId> for Catalog {
    type Output = str;

    fn index(&self, id: TextId) -> &str {
        match *self.texts.get(id.0) {
            (_, 0) if id != TextId::NONE => MISSING,
            (start, end) => &self.text[start as usize..end as usize],
        }
    }
}

impl Catalog {
    /// What is known of the recording, such as its `command` and `host`.
    pub fn facts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.facts.defined().map(|(_, fact)| (&self[fact.key], &self[fact.value]))
    }

    /// The first fact with this key.
    pub fn fact(&self, key: &str) -> Option<&str> {
        self.facts().find(|(known, _)| *known == key).map(|(_, value)| value)
    }

    /// The nanoseconds of CPU time that a sample with this label stands for. It is never 0.
    pub fn sample_weight(&self, label: LabelId) -> u64 {
        self.stated_sample_weight(label).unwrap_or_else(|| self.default_sample_weight())
    }

    /// The label's own [`SAMPLE_WEIGHT`], if it has one above 0.
    pub fn stated_sample_weight(&self, label: LabelId) -> Option<u64> {
        match self.value(&self[label].args, SAMPLE_WEIGHT) {
            Some(Value::Unsigned(weight @ 1..)) => Some(weight),
            _ => None,
        }
    }

    /// The weight of a sample whose label states none: a second divided by the `sampling_hz` fact, or else 1 ms.
    pub fn default_sample_weight(&self) -> u64 {
        *self.default_sample_weight.get_or_init(|| {
            let hz = self.fact("sampling_hz").and_then(|hz| hz.parse().ok()).filter(|&hz| hz > 0);
            (1_000_000_000 / hz.unwrap_or(DEFAULT_SAMPLING_HZ)).max(1)
        })
    }

    /// What a summary counts a track's events under. `None` for gaps, for a CPU's, which repeats threads', and for
    /// a kind from a later version.
    #[doc(hidden)]
    pub fn heading(&self, track: &Track) -> Option<&str> {
        match track.kind {
            Kind::GPU => Some("gpu"),
            Kind::SAMPLE => Some("samples"),
            Kind::SWITCH => Some("switches"),
            Kind::FRAME => Some("frames"),
            Kind::COUNTER => Some("counters"),
            Kind::RANGE | Kind::MARK | Kind::CALL => Some(&self[track.source]),
            _ => None,
        }
    }

    /// In order of time.
    pub fn anchors(&self) -> &[Anchor] {
        &self.anchors
    }

    /// The locations of a stack, leaf first.
    pub fn unwind(&self, stack: StackId) -> impl Iterator<Item = LocationId> {
        let stacks = std::iter::successors(Some(stack), |&stack| Some(self[stack].caller));
        stacks
            .take_while(|&stack| stack != StackId::NONE)
            .take(limits::STACK_DEPTH)
            .map(|id| self[id].location)
    }

    /// The value of the argument called `key`, or the first item of that list.
    pub fn value(&self, args: &[Arg], key: &str) -> Option<Value> {
        args.iter().find(|arg| &self[arg.key] == key)?.value()
    }

    /// The bits of the argument called `key`.
    #[doc(hidden)]
    pub fn find_arg(&self, args: &[Arg], key: &str) -> Option<u64> {
        args.iter().find(|arg| &self[arg.key] == key).map(|arg| arg.bits)
    }

    pub(crate) fn text_count(&self) -> usize {
        self.texts.0.len()
    }

    pub(super) fn load(&mut self, payload: &ArchivedCatalogPayload) -> Result<(), Damage> {
        self.load_texts(payload)?;
        self.load_stacks(payload)?;
        let mut budget = limits::NESTED_ITEMS - self.nested_items;
        let loaded = (|| {
            self.processes.load(&payload.processes, limits::TRACKS, &mut budget, |_| 0)?;
            self.threads.load(&payload.threads, limits::TRACKS, &mut budget, |_| 0)?;
            self.devices.load(&payload.devices, limits::SMALL_TABLE, &mut budget, |_| 0)?;
            self.tracks.load(&payload.tracks, limits::TRACKS, &mut budget, |_| 0)?;
            self.labels.load(&payload.labels, limits::LABELS, &mut budget, |label| label.args.len())?;
            self.modules.load(&payload.modules, limits::SMALL_TABLE, &mut budget, |_| 0)?;
            self.locations.load(&payload.locations, limits::LOCATIONS, &mut budget, |at| at.symbols.len())?;
            self.warnings.load(&payload.warnings, limits::SMALL_TABLE, &mut budget, |_| 0)?;
            self.facts.load(&payload.facts, limits::SMALL_TABLE, &mut budget, |_| 0)
        })();
        self.nested_items = limits::NESTED_ITEMS - budget;
        for anchor in payload.anchors.iter().take(limits::SMALL_TABLE - self.anchors.len()) {
            let Ok(anchor) = rkyv::deserialize::<Anchor, Panic>(anchor);
            self.anchors.push(anchor);
        }
        loaded
    }

    fn load_texts(&mut self, payload: &ArchivedCatalogPayload) -> Result<(), Damage> {
        let count = payload.text_ids.len().min(limits::TEXTS);
        let mut bytes = &payload.text_bytes[..];
        for (id, length) in
            payload.text_ids.exactly(count)?.into_iter().zip(payload.text_lengths.exactly(count)?)
        {
            let text = bytes.split_off(..length as usize).ok_or(Damage("a string runs past its frame"))?;
            let place = self.texts.place(id, limits::TEXTS)?;
            // A string never changes, so an epoch's repeat of it takes no memory.
            if place.1 == 0 {
                let text = str::from_utf8(text).map_err(|_| Damage("a string is not UTF-8"))?;
                if text.len() > limits::TEXT_LENGTH || self.text.len() + text.len() > limits::TEXT_BYTES {
                    return Err(TOO_MANY);
                }
                *place = (self.text.len() as u32, (self.text.len() + text.len()) as u32);
                self.text.push_str(text);
            }
        }
        Ok(())
    }

    fn load_stacks(&mut self, payload: &ArchivedCatalogPayload) -> Result<(), Damage> {
        let count = payload.stack_ids.len().min(limits::STACKS);
        let links =
            payload.stack_callers.exactly(count)?.into_iter().zip(payload.stack_locations.exactly(count)?);
        for (id, (back, location)) in payload.stack_ids.exactly(count)?.into_iter().zip(links) {
            let caller =
                id.checked_sub(back).filter(|_| back > 0).ok_or(Damage("a stack is its own caller"))?;
            let stack = Stack { location: LocationId(location as u32), caller: StackId(caller as u32) };
            *self.stacks.place(id, limits::STACKS)? = stack;
        }
        Ok(())
    }
}
