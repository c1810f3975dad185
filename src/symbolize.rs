//! `trace symbolize`.

use crate::failure::{Failure, finish_writing, say};
use crate::{booleans, inputs, output};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use trace_analysis::text;
use trace_collector::{Destination, Symbolized, symbolize};

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace to read, which is left as it is
    file: PathBuf,
    /// A folder with debug files or unstripped copies, at any depth; may be repeated. /usr/lib/debug and debuginfod's cache are always searched, and so are the servers in DEBUGINFOD_URLS
    #[arg(long, value_name = "DIR", value_parser = inputs::existing)]
    symbol_path: Vec<PathBuf>,
    /// The trace to write [default: FILE with -symbolized before .trace]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(short, long)]
    force_overwrite: bool,
}

/// Writes `from` to `to` with whatever names can be found, and says which modules still have none. Gives those that gained some.
pub fn add_names(
    from: &Path,
    to: &Path,
    replace: bool,
    folders: Vec<PathBuf>,
) -> Result<Vec<String>, Failure> {
    const SHOWN: usize = 5;
    let input = inputs::open(from)?;
    let Symbolized { amendment, improved, mut unnamed, warnings } = symbolize(&input.trace, folders);
    // A few addresses of a module, such as those of its stubs, may have no name in any file.
    let has_names = |path: &str| {
        let catalog = input.trace.catalog();
        catalog.locations().any(|(_, at)| !at.symbols.is_empty() && &catalog[catalog[at.module].path] == path)
    };
    unnamed.retain(|(path, _)| !has_names(path));
    warnings.iter().for_each(|warning| say(&text::warning(warning.code.name(), &warning.message)));
    if !unnamed.is_empty() {
        let paths: Vec<_> = unnamed.iter().take(SHOWN).map(|(path, _)| &**path).collect();
        let more = if unnamed.len() > SHOWN { " and others" } else { "" };
        say(&text::inert(&format!(
            "trace: no file with symbols was found for {}{more}; --symbol-path takes a folder of them",
            paths.join(", ")
        )));
    }
    output::file(to, replace, &[], |file, _| {
        amendment.write(&input.trace, BufWriter::new(file)).map(drop).map_err(output::cannot_write(to))
    })?;
    Ok(improved.into_iter().map(|(module, _)| module).collect())
}

pub fn run(Arguments { file, symbol_path, output, force_overwrite }: Arguments) -> Result<u8, Failure> {
    let input = inputs::open(&file)?;
    let path = output.unwrap_or_else(|| {
        let mut name = inputs::stem(&file).unwrap_or("report".into()).into_os_string();
        name.push("-symbolized");
        name.into()
    });
    let (destination, out) =
        Destination::create(inputs::with_extension(path), force_overwrite).map_err(Failure::usage)?;
    let Symbolized { amendment, improved, unnamed, warnings } = symbolize(&input.trace, symbol_path);
    for warning in &warnings {
        say(&text::warning(warning.code.name(), &warning.message));
    }
    for (module, count) in &improved {
        say(&text::inert(&format!("trace: named {count} addresses in {module}")));
    }
    for (module, build_id) in &unnamed {
        let why = if build_id.is_empty() {
            "it has no build id, so no debug file can be matched to it".into()
        } else {
            format!("no file with symbols was found for its build id, {build_id}")
        };
        say(&text::inert(&format!("trace: no new names for {module}: {why}")));
    }
    if improved.is_empty() {
        let advice = "give --symbol-path a folder that has the debug files of the builds that ran";
        let cause = if unnamed.is_empty() { "every function in it has a name already" } else { advice };
        return Err(Failure::usage(format!("there is nothing to add to {}; {cause}", input.name)));
    }
    finish_writing(amendment.write(&input.trace, BufWriter::new(out)).map(drop), "the new trace")?;
    let path = destination.commit().map_err(Failure::usage)?;
    say(&text::inert(&format!("trace: wrote {}", path.display())));
    Ok(0)
}
