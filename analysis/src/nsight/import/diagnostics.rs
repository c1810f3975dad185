//! Keeps what Nsight Systems itself said of a capture.

use crate::imported::warnings::warn;
use crate::nsight::rows::Database;
use crate::nsight::schema;
use trace_format::CatalogWriter;
use trace_vocabulary::{FactPrefix, WarningCode};

const MAX_MESSAGES: usize = 50;

/// Its warnings and errors become one warning, and its other messages become facts.
pub fn read(database: &Database, out: &mut CatalogWriter) -> rusqlite::Result<()> {
    const SERIOUS: [i64; 2] = [2, 3];
    let (mut serious, mut others) = (Vec::new(), Vec::new());
    database.each(schema::DIAGNOSTICS, |row| {
        let is_serious = row.number("severity").is_some_and(|severity| SERIOUS.contains(&severity));
        let (list, text) =
            (if is_serious { &mut serious } else { &mut others }, row.text("text").unwrap_or_default());
        if list.len() < MAX_MESSAGES && !text.is_empty() && !list.iter().any(|known| *known == text) {
            list.push(text.into_owned());
        }
    })?;
    if !serious.is_empty() {
        let message = format!("Nsight Systems warned of this capture\n{}", serious.join("\n"));
        warn(out, WarningCode::ImportedWarning, &message);
    }
    for (number, text) in (1..).zip(others) {
        out.add_fact(&FactPrefix::Diagnostic.key(&number.to_string()), &text);
    }
    Ok(())
}
