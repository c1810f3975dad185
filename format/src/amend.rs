//! Copies a trace with some of its definitions replaced. Its events are not decoded.

use crate::limits;
use crate::model::{Location, LocationId, TextId, Warning, WarningId};
use crate::payload::{CatalogPayload, Entry};
use crate::read::trace::Trace;
use crate::write::definitions::text_columns;
use crate::write::encode::Compression;
use crate::write::file::FileSink;
use rustc_hash::FxHashMap;
use std::io::{self, Write};

/// How many strings or locations go into one frame. Even the longest then fit.
const PER_FRAME: usize = 512;

/// Changes to one trace's catalog.
pub struct Amendment {
    first_text: u32,
    text_ids: FxHashMap<String, TextId>,
    texts: Vec<Entry<String>>,
    locations: Vec<Entry<Location>>,
    warnings: Vec<Entry<Warning>>,
}

impl Amendment {
    pub fn of(trace: &Trace) -> Self {
        let first_text = trace.catalog().text_count() as u32;
        Self {
            first_text,
            text_ids: FxHashMap::default(),
            texts: Vec::new(),
            locations: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn text(&mut self, text: &str) -> TextId {
        let (text, id) = (
            &text[..text.floor_char_boundary(limits::TEXT_LENGTH)],
            self.first_text + self.texts.len() as u32,
        );
        if text.is_empty() || id as usize >= limits::TEXTS {
            return TextId::NONE;
        }
        *self.text_ids.entry(text.into()).or_insert_with(|| {
            self.texts.push(Entry { id, value: text.into() });
            TextId(id)
        })
    }

    pub fn replace_location(&mut self, id: LocationId, mut location: Location) {
        location.symbols.truncate(limits::ARGS);
        self.locations.push(Entry { id: id.0, value: location });
    }

    pub fn replace_warning(&mut self, id: WarningId, warning: Warning) {
        self.warnings.push(Entry { id: id.0, value: warning });
    }

    pub fn withdraw_warning(&mut self, id: WarningId) {
        self.warnings.push(Entry { id: id.0, value: Warning::default() });
    }

    /// Writes every frame of `trace` as it is, then the changes. A truncated trace stays so.
    pub fn write<W: Write>(mut self, trace: &Trace, out: W) -> io::Result<W> {
        let mut sink = FileSink::new(out, Compression::Zstd)?;
        trace.each_frame(|header, payload| sink.copy(header, payload));
        for texts in self.texts.chunks(PER_FRAME) {
            sink.define(text_columns(texts), trace.duration());
        }
        while !(self.locations.is_empty() && self.warnings.is_empty()) {
            let locations = self.locations.split_off(self.locations.len().saturating_sub(PER_FRAME));
            let warnings = std::mem::take(&mut self.warnings);
            sink.define(
                CatalogPayload { locations, warnings, ..CatalogPayload::default() },
                trace.duration(),
            );
        }
        if !trace.is_truncated() {
            sink.end(trace.duration());
        }
        sink.close()
    }
}
