//! `trace import`.

use crate::failure::Failure;
use crate::inputs::{Content, PlainFile};
use crate::{booleans, inputs, output};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use trace_analysis::{import_chrome, import_sqlite};

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// A perf.data, a .nsys-rep or its SQLite export, the JSON that torch.profiler wrote, any other Chrome trace, or - for standard input. It may be compressed with gzip or zstd
    file: PathBuf,

    /// The trace to write [default: FILE, ending in .trace, or imported.trace for a pipe]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// For a perf.data: a folder with debug files or unstripped copies, at any depth; may be repeated
    #[arg(long, value_name = "DIR", value_parser = inputs::existing)]
    symbol_path: Vec<PathBuf>,

    /// Replace OUT if it exists
    #[arg(short, long)]
    force_overwrite: bool,
}

/// Has the user's own Nsight Systems export a report, whose format is private. The result is `export.sqlite` in the folder.
fn export_with_nsys(report: &Path) -> Result<tempfile::TempDir, String> {
    const ADVICE: &str = "run `nsys export --type sqlite FILE.nsys-rep` where it is installed, and then `trace import FILE.sqlite`";
    let folder = tempfile::tempdir()
        .map_err(|error| format!("there is no temporary folder for its export: {error}; set TMPDIR"))?;
    // nsys goes by a file's ending.
    let named = folder.path().join("report.nsys-rep");
    std::fs::hard_link(report, &named)
        .or_else(|_| std::fs::copy(report, &named).map(drop))
        .map_err(|error| error.to_string())?;
    let mut nsys = Command::new("nsys");
    nsys.args(["export", "--type", "sqlite", "--output"]).arg(folder.path().join("export.sqlite")).arg(named);
    match nsys.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() && folder.path().join("export.sqlite").exists() => Ok(folder),
        Ok(output) => {
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
            Err(format!(
                "`nsys export` failed, as it does for a report from a newer Nsight Systems; it said:\n{said}"
            ))
        }
        Err(_) => Err(format!(
            "it is a report of Nsight Systems, and there is no `nsys` on PATH to read it; {ADVICE}"
        )),
    }
}

#[cfg(target_os = "linux")]
fn import_perf(
    plain: &Path,
    name: &str,
    (path, replace): (PathBuf, bool),
    mut folders: Vec<PathBuf>,
) -> Result<PathBuf, String> {
    let (path, cannot_write) =
        (inputs::with_extension(path), |error| format!("cannot write a temporary file: {error}; set TMPDIR"));
    let unnamed = tempfile::NamedTempFile::new().map_err(cannot_write)?;
    let sink = trace_format::FileSink::new(
        std::io::BufWriter::new(unnamed.as_file()),
        trace_format::Compression::Zstd,
    );
    trace_collector::import_perf(plain, name, sink.map_err(cannot_write)?)?.close().map_err(cannot_write)?;
    folders.extend(trace_collector::perf_cache());
    crate::symbolize::add_names(unnamed.path(), &path, replace, folders)
        .map_err(|failure| failure.message)?;
    crate::failure::say(&trace_analysis::text::inert(&format!("trace: wrote {}", path.display())));
    Ok(path)
}

#[cfg(not(target_os = "linux"))]
fn import_perf(_: &Path, _: &str, _: (PathBuf, bool), _: Vec<PathBuf>) -> Result<PathBuf, String> {
    Err("a perf.data has no function names, which come from the Linux machine's own files; import it there"
        .into())
}

pub fn run(Arguments { file, output, symbol_path, force_overwrite }: Arguments) -> Result<u8, Failure> {
    let refuse = |why: String| Failure::usage(format!("cannot import {}: {why}", file.display()));
    let plain = PlainFile::to_import(&file).map_err(refuse)?;
    if plain.is_cut {
        return Err(refuse("its compressed data is cut short; copy it again".into()));
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let path = output.or_else(|| inputs::stem(&file)).unwrap_or("imported".into());
    let path = if plain.content == Content::Perf {
        import_perf(&plain.path, &name, (path, force_overwrite), symbol_path).map_err(refuse)?
    } else {
        output::trace(path, force_overwrite, std::slice::from_ref(&file), |sink| {
            let export = (plain.content == Content::NsightReport)
                .then(|| export_with_nsys(&plain.path))
                .transpose()
                .map_err(refuse)?;
            let source =
                export.as_ref().map_or(plain.path.clone(), |folder| folder.path().join("export.sqlite"));
            let bar = crate::progress::bar("importing", 1);
            let progress = |done, total| bar.update(|state| _ = (state.set_len(total), state.set_pos(done)));
            let import = if plain.content == Content::Json { import_chrome } else { import_sqlite };
            import(&source, &name, sink, &progress).map_err(refuse)
        })?
    };
    inputs::repeat_warnings(&[inputs::open(&path)?]);
    Ok(0)
}
