//! Events' arguments and entities' attributes, as JSON and as numbers.

use serde_json::{Map, Value as Json, json};
use trace_format::{
    Arg, ArgType, Catalog, DeviceId, Entity, Event, Kind, Link, Segment, TextId, Value, counters,
};
use trace_vocabulary::ArgKey;

/// `None` for an argument that has no value, or whose type is from a later version.
fn to_json(catalog: &Catalog, arg: &Arg) -> Option<Json> {
    Some(match arg.value()? {
        Value::Unsigned(value) => value.into(),
        Value::Signed(value) => value.into(),
        Value::Float(value) if value.is_finite() => value.into(),
        // JSON has no number for these.
        Value::Float(value) => value.to_string().into(),
        Value::Text(text) => catalog[text].into(),
        _ => return None,
    })
}

/// Puts an argument's value under `key`, alone or at its place in a list.
fn insert(object: &mut Map<String, Json>, key: String, item: u8, value: Json) {
    let slot = object.entry(key).or_insert(Json::Null);
    let Some(item) = usize::from(item).checked_sub(1) else {
        *slot = value;
        return;
    };
    let mut list = slot.as_array_mut().map(std::mem::take).unwrap_or_default();
    list.resize(list.len().max(item + 1), Json::Null);
    list[item] = value;
    *slot = list.into();
}

/// The named values among `args`, and nothing else.
pub fn values_of<'a>(catalog: &Catalog, args: impl IntoIterator<Item = &'a Arg>) -> Map<String, Json> {
    let mut object = Map::new();
    for arg in args {
        if let Some(value) = to_json(catalog, arg) {
            insert(&mut object, catalog[arg.key].into(), arg.item, value);
        }
    }
    object
}

pub fn attributes_of(catalog: &Catalog, entity: Entity) -> Map<String, Json> {
    values_of(catalog, catalog.attributes(entity))
}

/// A value as text, with no quotes around a string.
pub fn plain_text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// An object for each of an event's links.
pub fn links_of(catalog: &Catalog, segment: &Segment, event: &Event) -> Vec<Json> {
    let describe = |Link { kind, id, end, scope }| json!({"kind": &catalog[kind], "id": id, "end": end.name(), "scope": scope.name()});
    segment.links(event).map(describe).collect()
}

/// What exports show as an event's arguments: its own, its label's, its links, and some fields of its track.
pub fn args_of(catalog: &Catalog, segment: &Segment, event: &Event) -> Map<String, Json> {
    let (track, label) = (&catalog[segment.track], &catalog[event.label]);
    // GPU work has the most, and growing a map is slow.
    let mut object = if track.kind == Kind::GPU { Map::with_capacity(14) } else { Map::new() };
    if label.domain != TextId::NONE {
        object.insert("domain".into(), catalog[label.domain].into());
    }
    if track.kind == Kind::RANGE {
        object.insert("style".into(), label.class.name().into());
    }
    if track.kind == Kind::GPU {
        object.insert("work".into(), label.class.name().into());
        object.insert("queue".into(), track.number.into());
    }
    if track.kind == Kind::GPU || track.device != DeviceId::NONE {
        let device = &catalog[track.device];
        object.insert("device".into(), device.number.into());
        object.insert("device_name".into(), catalog[device.name].into());
    }
    if track.kind == Kind::SWITCH
        && let Some(waker) = segment.thread(event)
    {
        object.insert(ArgKey::WokenBy.name().into(), catalog[catalog[waker].name].into());
        object.insert("waker_tid".into(), catalog[waker].tid.into());
    }
    let links = links_of(catalog, segment, event);
    let has_links = !links.is_empty();
    if has_links {
        object.insert("links".into(), links.into());
    }
    for arg in label.args.iter().chain(segment.args(event)) {
        let Some(value) = to_json(catalog, arg) else { continue };
        // A program's own field must not replace one of ours.
        let key = match &catalog[arg.key] {
            taken @ ("domain" | "style") => format!("payload.{taken}"),
            "links" if has_links => "payload.links".into(),
            key => key.into(),
        };
        insert(&mut object, key, arg.item, value);
    }
    object
}

/// The integer at place `item` of the list `key`, or the lone integer when `item` is 0.
pub fn integer_item(catalog: &Catalog, args: &[Arg], key: ArgKey, item: u8) -> Option<u64> {
    let arg = args.iter().find(|arg| arg.item == item && &catalog[arg.key] == key.name())?;
    matches!(arg.kind, ArgType::UNSIGNED | ArgType::SIGNED).then_some(arg.bits)
}

/// One reading of a counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Integer(i64),
    Float(f64),
}

impl Reading {
    /// `None` for anything but a number. An integer too large for the formats that we export becomes a float.
    pub fn of_arg(arg: &Arg) -> Option<Self> {
        match arg.value()? {
            Value::Unsigned(value) => {
                Some(i64::try_from(value).map_or(Self::Float(value as f64), Self::Integer))
            }
            Value::Signed(value) => Some(Self::Integer(value)),
            Value::Float(value) => Some(Self::Float(value)),
            _ => None,
        }
    }

    /// The reading in a counter's event. `None` for a counter that has several numbers.
    pub fn of(catalog: &Catalog, args: &[Arg]) -> Option<Self> {
        Self::of_arg(args.iter().find(|arg| &catalog[arg.key] == counters::VALUE)?)
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}
