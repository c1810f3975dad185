//! A folder with a Parquet file for each table.

use super::columns::TableWriter;
use super::tables::{fill, schemas};
use crate::selection::Selection;
use std::io;
use std::path::Path;
use trace_format::{Nanos, Trace};

/// The names of the files in an export.
pub fn parquet_files() -> impl Iterator<Item = String> {
    schemas().map(|(name, _)| format!("{name}.parquet"))
}

/// Fills the empty `folder`. `progress` hears how far into the recording it has got.
pub fn write_parquet(
    trace: &Trace,
    selection: &Selection,
    progress: &dyn Fn(Nanos),
    folder: &Path,
) -> io::Result<()> {
    let tables = schemas()
        .zip(parquet_files())
        .map(|((_, columns), file)| TableWriter::create(&folder.join(file), &columns).map(Some));
    let mut tables = tables.collect::<Result<Vec<_>, _>>()?;
    fill(trace, selection, progress, &mut tables)?;
    Ok(tables.into_iter().flatten().try_for_each(TableWriter::close)?)
}
