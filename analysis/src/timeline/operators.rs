//! What the detail of an event gains when the event is a framework's operator.

use crate::names::TorchName;
use serde_json::Value;
use trace_format::{Catalog, LabelId};
use trace_vocabulary::LinkKind;

/// Takes the answer to an `event` request, which is null if there was no such event.
pub fn refine_detail(catalog: &Catalog, label: LabelId, detail: &mut Value) {
    let Some(args) = detail.get_mut("args").and_then(Value::as_object_mut) else { return };
    for (key, value) in TorchName::parse(&catalog[catalog[label].name]).args() {
        args.entry(key).or_insert(value.into());
    }
    if let Some(links) = detail["links"].as_array_mut() {
        keep_last_cause(links);
    }
}

/// Several forward operators may share an id, and the last of them to start is the one that made the backward node.
fn keep_last_cause(links: &mut Vec<Value>) {
    let is_forward = |link: &Value| {
        link["isCause"] == true
            && link["how"].as_str().is_some_and(|how| how.starts_with(LinkKind::Autograd.name()))
    };
    let order =
        |link: &Value| (link["place"]["start"].as_u64(), std::cmp::Reverse(link["place"]["end"].as_u64()));
    let last = links.iter().filter(|link| is_forward(link)).map(order).max();
    links.retain(|link| !is_forward(link) || Some(order(link)) == last);
}
