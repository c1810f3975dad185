//! Turns JSON into arguments, and into links where our own exports wrote some.

use serde_json::{Map, Value as Json};
use trace_format::{Arg, CatalogWriter, Link, LinkEnd, LinkScope, Value};

/// `None` for anything but a string or a number.
pub fn value_of(json: &Json, out: &mut CatalogWriter) -> Option<Value> {
    match json {
        Json::String(text) => Some(Value::Text(out.program_text(text))),
        Json::Number(number) => (number.as_u64().map(Value::Unsigned))
            .or(number.as_i64().map(Value::Signed))
            .or(number.as_f64().map(Value::Float)),
        _ => None,
    }
}

fn link_of(json: &Json, out: &mut CatalogWriter) -> Option<Link> {
    let end = [LinkEnd::Out, LinkEnd::In].into_iter().find(|end| json["end"] == end.name())?;
    let scope =
        [LinkScope::Process, LinkScope::Job].into_iter().find(|scope| json["scope"] == scope.name())?;
    Some(Link { id: json["id"].as_u64()?, kind: out.program_text(json["kind"].as_str()?), end, scope })
}

/// Gives nothing for text that is not a JSON object.
pub fn args_from_json(text: &str, out: &mut CatalogWriter) -> Vec<Arg> {
    let Ok(Json::Object(fields)) = text.parse() else { return Vec::new() };
    args_from_fields(&fields, out)
}

pub fn args_from_fields(fields: &Map<String, Json>, out: &mut CatalogWriter) -> Vec<Arg> {
    let mut args = Vec::new();
    for (key, json) in fields {
        let items: Vec<_> = match json {
            Json::Array(items) => (1..=u8::MAX).zip(items).collect(),
            lone => vec![(0, lone)],
        };
        for (item, json) in items {
            if let Some(value) = value_of(json, out) {
                args.push(Arg { item, ..Arg::new(out.program_text(key), value) });
            } else if let Some(link) = link_of(json, out) {
                args.push(link.arg());
            }
        }
    }
    args
}
