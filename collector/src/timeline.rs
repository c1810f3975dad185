//! Where every source puts its events: the file's writer, the clock, and the count of both events and losses.

use crate::clock::Clock;
use crate::pipeline::Pipeline;
use crate::tally::{Missing, Tally};
use crate::windows::Watch;
use crate::{Api, Warning};
use rustc_hash::{FxHashMap, FxHashSet};

use trace_format::*;
use trace_ringbuf::{CallId, Key};

pub const CPU: &str = "cpu";

/// Whose events a track holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub process: ProcessId,
    pub thread: ThreadId,
}

pub struct Timeline {
    pub writer: Writer<Pipeline>,
    pub clock: Clock,
    pub tally: Tally,
    pub watch: Watch,
    pub warnings: Vec<Warning>,
    /// By [`Key`].
    pub keys: Vec<TextId>,
    /// By call.
    pub call_labels: Vec<Option<(LabelId, Api)>>,
    gap_tracks: FxHashMap<(Owner, &'static str), TrackId>,
    devices: FxHashMap<(Vec<u8>, String), DeviceId>,
    device_numbers: FxHashSet<u32>,
}

impl Timeline {
    pub fn new(pipeline: Pipeline, clock: Clock) -> Self {
        let mut writer = Writer::new(pipeline);
        let keys = Key::ALL.iter().map(|key| writer.catalog.text(key.name())).collect();
        Self {
            writer,
            clock,
            tally: Tally::default(),
            watch: Watch::default(),
            warnings: Vec::new(),
            keys,
            call_labels: vec![None; CallId::LIMIT],
            gap_tracks: FxHashMap::default(),
            devices: FxHashMap::default(),
            device_numbers: FxHashSet::default(),
        }
    }

    /// Brings the file up to date.
    pub fn flush(&mut self) {
        let anchor = self.clock.anchor();
        self.writer.catalog.add_anchor(anchor);
        self.writer.flush(anchor.at);
    }

    pub fn text(&mut self, text: &str) -> TextId {
        self.writer.catalog.text(text)
    }

    pub fn add_track(&mut self, owner: Owner, kind: Kind, source: &str, name: &str) -> TrackId {
        let (source, name, Owner { process, thread }) = (self.text(source), self.text(name), owner);
        self.writer.catalog.add_track(Track { process, thread, kind, source, name, ..Track::default() })
    }

    /// `None` for a number that names no function.
    #[inline]
    pub fn call_label(&mut self, call: CallId) -> Option<(LabelId, Api)> {
        let known = self.call_labels.get_mut(usize::from(call.0))?;
        if known.is_none() {
            let signature = call.signature()?;
            // A fortified build calls `__read_chk` where its source says `read`.
            let inner = signature.name.strip_prefix("__").filter(|_| signature.api == Api::Osrt);
            let name =
                inner.map_or(signature.name, |name| name.trim_end_matches("_chk").trim_end_matches("_2"));
            *known = Some((self.writer.catalog.label(name, "", Class::PLAIN, &[]), signature.api));
        }
        *known
    }

    /// The same device in every process. One with no UUID is known by its name and its number in the process.
    pub fn device(&mut self, name: &str, uuid: &[u8], number: u32) -> DeviceId {
        let has_uuid = uuid.iter().any(|&byte| byte != 0);
        let key = if has_uuid {
            (uuid.to_vec(), String::new())
        } else {
            (number.to_ne_bytes().to_vec(), name.into())
        };
        if let Some(&known) = self.devices.get(&key) {
            return known;
        }
        // It keeps the process's number unless another device has that, as when each rank sees only its own.
        let number = (number..u32::MAX).find(|&number| self.device_numbers.insert(number)).unwrap_or(number);
        let uuid = if has_uuid { hex(uuid) } else { String::new() };
        let device = Device { number, name: self.text(name), uuid: self.text(&uuid) };
        *self.devices.entry(key).or_insert(self.writer.catalog.add_device(device))
    }

    /// Records that `count` events went missing between two moments.
    pub fn lose(
        &mut self,
        owner: Owner,
        source: &'static str,
        cause: Missing,
        count: u64,
        between: (Nanos, Nanos),
    ) {
        let total = self.tally.missing.entry((cause, source)).or_default();
        *total = total.saturating_add(count);
        if !cause.loses_events() {
            return;
        }
        let known = self.gap_tracks.get(&(owner, source)).copied();
        let track = known.unwrap_or_else(|| self.add_track(owner, Kind::GAP, source, ""));
        self.gap_tracks.insert((owner, source), track);
        let label = self.writer.catalog.label(cause.name(), "", Class::PLAIN, &[]);
        let lost = Arg::new(self.text("lost"), Value::Unsigned(count));
        self.writer.span(track, label, between.0, between.1, false, &[lost]);
    }

    /// Stores a warning: what happened, then why and what to do.
    pub fn warn(&mut self, code: &str, process: ProcessId, lines: &[&str]) -> Warned {
        let message = message_of(lines);
        let id = self.writer.catalog.add_warning(code, &message, process);
        self.warnings.push(Warning { code: code.into(), message });
        Warned(self.warnings.len() - 1, id)
    }

    pub fn reword(&mut self, Warned(place, id): Warned, lines: &[&str]) {
        self.warnings[place].message = message_of(lines);
        self.writer.catalog.reword_warning(id, &self.warnings[place].message);
    }
}

/// A warning that has been stored.
#[derive(Clone, Copy)]
pub struct Warned(usize, WarningId);

fn message_of(lines: &[&str]) -> String {
    lines
        .iter()
        .filter(|line| !line.is_empty())
        .map(|line| line.replace('\n', "\\n"))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
