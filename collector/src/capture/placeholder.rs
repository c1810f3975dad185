//! A small trace that holds the output's name until the real one has been cut. It contains only a warning that explains
//! this.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use trace_format::{Compression, FileSink, Nanos, ProcessId, Writer};
use trace_vocabulary::WarningCode;

#[derive(Clone)]
pub struct Placeholder {
    path: PathBuf,
    /// Held open, so that no other file can get its inode.
    file: Arc<File>,
}

impl Placeholder {
    /// `file` is, or is about to be, at `path`.
    pub fn write(path: &Path, file: File) -> io::Result<Self> {
        let mut writer = Writer::new(FileSink::new(&file, Compression::Zstd)?);
        let message = format!(
            "there are no events here, because this window has not been written\n\
             its recorder is still running, or was killed\n\
             what it has recorded is in {}.reel*, each of which opens as a trace",
            path.display()
        );
        writer.catalog.add_warning(WarningCode::NoEvents.name(), &message, ProcessId::NONE);
        writer.flush(Nanos(0));
        drop(writer);
        Ok(Self { path: path.into(), file: Arc::new(file) })
    }

    /// Whether another file has its name now, as may happen in a recording of days.
    pub fn was_replaced(&self) -> bool {
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        self.path
            .symlink_metadata()
            .is_ok_and(|found| Some(identity(found)) != self.file.metadata().ok().map(identity))
    }

    pub fn remove(self) {
        if !self.was_replaced() {
            let _ = fs::remove_file(&self.path);
        }
    }
}
