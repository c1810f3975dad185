//! The definitions that events refer to, on their way into a file.

use super::attributes::AttributeTable;
use super::definitions::Definitions;
use super::table::{Generation, Table};
use crate::description::to_attributes;
use crate::entity::Entity;
use crate::limits;
use crate::model::{
    Anchor, Arg, ArgType, Class, Device, DeviceId, Fact, Label, LabelId, Location, LocationId, Module,
    ModuleId, Process, ProcessId, Stack, StackId, Symbol, TextId, Thread, ThreadId, Track, TrackId, Value,
    Warning, WarningId,
};
use crate::payload::{AttributesPayload, CatalogPayload, Entry};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use trace_vocabulary::Description;

/// Stands in for a string or a name once a file has too many.
const OVERFLOW: &str = "[over the limit on names]";

/// The definitions that a frame uses, and that its epoch must therefore hold.
#[derive(Default)]
pub struct References {
    pub(super) tracks: Vec<TrackId>,
    pub(super) labels: Vec<LabelId>,
    pub(super) args: Vec<Arg>,
}

/// Hands out ids, and tracks which definitions each epoch needs.
///
/// An `add_` method makes a new item, and gives the id `NONE` when its table is [full](crate::limits). An `update_`
/// method may be called at any time before the file ends.
pub struct CatalogWriter {
    pub(super) texts: Table<Arc<str>>,
    pub(super) text_ids: FxHashMap<Arc<str>, TextId>,
    pub(super) text_bytes: usize,
    pub(super) labels: Table<Label>,
    pub(super) label_ids: FxHashMap<Label, LabelId>,
    pub(super) nested_items: usize,
    pub(super) stacks: Table<Stack>,
    pub(super) stack_ids: FxHashMap<Stack, StackId>,
    pub(super) processes: Table<Process>,
    pub(super) threads: Table<Thread>,
    devices: Table<Device>,
    pub(super) tracks: Table<Track>,
    /// By kind and source.
    shared_tracks: FxHashMap<(u8, TextId), TrackId>,
    modules: Table<Module>,
    locations: Table<Location>,
    pub(super) warnings: Table<Warning>,
    pub(super) facts: Table<Fact>,
    anchors: Vec<Anchor>,
    pub(super) attributes: AttributeTable,
    pub(super) over_limit: u64,
    pub(super) generation: Generation,
    /// When `over_limit` last grew.
    pub(super) last_over_limit: Generation,
    /// How many labels there were when the generation began.
    pub(super) labels_at_start: usize,
}

impl CatalogWriter {
    #[doc(hidden)]
    #[allow(clippy::new_without_default, reason = "`Default` would be part of the stable interface")]
    pub fn new() -> Self {
        let mut catalog = Self {
            texts: Table::new(limits::TEXTS),
            text_ids: [("".into(), TextId::NONE)].into_iter().collect(),
            text_bytes: 0,
            labels: Table::new(limits::LABELS),
            label_ids: FxHashMap::default(),
            nested_items: 0,
            stacks: Table::new(limits::STACKS),
            stack_ids: FxHashMap::default(),
            processes: Table::new(limits::TRACKS),
            threads: Table::new(limits::TRACKS),
            devices: Table::new(limits::SMALL_TABLE),
            tracks: Table::new(limits::TRACKS),
            shared_tracks: FxHashMap::default(),
            modules: Table::new(limits::SMALL_TABLE),
            locations: Table::new(limits::LOCATIONS),
            warnings: Table::new(limits::SMALL_TABLE),
            facts: Table::new(limits::SMALL_TABLE),
            anchors: Vec::new(),
            attributes: AttributeTable::default(),
            over_limit: 0,
            generation: 1,
            last_over_limit: 0,
            labels_at_start: 0,
        };
        catalog.text(OVERFLOW);
        catalog
    }

    /// How many definitions were replaced by a stand-in, or left out, because a table was full.
    pub fn over_limit(&self) -> u64 {
        self.over_limit
    }

    fn count_over_limit(&mut self) {
        self.over_limit += 1;
        self.last_over_limit = self.generation;
    }

    fn counted(&mut self, id: u32) -> u32 {
        if id == 0 {
            self.count_over_limit();
        }
        id
    }

    /// Equal strings get one id. Past the limit it is that of a stand-in.
    pub fn text(&mut self, text: &str) -> TextId {
        let id = self.passing_text(text);
        self.texts.keep_forever(id.0);
        id
    }

    /// The same for a string that a series of files may forget, such as a thread's name.
    #[doc(hidden)]
    pub fn passing_text(&mut self, text: &str) -> TextId {
        self.intern(text, 1)
    }

    /// For strings of which a program can make any number, such as the names of ranges. They may fill only half of the
    /// table, which leaves room for the names of functions and threads, and for warnings. They too may be forgotten.
    #[doc(hidden)]
    pub fn program_text(&mut self, text: &str) -> TextId {
        self.intern(text, 2)
    }

    fn intern(&mut self, text: &str, share: usize) -> TextId {
        let text = &text[..text.floor_char_boundary(limits::TEXT_LENGTH)];
        if let Some(&id) = self.text_ids.get(text) {
            self.texts.keep(id.0);
            return id;
        }
        if self.texts.len() >= limits::TEXTS / share
            || self.text_bytes + text.len() > limits::TEXT_BYTES / share
        {
            self.count_over_limit();
            return self.text_ids[OVERFLOW];
        }
        let text: Arc<str> = text.into();
        self.text_bytes += text.len();
        let id = TextId(self.texts.add(text.clone()));
        self.text_ids.insert(text, id);
        id
    }

    #[doc(hidden)]
    pub fn text_of(&self, id: TextId) -> &str {
        self.texts.get(id.0)
    }

    /// Equal labels get one id. Past the limit it is that of a stand-in of the same class.
    pub fn label(&mut self, name: &str, domain: &str, class: Class, args: &[Arg]) -> LabelId {
        let id = self.program_label(name, domain, class, args);
        self.labels.keep_forever(id.0);
        id
    }

    /// The same for a label that a series of files may forget, because a program can make any number of them.
    #[doc(hidden)]
    pub fn program_label(&mut self, name: &str, domain: &str, class: Class, args: &[Arg]) -> LabelId {
        let args = args[..args.len().min(limits::ARGS)].to_vec();
        // The last few places are kept for the stand-ins, one for each class.
        let full = self.labels.len() + 256 >= limits::LABELS || self.nested_items >= limits::NESTED_ITEMS / 4;
        let label = if full {
            let known = self.text_ids.get(name).zip(self.text_ids.get(domain));
            let known = known.map(|(&name, &domain)| Label { name, domain, args, class });
            known.filter(|label| self.label_ids.contains_key(label)).unwrap_or_else(|| {
                self.count_over_limit();
                Label { name: self.text_ids[OVERFLOW], class, ..Label::default() }
            })
        } else {
            Label { name: self.program_text(name), domain: self.program_text(domain), args, class }
        };
        let id = *self.label_ids.entry(label).or_insert_with_key(|label| {
            self.nested_items += label.args.len();
            LabelId(self.labels.add(label.clone()))
        });
        self.labels.keep(id.0);
        id
    }

    /// The stack of `location` called from `caller`. Once the table is full, that is just `caller`.
    pub fn stack(&mut self, caller: StackId, location: LocationId) -> StackId {
        let stack = Stack { location, caller };
        if let Some(&id) = self.stack_ids.get(&stack) {
            self.stacks.keep(id.0);
            return id;
        }
        let id = self.stacks.add_after(caller.0, stack);
        if self.counted(id) == 0 {
            return caller;
        }
        self.stack_ids.insert(stack, StackId(id));
        StackId(id)
    }

    pub fn add_process(&mut self, process: Process) -> ProcessId {
        let id = self.processes.declare(process);
        ProcessId(self.counted(id))
    }

    pub fn update_process(&mut self, id: ProcessId, change: impl FnOnce(&mut Process)) {
        self.processes.update(id.0, change);
    }

    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        let id = self.threads.declare(thread);
        ThreadId(self.counted(id))
    }

    pub fn update_thread(&mut self, id: ThreadId, change: impl FnOnce(&mut Thread)) {
        self.threads.update(id.0, change);
    }

    pub fn add_device(&mut self, device: Device) -> DeviceId {
        let id = self.devices.add(device);
        DeviceId(self.counted(id))
    }

    pub fn update_device(&mut self, id: DeviceId, change: impl FnOnce(&mut Device)) {
        self.devices.update(id.0, change);
    }

    pub fn add_track(&mut self, track: Track) -> TrackId {
        let id = self.tracks.add(track);
        TrackId(self.counted(id))
    }

    /// Like [`add_track`](Self::add_track), but it gives `NONE` a little sooner, to leave room for shared tracks.
    #[doc(hidden)]
    pub fn add_own_track(&mut self, track: Track) -> TrackId {
        const SHARED_PLACES: usize = 1024;
        let has_room = self.tracks.len() + SHARED_PLACES < limits::TRACKS;
        if has_room { self.add_track(track) } else { TrackId(self.counted(0)) }
    }

    /// For whole spans and instants. Past the limit, all those of one kind and source share a track that has no owner.
    #[doc(hidden)]
    pub fn add_or_share_track(&mut self, track: Track) -> TrackId {
        let Track { kind, source, .. } = track;
        match self.add_own_track(track) {
            TrackId::NONE => *self.shared_tracks.entry((kind.0, source)).or_insert_with(|| {
                TrackId(self.tracks.add(Track {
                    kind,
                    source,
                    name: self.text_ids[OVERFLOW],
                    ..Track::default()
                }))
            }),
            own => own,
        }
    }

    pub fn update_track(&mut self, id: TrackId, change: impl FnOnce(&mut Track)) {
        self.tracks.update(id.0, change);
    }

    #[doc(hidden)]
    pub fn track(&self, id: TrackId) -> &Track {
        self.tracks.get(id.0)
    }

    pub fn add_module(&mut self, module: Module) -> ModuleId {
        let id = self.modules.add(module);
        ModuleId(self.counted(id))
    }

    pub fn update_module(&mut self, id: ModuleId, change: impl FnOnce(&mut Module)) {
        self.modules.update(id.0, change);
    }

    #[doc(hidden)]
    pub fn module(&self, id: ModuleId) -> &Module {
        self.modules.get(id.0)
    }

    pub fn add_location(&mut self, mut location: Location) -> LocationId {
        self.admit(&mut location.symbols);
        let id = self.locations.add(location);
        LocationId(self.counted(id))
    }

    #[doc(hidden)]
    pub fn location(&self, id: LocationId) -> &Location {
        self.locations.get(id.0)
    }

    /// Names a location, at any time before the file ends.
    pub fn name_location(&mut self, id: LocationId, mut symbols: Vec<Symbol>) {
        self.admit(&mut symbols);
        self.locations.update(id.0, |location| location.symbols = symbols);
    }

    fn admit(&mut self, symbols: &mut Vec<Symbol>) {
        symbols.truncate(limits::ARGS.min((limits::NESTED_ITEMS / 2).saturating_sub(self.nested_items)));
        self.nested_items += symbols.len();
    }

    pub fn add_warning(&mut self, code: &str, message: &str, process: ProcessId) -> WarningId {
        let warning = Warning { code: self.text(code), message: self.passing_text(message), process };
        WarningId(self.warnings.declare(warning))
    }

    #[doc(hidden)]
    pub fn reword_warning(&mut self, id: WarningId, message: &str) {
        let message = self.passing_text(message);
        self.warnings.update(id.0, |warning| warning.message = message);
    }

    #[doc(hidden)]
    pub fn withdraw_warning(&mut self, id: WarningId) {
        self.warnings.update(id.0, |warning| *warning = Warning::default());
    }

    pub fn add_fact(&mut self, key: &str, value: &str) {
        let fact = Fact { key: self.text(key), value: self.passing_text(value) };
        self.facts.declare(fact);
    }

    /// Adds a fact, or replaces the value of the one that has this key.
    #[doc(hidden)]
    pub fn set_fact(&mut self, key: &str, value: &str) {
        let (key_id, value_id) = (self.text(key), self.passing_text(value));
        match (1..self.facts.len() as u32).find(|&id| self.facts.get(id).key == key_id) {
            Some(id) => self.facts.update(id, |fact| fact.value = value_id),
            None => self.add_fact(key, value),
        }
    }

    pub fn add_anchor(&mut self, anchor: Anchor) {
        self.anchors.push(anchor);
    }

    /// Gives an entity an attribute, in place of any that has this key. Call it at any time before the file ends.
    ///
    /// Past the [limits](crate::limits) it is left out, and counts in [`over_limit`](Self::over_limit).
    pub fn set_attribute(&mut self, entity: Entity, key: &str, value: Value) {
        let arg = Arg::new(self.text(key), value);
        self.set_attribute_arg(entity, arg);
    }

    /// The same for an attribute that may be an item of a list. An argument that has no [`Arg::value`] is ignored.
    pub fn set_attribute_arg(&mut self, entity: Entity, arg: Arg) {
        if entity.to_stored().1 == 0 || arg.value().is_none() {
            return;
        }
        if self.attributes.set(entity, arg) {
            self.attributes.need(entity);
        } else {
            self.count_over_limit();
        }
    }

    /// Stores what readers need to know of an API, as attributes of its source.
    #[doc(hidden)]
    pub fn describe_api(&mut self, api: &Description) {
        let source = Entity::Source(self.text(api.name));
        for (key, item, text) in to_attributes(api) {
            let arg = Arg::new(self.text(key.name()), Value::Text(self.text(&text)));
            self.set_attribute_arg(source, Arg { item, ..arg });
        }
    }

    pub(super) fn class_of(&self, label: LabelId) -> Class {
        self.labels.get(label.0).class
    }

    /// Makes sure that the present epoch defines all of `references`.
    pub(super) fn need(&mut self, references: &References) {
        for track in &references.tracks {
            self.tracks.need(track.0);
        }
        for label in &references.labels {
            self.labels.need(label.0);
        }
        for arg in &references.args {
            self.need_arg(arg);
        }
    }

    fn need_arg(&mut self, arg: &Arg) {
        self.texts.need(arg.key.0);
        let mut id = arg.bits as u32;
        match arg.kind {
            ArgType::TEXT => _ = self.texts.need(id),
            ArgType::LAUNCH_THREAD | ArgType::THREAD => _ = self.threads.need(id),
            ArgType::LAUNCH_LABEL => _ = self.labels.need(id),
            ArgType::STACK => {
                while self.stacks.need(id) {
                    id = self.stacks.get(id).caller.0;
                }
            }
            _ => {}
        }
    }

    pub(super) fn start_epoch(&mut self) {
        self.texts.start_epoch();
        self.labels.start_epoch();
        self.stacks.start_epoch();
        self.processes.start_epoch();
        self.threads.start_epoch();
        self.devices.start_epoch();
        self.tracks.start_epoch();
        self.modules.start_epoch();
        self.locations.start_epoch();
        self.warnings.start_epoch();
        self.facts.start_epoch();
        self.attributes.start_epoch();
        self.warnings.need_all();
        self.facts.need_all();
    }

    /// Everything that is due and all that it refers to, in payloads that each fit a frame.
    pub(super) fn take(&mut self) -> (Vec<CatalogPayload>, Vec<AttributesPayload>) {
        // Each table is taken after all those that refer to it.
        let mut texts = Vec::new();
        let tracks = self.tracks.take();
        for Entry { value: track, .. } in &tracks {
            self.processes.need(track.process.0);
            self.threads.need(track.thread.0);
            self.devices.need(track.device.0);
            texts.extend([track.source, track.name]);
        }
        let threads = self.threads.take();
        for Entry { value: thread, .. } in &threads {
            self.processes.need(thread.process.0);
            texts.push(thread.name);
        }
        let warnings = self.warnings.take();
        for Entry { value: warning, .. } in &warnings {
            self.processes.need(warning.process.0);
            texts.extend([warning.code, warning.message]);
        }
        let labels = self.labels.take();
        for Entry { value: label, .. } in &labels {
            for arg in &label.args {
                self.need_arg(arg);
            }
            texts.extend([label.name, label.domain]);
        }
        let stacks = self.stacks.take();
        for stack in &stacks {
            self.locations.need(stack.value.location.0);
        }
        let locations = self.locations.take();
        for Entry { value: location, .. } in &locations {
            self.modules.need(location.module.0);
            texts.extend(location.symbols.iter().flat_map(|symbol| [symbol.function, symbol.file]));
        }
        let (processes, devices) = (self.processes.take(), self.devices.take());
        let (modules, facts) = (self.modules.take(), self.facts.take());
        texts.extend(
            processes.iter().flat_map(|Entry { value: p, .. }| [p.name, p.path, p.host, p.rank, p.untraced]),
        );
        texts.extend(devices.iter().flat_map(|device| [device.value.name, device.value.uuid]));
        texts.extend(modules.iter().flat_map(|module| [module.value.path, module.value.build_id]));
        texts.extend(facts.iter().flat_map(|fact| [fact.value.key, fact.value.value]));
        let defined = (tracks.iter().map(|entry| Entity::Track(TrackId(entry.id))))
            .chain(devices.iter().map(|entry| Entity::Device(DeviceId(entry.id))))
            .chain(processes.iter().map(|entry| Entity::Process(ProcessId(entry.id))))
            .chain(locations.iter().map(|entry| Entity::Location(LocationId(entry.id))));
        for entity in defined {
            self.attributes.need(entity);
        }
        let attributes = self.attributes.take(&mut texts);
        for text in texts {
            self.texts.need(text.0);
        }
        let texts = self.texts.take();

        let anchors = std::mem::take(&mut self.anchors);
        let due = Definitions {
            texts,
            stacks,
            processes,
            threads,
            devices,
            tracks,
            labels,
            modules,
            locations,
            warnings,
            facts,
            anchors,
        };
        (due.into_payloads(), attributes)
    }
}
