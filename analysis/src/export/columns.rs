//! Gathers rows into the columns of a Parquet file, a row group at a time. Each is encoded on another thread while
//! the next is gathered.

use super::tables::RowSink;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use std::fs::File;
use std::io;
use std::path::Path;
use std::thread::JoinHandle;

const GROUP_ROWS: usize = 1 << 16;

/// Only the vector of its own type is used.
#[derive(Default, Clone)]
struct Column {
    kind: String,
    texts: Vec<ByteArray>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    doubles: Vec<f64>,
    bools: Vec<bool>,
    /// For one that may be null: 1 for each row that is not.
    present: Option<Vec<i16>>,
}

/// The file, and the columns that are not being filled.
struct Output {
    file: SerializedFileWriter<File>,
    columns: Vec<Column>,
}

pub struct TableWriter {
    /// The output is in one of these two.
    idle: Option<Output>,
    busy: Option<JoinHandle<Result<Output>>>,
    columns: Vec<Column>,
    rows: usize,
    /// The column that the next value is for.
    next: usize,
}

macro_rules! putters {
    ($($name:ident $type:ty, $field:ident, $convert:expr;)*) => {$(
        #[inline]
        fn $name(&mut self, value: impl Into<Option<$type>>) -> &mut Self {
            let (column, value) = (&mut self.columns[self.next], value.into());
            if let Some(present) = &mut column.present {
                present.push(value.is_some().into());
            }
            column.$field.extend(value.map($convert));
            self.next += 1;
            self
        }
    )*};
}

impl TableWriter {
    /// `columns` are as [`schemas`](super::tables::schemas) gives them.
    pub fn create(path: &Path, columns: &str) -> Result<Self> {
        let mut properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
        let (mut schema, mut buffers) = (String::new(), Vec::new());
        for (name, kind) in columns.split(", ").filter_map(|column| column.split_once(' ')) {
            let (kind, present) = (kind.trim_end_matches('?'), kind.ends_with('?').then(Vec::new));
            let (stored, note) = match kind {
                "text" => ("BYTE_ARRAY", "(UTF8)"),
                "int" => ("INT32", ""),
                "long" => ("INT64", ""),
                "double" => ("DOUBLE", ""),
                _ => ("BOOLEAN", ""),
            };
            schema += &format!(
                "{} {stored} {name} {note};",
                if present.is_some() { "OPTIONAL" } else { "REQUIRED" }
            );
            // Times are too varied for a dictionary, and are what a query skips row groups by.
            properties = match kind {
                "long" => properties
                    .set_column_dictionary_enabled(name.into(), false)
                    .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED),
                "text" => properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None),
                _ => properties,
            };
            buffers.push(Column { kind: kind.into(), present, ..Column::default() });
        }
        let schema = parse_message_type(&format!("message events {{ {schema} }}"))?;
        let file =
            SerializedFileWriter::new(File::create_new(path)?, schema.into(), properties.build().into())?;
        Ok(Self {
            idle: Some(Output { file, columns: buffers.clone() }),
            busy: None,
            columns: buffers,
            rows: 0,
            next: 0,
        })
    }

    /// Waits for the output, and gives it the rows so far.
    fn hand_over(&mut self) -> Result<Output> {
        let mut output = match self.busy.take() {
            Some(busy) => busy.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            None => self.idle.take().ok_or(ParquetError::General("an earlier write failed".into()))?,
        };
        std::mem::swap(&mut output.columns, &mut self.columns);
        self.rows = 0;
        Ok(output)
    }

    pub fn close(mut self) -> Result<()> {
        let (has_rows, output) = (self.rows > 0, self.hand_over()?);
        if has_rows { output.write_group()? } else { output }.file.close().map(drop)
    }
}

impl RowSink for TableWriter {
    #[inline]
    fn row(&mut self) -> io::Result<&mut Self> {
        if self.rows == GROUP_ROWS {
            let output = self.hand_over()?;
            self.busy = Some(std::thread::Builder::new().spawn(|| output.write_group())?);
        }
        (self.rows, self.next) = (self.rows + 1, 0);
        Ok(self)
    }

    putters! {
        text ByteArray, texts, |value| value;
        int u32, ints, |value| value as i32;
        long u64, longs, |value| value as i64;
        double f64, doubles, |value| value;
        bool bool, bools, |value| value;
    }
}

impl Output {
    fn write_group(mut self) -> Result<Self> {
        let mut group = self.file.next_row_group()?;
        for Column { kind, texts, ints, longs, doubles, bools, present } in &mut self.columns {
            let (Some(mut out), levels) = (group.next_column()?, present.as_deref()) else { break };
            match kind.as_str() {
                "text" => out.typed::<ByteArrayType>().write_batch(texts, levels, None),
                "int" => out.typed::<Int32Type>().write_batch(ints, levels, None),
                "long" => out.typed::<Int64Type>().write_batch(longs, levels, None),
                "double" => out.typed::<DoubleType>().write_batch(doubles, levels, None),
                _ => out.typed::<BoolType>().write_batch(bools, levels, None),
            }?;
            out.close()?;
            texts.clear();
            ints.clear();
            longs.clear();
            doubles.clear();
            bools.clear();
            if let Some(present) = present {
                present.clear();
            }
        }
        group.close()?;
        Ok(self)
    }
}
