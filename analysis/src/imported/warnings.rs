//! The warnings with which an import ends.

use trace_format::{CatalogWriter, ProcessId};
use trace_vocabulary::WarningCode;

pub fn warn(out: &mut CatalogWriter, code: WarningCode, message: &str) {
    out.add_warning(code.name(), message, ProcessId::NONE);
}

/// Says so if the catalog had no room for some names.
pub fn warn_of_limits(out: &mut CatalogWriter) {
    if let count @ 1.. = out.over_limit() {
        let message =
            format!("{count} names were past the number that one trace can hold\ntheir events are kept");
        warn(out, WarningCode::LimitReached, &message);
    }
}
