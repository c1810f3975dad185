//! Turns an event's `args` into arguments.

use super::event::whole_number;
use super::spool::Spooled;
use crate::element_sizes::element_size;
use crate::imported::json::{args_from_fields, value_of};
use serde_json::{Map, Value as Json};
use trace_format::{Arg, CatalogWriter, Value, limits};
use trace_vocabulary::ArgKey;

/// Kineto's own numbering, and addresses. They differ for nearly every event, and tell a reader nothing.
const BOOKKEEPING: [&str; 14] = [
    "External id",
    "external id",
    "Ev Idx",
    "Record function id",
    "Python id",
    "Python parent id",
    "Python module id",
    "Python thread",
    "cbid",
    "cid",
    "queued",
    "src",
    "dst",
    "ptr",
];

pub struct Arguments {
    /// What has not been taken yet.
    pub fields: Map<String, Json>,
    pub args: Vec<Arg>,
    /// There were `args`, but they could not be read, or not all be kept.
    pub is_partial: bool,
}

/// Such as `[[32, 64], [64], []]`.
fn shapes_text(json: &Json) -> String {
    match json {
        Json::Array(items) => format!("[{}]", items.iter().map(shapes_text).collect::<Vec<_>>().join(", ")),
        size => whole_number(size).map_or_else(|| size.to_string(), |size| size.to_string()),
    }
}

impl Arguments {
    pub fn of(event: &Spooled) -> Self {
        let mut all = Self { fields: Map::new(), args: Vec::new(), is_partial: false };
        for json in [event.args, event.end_args].into_iter().filter(|json| !json.is_empty()) {
            match serde_json::from_str::<Map<_, _>>(json) {
                Ok(fields) if all.fields.is_empty() => all.fields = fields,
                Ok(fields) => all.fields.extend(fields),
                Err(_) => all.is_partial = true,
            }
        }
        all
    }

    /// Removes a field, and gives it if it is a whole number that is not negative.
    pub fn take_number(&mut self, field: &str) -> Option<u64> {
        whole_number(&self.fields.swap_remove(field)?)
    }

    pub fn add_number(&mut self, key: ArgKey, number: Option<u64>, out: &mut CatalogWriter) {
        self.args.extend(number.map(|number| Arg::new(out.text(key.name()), Value::Unsigned(number))));
    }

    pub fn add_text(&mut self, key: ArgKey, text: &str, out: &mut CatalogWriter) {
        self.args.push(text_arg(key, text, out));
    }

    /// The size of all its input tensors, if their shapes and types were recorded.
    pub fn input_bytes(&self) -> Option<u64> {
        let [shapes, types] = ["Input Dims", "Input type"].map(|key| self.fields.get(key)?.as_array());
        let sizes = shapes?.iter().zip(types?).map(|(shape, name)| {
            let element = element_size(name.as_str()?)?;
            shape.as_array()?.iter().try_fold(element, |bytes, size| bytes.checked_mul(whole_number(size)?))
        });
        sizes.reduce(|sum, more| sum?.checked_add(more?))?
    }

    /// Adds the shapes and the lone values of one of Kineto's events.
    pub fn add_kinetos_rest(&mut self, out: &mut CatalogWriter) {
        if let Some(shapes) = self.fields.get("Input Dims").or(self.fields.get("Input dims")).map(shapes_text)
        {
            self.add_text(ArgKey::Shapes, &shapes, out);
        }
        for (key, json) in self.fields.iter().filter(|(key, _)| !BOOKKEEPING.contains(&key.as_str())) {
            self.args.extend(value_of(json, out).map(|value| Arg::new(out.program_text(key), value)));
        }
        self.keep_to_limit();
    }

    /// Adds every field. One that is neither a value, a short list of values nor our own links is kept as JSON text.
    pub fn add_rest(&mut self, out: &mut CatalogWriter) {
        let is_value = |json: &Json| json.is_string() || json.is_number();
        for (key, json) in &mut self.fields {
            let is_item = |item: &Json| is_value(item) || (key == "links" && item["end"].is_string());
            let is_list = json.as_array().is_some_and(|items| {
                (1..=usize::from(u8::MAX)).contains(&items.len()) && items.iter().all(is_item)
            });
            if !is_value(json) && !is_list {
                *json = json.to_string().into();
            }
        }
        self.args.extend(args_from_fields(&self.fields, out));
        self.keep_to_limit();
    }

    fn keep_to_limit(&mut self) {
        self.is_partial |= self.args.len() > limits::ARGS;
        self.args.truncate(limits::ARGS);
    }
}

pub fn text_arg(key: ArgKey, text: &str, out: &mut CatalogWriter) -> Arg {
    Arg::new(out.text(key.name()), Value::Text(out.program_text(text)))
}
