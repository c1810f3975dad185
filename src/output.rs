//! Writes a command's result under a hidden name and renames it at the end, so that nobody sees a half-written file.

use crate::failure::{Failure, say};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use trace_collector::Destination;

/// Removes a file or folder of ours if a signal ends the command.
#[cfg(unix)]
pub fn remove_when_interrupted(partial: PathBuf) {
    use signal_hook::consts::{SIGINT, SIGTERM};
    use std::sync::{Mutex, PoisonError};
    static PARTIALS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let partials = || PARTIALS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut known = partials();
    known.push(partial);
    if known.len() == 1
        && let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])
    {
        std::thread::spawn(move || {
            for signal in signals.forever() {
                for partial in partials().iter() {
                    let _ = fs::remove_file(partial).or_else(|_| fs::remove_dir_all(partial));
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    }
}

#[cfg(windows)]
pub fn remove_when_interrupted(_partial: PathBuf) {}

pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::usage(format!("cannot write {}: {error}", path.display()))
}

/// `write` gets the file and its hidden name. A `path` that is one of `inputs` is refused.
pub fn file(
    path: &Path,
    replace: bool,
    inputs: &[PathBuf],
    write: impl FnOnce(File, &Path) -> Result<(), Failure>,
) -> Result<(), Failure> {
    if path
        .canonicalize()
        .is_ok_and(|path| inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == path)))
    {
        return Err(Failure::usage(format!(
            "{} is the input itself; choose another name with -o",
            path.display()
        )));
    }
    let (destination, file) = Destination::hidden(path.into(), replace).map_err(Failure::usage)?;
    let partial = Destination::hidden_name(path);
    remove_when_interrupted(partial.clone());
    write(file, &partial)?;
    destination.commit().map(drop).map_err(Failure::usage)
}

/// A folder is replaced only if it holds nothing but `names`.
pub fn folder(
    path: &Path,
    replace: bool,
    names: &[String],
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<(), Failure> {
    let path: PathBuf = path.components().collect();
    let is_ours = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| names.iter().any(|name| entry.file_name() == **name))
    };
    let refusal = match path.symlink_metadata() {
        Err(_) => None,
        Ok(found)
            if !found.is_dir() || !fs::read_dir(&path).is_ok_and(|mut entries| entries.all(is_ours)) =>
        {
            Some("exists, and is not the folder of an earlier export; choose another name with -o")
        }
        Ok(_) if replace || fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none()) => None,
        Ok(_) => Some("exists; add --force-overwrite to replace it, or choose another name with -o"),
    };
    if let Some(why) = refusal {
        return Err(Failure::usage(format!("{} {why}", path.display())));
    }
    let partial = Destination::hidden_name(&path);
    let builder = &mut fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
    builder.create(&partial).map_err(cannot_write(&path))?;
    remove_when_interrupted(partial.clone());
    let written = write(&partial).and_then(|()| {
        if replace {
            for name in names {
                let _ = fs::remove_file(path.join(name));
            }
        }
        fs::rename(&partial, &path)
    });
    if written.is_err() {
        let _ = fs::remove_dir_all(&partial);
    }
    written.map_err(cannot_write(&path))
}

/// Writes a trace, and says so.
pub fn trace(
    path: PathBuf,
    replace: bool,
    inputs: &[PathBuf],
    fill: impl FnOnce(TraceSink) -> Result<TraceSink, Failure>,
) -> Result<PathBuf, Failure> {
    let path = crate::inputs::with_extension(path);
    file(&path, replace, inputs, |file, _| {
        let sink = trace_format::FileSink::new(io::BufWriter::new(file), trace_format::Compression::Zstd);
        fill(sink.map_err(cannot_write(&path))?)?.close().map(drop).map_err(cannot_write(&path))
    })?;
    say(&trace_analysis::text::inert(&format!("trace: wrote {}", path.display())));
    Ok(path)
}

pub type TraceSink = trace_format::FileSink<io::BufWriter<File>>;
