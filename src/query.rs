//! `trace query`.

use crate::failure::{Failure, finish_writing};
use crate::{booleans, inputs, progress, stats};
use std::ffi::OsString;
use std::io::{self, BufWriter};
use std::path::PathBuf;
use trace_analysis::{Format, sql_tables, write_query};
use trace_format::Nanos;

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value), after_help = describe_tables(), override_usage = "trace query [OPTIONS] <FILE>... <SQL>")]
pub struct Arguments {
    /// The traces, whose rows all go into the same tables. Then one SELECT statement, in SQLite's dialect
    #[arg(required = true, value_name = "FILE... SQL")]
    words: Vec<OsString>,
    /// The output format
    #[arg(short, long, default_value = "table", value_parser = stats::format_parser())]
    format: Format,
    #[command(flatten)]
    filters: inputs::Filters,
}

fn describe_tables() -> String {
    let tables: Vec<_> =
        sql_tables().iter().map(|(table, columns)| format!("  {table}: {}", columns.join(", "))).collect();
    let example = "trace query run.trace 'SELECT name, max(duration_ns) FROM range GROUP BY name'";
    format!("Tables:\n{}\n\nExample:\n  {example}", tables.join("\n"))
}

pub fn run(Arguments { words, format, filters }: Arguments) -> Result<u8, Failure> {
    let mut files: Vec<_> = words.into_iter().map(PathBuf::from).collect();
    let Some(sql) = files.pop().filter(|last| !files.is_empty() && !last.is_file()) else {
        return Err(Failure::usage(
            "give the traces first and the SQL itself last, in quotes; `trace query --help` has an example"
                .into(),
        ));
    };
    let sql = sql.to_string_lossy();
    let inputs = inputs::open_all(&files)?;
    let selection = filters.selection(&inputs)?;
    let lengths: Vec<_> = inputs.iter().map(|input| input.trace.duration().0).collect();
    let bar = progress::bar("reading", lengths.iter().fold(0, |sum, &length| length.saturating_add(sum)));
    let progress = |input: usize, at: Nanos| match lengths.get(input) {
        Some(_) => {
            bar.set_position(lengths[..input].iter().fold(at.0, |sum, &length| length.saturating_add(sum)))
        }
        None => bar.finish_and_clear(),
    };
    let written =
        write_query(&inputs, &selection, (&sql, format), &progress, &mut BufWriter::new(io::stdout().lock()));
    drop(bar);
    inputs::repeat_warnings(&inputs);
    finish_writing(written, "the rows")
}
