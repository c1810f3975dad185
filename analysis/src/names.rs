//! The names that reports and exports give to events.

use std::borrow::Cow;
use trace_format::{Catalog, Label};

/// `name`, or `domain:name`.
pub fn full_name<'a>(catalog: &'a Catalog, label: &Label) -> Cow<'a, str> {
    match (&catalog[label.domain], &catalog[label.name]) {
        ("", name) => name.into(),
        (domain, name) => format!("{domain}:{name}").into(),
    }
}

/// PyTorch numbers every range, as in `aten::mm, seq = 3, op_id = 7`.
pub fn without_serial(name: &str) -> &str {
    [", seq = ", ", op_id = "]
        .into_iter()
        .fold(name, |name, mark| name.split_once(mark).map_or(name, |(before, _)| before))
}
