//! Works out the description of each API in a trace.

use crate::description::{ApiDescription, TextAttribute};
use crate::model::Kind;
use rustc_hash::FxHashSet;
use trace_vocabulary::{ApiKind, AttributeKey, Source};

/// What a trace holds of one source.
#[derive(Default)]
pub struct SourceFacts<'a> {
    pub name: &'a str,
    pub attributes: Vec<TextAttribute>,
    pub track_kinds: FxHashSet<Kind>,
}

impl SourceFacts<'_> {
    /// The description that the trace stores. Released traces store none, so they get the one in this version's table.
    /// An API that is in neither is judged by its tracks. `None` for a source that is not an API, such as `cpu`.
    pub fn describe(&self) -> Option<ApiDescription> {
        let is_stored = self.attributes.iter().any(|(key, ..)| *key == AttributeKey::Kind);
        match Source::from_name(self.name) {
            Some(Source::Api(api)) if !is_stored => return Some(api.description().into()),
            Some(_) if !is_stored => return None,
            _ if self.name.is_empty() => return None,
            _ => {}
        }
        let has = |kind| self.track_kinds.contains(&kind);
        let likely_kind = if has(Kind::GPU) || has(Kind::FRAME) {
            ApiKind::Gpu
        } else if has(Kind::CALL) {
            ApiKind::Library
        } else if has(Kind::RANGE) || has(Kind::MARK) {
            ApiKind::Annotations
        } else if is_stored {
            ApiKind::Library
        } else {
            return None;
        };
        Some(ApiDescription::from_attributes(self.name, likely_kind, &self.attributes))
    }
}
