//! The definitions of a file, from all its epochs.

use super::apis::SourceFacts;
use super::attributes::Attributes;
use super::items::{Items, TOO_MANY};
use super::names::Names;
use super::short_paths::{self, PathParts};
use crate::description::ApiDescription;
use crate::entity::Entity;
use crate::frame::Damage;
use crate::model::{
    Anchor, Arg, ArgType, Device, DeviceId, Fact, Kind, Label, LabelId, Location, LocationId, Module,
    ModuleId, Process, ProcessId, Stack, StackId, TextId, Thread, ThreadId, Track, TrackId, Value, Warning,
    WarningId,
};
use crate::payload::ArchivedCatalogPayload;
use crate::{counters, limits};
use rkyv::rancor::Panic;
use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::OnceLock;
use trace_vocabulary::{ApiKind, ArgKey, AttributeKey, FactKey, LossCause, Source, Unit};

/// The key of an unsigned argument on a sample's label: the nanoseconds of CPU time that the sample stands for.
///
/// Samples taken at different rates have different labels, so one trace can hold several weights. Read it with
/// [`Catalog::sample_weight`], which also answers for a label that lacks it.
pub const SAMPLE_WEIGHT: &str = ArgKey::WeightNs.name();
/// Assumed for a trace that does not say how often it was sampled.
const DEFAULT_SAMPLING_HZ: u64 = 1000;

/// Everything that events refer to. Index it by an id: `&catalog[label.name]`.
///
/// An id that the file does not define, as after damage, gives an empty item and never panics.
#[derive(Default)]
pub struct Catalog {
    pub(super) names: Names,
    stacks: Items<Stack>,
    processes: Items<Process>,
    threads: Items<Thread>,
    devices: Items<Device>,
    tracks: Items<Track>,
    modules: Items<Module>,
    locations: Items<Location>,
    warnings: Items<Warning>,
    facts: Items<Fact>,
    anchors: Vec<Anchor>,
    nested_items: usize,
    /// How much later than the file says its times are read.
    pub(crate) delay_ns: u64,
    pub(super) attributes: Attributes,
    /// By source. Worked out when first asked for, which is after everything is loaded.
    apis: OnceLock<BTreeMap<TextId, ApiDescription>>,
    /// Worked out when first asked for, which is after all facts are loaded.
    default_sample_weight: OnceLock<u64>,
    path_parts: OnceLock<PathParts>,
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
    TrackId Track tracks, ModuleId Module modules, LocationId Location locations,
    WarningId Warning warnings
);

impl Index<TextId> for Catalog {
    type Output = str;

    fn index(&self, id: TextId) -> &str {
        self.names.text(id)
    }
}

impl Index<LabelId> for Catalog {
    type Output = Label;

    #[inline]
    fn index(&self, id: LabelId) -> &Label {
        self.names.label(id)
    }
}

impl Catalog {
    pub(super) fn delay(&mut self, nanoseconds: u64) {
        self.delay_ns = self.delay_ns.saturating_add(nanoseconds);
        // An empty item stands for an id that was never defined, and an end of 0 for a process that has not ended.
        for process in self.processes.0.iter_mut().filter(|process| **process != Process::default()) {
            process.start = process.start.later_by(nanoseconds);
            if process.end.0 > 0 {
                process.end = process.end.later_by(nanoseconds);
            }
        }
        for anchor in &mut self.anchors {
            anchor.at = anchor.at.later_by(nanoseconds);
        }
    }

    /// Every [`Label`], by rising id.
    pub fn labels(&self) -> impl Iterator<Item = (LabelId, &Label)> {
        let all = (0..self.names.label_count() as u32).map(|id| (LabelId(id), &self[LabelId(id)]));
        all.filter(|(_, label)| **label != Label::default())
    }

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
            let hz =
                self.fact(FactKey::SamplingHz.name()).and_then(|hz| hz.parse().ok()).filter(|&hz| hz > 0);
            (1_000_000_000 / hz.unwrap_or(DEFAULT_SAMPLING_HZ)).max(1)
        })
    }

    /// The name under which the summary counts a track's events. `None` for those that it does not count: gaps, a
    /// CPU's track (which repeats its threads' tracks), and a kind from a later version.
    #[doc(hidden)]
    pub fn heading(&self, track: &Track) -> Option<&str> {
        match track.kind {
            Kind::GPU => Some(Source::Gpu.name()),
            Kind::SAMPLE => Some(Source::Samples.name()),
            Kind::SWITCH => Some(Source::Switches.name()),
            Kind::FRAME => Some(Source::Frames.name()),
            Kind::COUNTER => Some(Source::Counters.name()),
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

    /// The argument called `key`, if it is an integer. A negative one is given in two's complement.
    #[doc(hidden)]
    pub fn find_arg(&self, args: &[Arg], key: &str) -> Option<u64> {
        let arg = args.iter().find(|arg| &self[arg.key] == key)?;
        matches!(arg.kind, ArgType::UNSIGNED | ArgType::SIGNED).then_some(arg.bits)
    }

    /// The argument called `key`, if it is text.
    #[doc(hidden)]
    pub fn find_text(&self, args: &[Arg], key: &str) -> Option<&str> {
        match self.value(args, key)? {
            Value::Text(text) => Some(&self[text]),
            _ => None,
        }
    }

    /// The attributes of a track, a device, a process, a location or a source. Find one with [`value`](Self::value).
    pub fn attributes(&self, entity: Entity) -> &[Arg] {
        self.attributes.of(entity)
    }

    /// The sources that have attributes, whether or not they have any tracks.
    pub fn sources_with_attributes(&self) -> &[TextId] {
        &self.attributes.sources
    }

    /// Whether some attributes were skipped because they belong to a table from a later version.
    #[doc(hidden)]
    pub fn has_unknown_attribute_tables(&self) -> bool {
        self.attributes.has_unknown_tables
    }

    /// The description of every API that has tracks or attributes, by its source.
    #[doc(hidden)]
    pub fn apis(&self) -> &BTreeMap<TextId, ApiDescription> {
        self.apis.get_or_init(|| {
            let mut sources = BTreeMap::<TextId, SourceFacts>::new();
            for &source in self.sources_with_attributes() {
                let attributes = self.attributes(Entity::Source(source)).iter().filter_map(|arg| {
                    let Value::Text(text) = arg.value()? else { return None };
                    Some((AttributeKey::from_name(&self[arg.key])?, arg.item, self[text].to_owned()))
                });
                sources.entry(source).or_default().attributes = attributes.collect();
            }
            for (_, track) in self.tracks() {
                if sources.len() < limits::SOURCES || sources.contains_key(&track.source) {
                    sources.entry(track.source).or_default().track_kinds.insert(track.kind);
                }
            }
            let described = sources.into_iter().filter_map(|(source, facts)| {
                Some((source, SourceFacts { name: &self[source], ..facts }.describe()?))
            });
            described.collect()
        })
    }

    /// The description of a track's source. `None` when that is not an API.
    #[doc(hidden)]
    pub fn api(&self, source: TextId) -> Option<&ApiDescription> {
        self.apis().get(&source)
    }

    #[doc(hidden)]
    pub fn api_named(&self, name: &str) -> Option<&ApiDescription> {
        self.apis().values().find(|api| api.name == name)
    }

    /// Whether a track's events come from an API of this kind.
    #[doc(hidden)]
    pub fn is_from(&self, track: &Track, kind: ApiKind) -> bool {
        self.api(track.source).is_some_and(|api| api.kind == kind)
    }

    /// Why the events of a gap with this label were lost. Released traces give only the cause's title, as the name.
    #[doc(hidden)]
    pub fn loss_cause(&self, label: LabelId) -> Option<LossCause> {
        let label = &self[label];
        match self.find_text(&label.args, ArgKey::Cause.name()) {
            Some(name) => LossCause::from_name(name),
            None => LossCause::ALL.iter().copied().find(|cause| cause.title() == &self[label.name]),
        }
    }

    /// The name of a counter's unit. Released traces store none, and have only two counters with one number.
    #[doc(hidden)]
    pub fn counter_unit(&self, track: TrackId) -> Option<&str> {
        let stored = self.find_text(self.attributes(Entity::Track(track)), AttributeKey::Unit.name());
        stored.or(match &self[self[track].name] {
            counters::CPU_PERCENT => Some(Unit::Percent.name()),
            counters::RESIDENT_BYTES => Some(Unit::Bytes.name()),
            _ => None,
        })
    }

    /// For code whose module is its source file: how many parts from the end of that file's path tell it from any other
    /// that has a function of this name.
    #[doc(hidden)]
    pub fn path_parts_needed(&self, function: TextId, path: TextId) -> usize {
        self.path_parts.get_or_init(|| short_paths::find(self)).get(&(function, path)).copied().unwrap_or(1)
    }

    pub(crate) fn text_count(&self) -> usize {
        self.names.text_count()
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
            let labels = &mut self.names.store_mut().labels;
            labels.load(&payload.labels, limits::LABELS, &mut budget, |label| label.args.len())?;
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
        let (store, mut bytes) = (self.names.store_mut(), &payload.text_bytes[..]);
        for (id, length) in
            payload.text_ids.exactly(count)?.into_iter().zip(payload.text_lengths.exactly(count)?)
        {
            let text = bytes.split_off(..length as usize).ok_or(Damage("a string runs past its frame"))?;
            let place = store.texts.slot(id, limits::TEXTS)?;
            // A string never changes, so an epoch's repeat of it takes no memory.
            if place.1 == 0 {
                let text = str::from_utf8(text).map_err(|_| Damage("a string is not UTF-8"))?;
                if text.len() > limits::TEXT_LENGTH || store.text.len() + text.len() > limits::TEXT_BYTES {
                    return Err(TOO_MANY);
                }
                *place = (store.text.len() as u32, (store.text.len() + text.len()) as u32);
                store.text.push_str(text);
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
            *self.stacks.slot(id, limits::STACKS)? = stack;
        }
        Ok(())
    }
}
