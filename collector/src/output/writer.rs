//! The one thread that appends frames to the trace, which may be any byte stream.
//!
//! It puts the definitions that a frame needs in front of it, and cuts the stream into epochs. Its queue is bounded,
//! so a slow disk fills the rings, where loss is counted, rather than the recorder's memory.

use super::catalog::Catalog;
use crossbeam::channel::{Sender, bounded};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use trace_format::{
    Anchor, Batch, CatalogWriter, Compression, Encoded, Encoder, Epoch, FileSink, Generation, Nanos,
    References, Segments, Sink,
};

/// An encoded frame is some tens of kilobytes.
const MAX_WAITING_FRAMES: usize = 256;
/// A frame that is not yet encoded is ten times as large, so a sink passes one on only while the queue is shorter than
/// this.
const MAX_WAITING_TO_OFFLOAD: usize = 4;

type Stream = Box<dyn Write + Send>;

enum Job {
    Append(io::Result<Encoded>, References),
    EncodeAndAppend(Segments),
    Flush(Anchor),
    SwitchTo(Stream),
    Run(Box<dyn FnOnce() + Send>),
    Finish(Nanos),
}

#[derive(Default)]
struct Progress {
    bytes: AtomicU64,
    failures: AtomicU64,
}

/// What the thread owns.
struct Appender {
    file: FileSink<Stream>,
    epoch: Epoch,
    catalog: Catalog,
}

impl Appender {
    /// Writes the catalog frames that `choose` returns. Only `choose` runs under the catalog's lock, not the encoding
    /// or writing.
    fn write(&mut self, choose: impl FnOnce(&mut Epoch, &mut CatalogWriter) -> Vec<Batch>) {
        for batch in self.catalog.with(|catalog| choose(&mut self.epoch, catalog)) {
            self.file.submit(batch);
        }
    }

    fn run(&mut self, job: Job) {
        match job {
            Job::Append(frame, references) => {
                self.write(|epoch, catalog| epoch.before_frame(&references, catalog));
                self.file.append(frame);
            }
            Job::EncodeAndAppend(frame) => {
                let references = frame.references();
                self.write(|epoch, catalog| epoch.before_frame(&references, catalog));
                self.file.submit(frame.into());
            }
            Job::Flush(anchor) => self.write(|epoch, catalog| {
                catalog.add_anchor(anchor);
                epoch.flush(anchor.at, catalog)
            }),
            Job::SwitchTo(stream) => {
                self.write(Epoch::end);
                self.file.start_again(stream);
            }
            Job::Run(action) => action(),
            Job::Finish(end) => self.write(|epoch, catalog| epoch.end_file(end, catalog)),
        }
    }
}

pub struct TraceWriter {
    jobs: Sender<Job>,
    catalog: Catalog,
    compression: Compression,
    thread: JoinHandle<io::Result<()>>,
    progress: Arc<Progress>,
}

impl TraceWriter {
    /// Writes the file's header at once.
    pub fn start(stream: impl Write + Send + 'static, compression: Compression) -> io::Result<Self> {
        let (catalog, progress) = (Catalog::default(), Arc::<Progress>::default());
        let file = FileSink::new(Box::new(stream) as Stream, compression)?;
        let mut appender = Appender { file, epoch: Epoch::default(), catalog: catalog.clone() };
        let ((jobs, queue), shared) = (bounded(MAX_WAITING_FRAMES), progress.clone());
        let thread = thread::Builder::new().name("trace-write".into()).spawn(move || {
            crate::priority::raise();
            for job in queue {
                let had_failed = appender.file.error().is_some() && !matches!(job, Job::SwitchTo(_));
                let is_last = matches!(job, Job::Finish(_));
                appender.run(job);
                shared.bytes.store(appender.file.bytes_written(), Relaxed);
                if appender.file.error().is_some() && !had_failed {
                    shared.failures.fetch_add(1, Relaxed);
                }
                if is_last {
                    break;
                }
            }
            appender.file.close().map(drop)
        })?;
        Ok(Self { jobs, catalog, compression, thread, progress })
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(super) fn frame_sender(&self) -> FrameSender {
        FrameSender::new(self.jobs.clone(), self.compression)
    }

    /// Writes the definitions that are new. `anchor` is the present moment.
    pub fn flush(&self, anchor: Anchor) {
        let _ = self.jobs.send(Job::Flush(anchor));
    }

    /// Writes all later frames to another stream, as a trace that can be read without this one.
    pub fn switch_to(&self, stream: impl Write + Send + 'static) {
        let _ = self.jobs.send(Job::SwitchTo(Box::new(stream)));
    }

    /// Frees the definitions that no stream from `oldest` on uses. The frames that are waiting are written first, so
    /// theirs are kept.
    pub fn forget_before(&self, oldest: Generation) {
        let catalog = self.catalog.clone();
        self.then(move || catalog.forget_before(oldest));
    }

    /// Runs `action` once all that came before it has been written.
    pub fn then(&self, action: impl FnOnce() + Send + 'static) {
        let _ = self.jobs.send(Job::Run(Box::new(action)));
    }

    pub fn bytes_written(&self) -> u64 {
        self.progress.bytes.load(Relaxed)
    }

    /// How many streams could not be written to their end.
    pub fn failures(&self) -> u64 {
        self.progress.failures.load(Relaxed)
    }

    /// Ends the trace at `end`, and waits for it to be written. Gives its size, and the first error.
    pub fn finish(self, end: Nanos) -> (u64, Option<io::Error>) {
        let _ = self.jobs.send(Job::Finish(end));
        let result = self.thread.join().unwrap_or_else(|_| Err(io::Error::other("the writer stopped")));
        (self.progress.bytes.load(Relaxed), result.err())
    }
}

/// A sink's end of the queue.
pub(super) struct FrameSender {
    jobs: Sender<Job>,
    compression: Compression,
    /// Made for the first frame.
    encoder: Option<Encoder>,
    pub offloads_encoding: bool,
}

impl FrameSender {
    fn new(jobs: Sender<Job>, compression: Compression) -> Self {
        Self { jobs, compression, encoder: None, offloads_encoding: false }
    }

    pub fn sibling(&self) -> Self {
        Self::new(self.jobs.clone(), self.compression)
    }

    pub fn send(&mut self, frame: Segments) {
        let job = if self.offloads_encoding && self.jobs.len() < MAX_WAITING_TO_OFFLOAD {
            Job::EncodeAndAppend(frame)
        } else {
            let references = frame.references();
            Job::Append(self.encode(frame), references)
        };
        let _ = self.jobs.send(job);
    }

    fn encode(&mut self, frame: Segments) -> io::Result<Encoded> {
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            None => self.encoder.insert(Encoder::new(self.compression)?),
        };
        encoder.encode(frame.into())
    }
}
