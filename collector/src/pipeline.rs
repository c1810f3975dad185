//! Encodes and writes the file.
//!
//! Batches are encoded by a pool that gains a thread whenever work is waiting, and one more thread appends
//! the results in order. The queue is bounded, so a slow disk fills the rings, where loss is counted,
//! rather than the recorder's memory.
//!
//! With fewer than four cores there is no pool, and the draining thread encodes. A second busy thread of ours
//! would share a core with the program, which was measured to cost a flat-out thread a fifth of its time.

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use crossbeam::utils::CachePadded;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use trace_format::{Batch, Compression, Encoded, Encoder, FileSink, Sink};

type Job = (Batch, Sender<io::Result<Encoded>>);

/// What the thread that appends is to do next.
enum Next {
    Append(Receiver<io::Result<Encoded>>),
    SwitchTo(File),
    Run(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
struct Written {
    bytes: AtomicU64,
    /// How many files could not be written to their end.
    failures: AtomicU64,
}

pub struct Pipeline {
    jobs: (Sender<Job>, Receiver<Job>),
    in_order: Sender<Next>,
    compression: Compression,
    /// For when there is no pool.
    own_encoder: Option<Encoder>,
    /// How many more encoders there may be.
    spare_cores: usize,
    appender: JoinHandle<io::Result<File>>,
    written: Arc<CachePadded<Written>>,
}

impl Pipeline {
    pub fn new(file: File, compression: Compression) -> io::Result<Self> {
        let spare_cores =
            thread::available_parallelism().map_or(0, |cores| (cores.get() / 2).saturating_sub(1));
        Self::with_pool(file, compression, spare_cores)
    }

    fn with_pool(file: File, compression: Compression, spare_cores: usize) -> io::Result<Self> {
        let (in_order, results) = bounded(8 + 2 * spare_cores);
        let (mut sink, written) = (FileSink::new(file, compression)?, Arc::<CachePadded<Written>>::default());
        let shared = written.clone();
        let appender = thread::Builder::new().name("trace-write".into()).spawn(move || {
            for next in results {
                let had_failed = sink.error().is_some() && !matches!(next, Next::SwitchTo(_));
                match next {
                    Next::Append(result) => sink.append(
                        result.recv().unwrap_or_else(|_| Err(io::Error::other("an encoder stopped"))),
                    ),
                    Next::SwitchTo(file) => sink.start_again(file),
                    Next::Run(action) => action(),
                }
                shared.bytes.store(sink.bytes_written(), Relaxed);
                shared.failures.fetch_add((sink.error().is_some() && !had_failed).into(), Relaxed);
            }
            sink.close()
        })?;
        let own_encoder = (spare_cores == 0).then(|| Encoder::new(compression)).transpose()?;
        let mut pipeline =
            Self { jobs: unbounded(), in_order, compression, own_encoder, spare_cores, appender, written };
        if spare_cores > 0 {
            pipeline.add_encoder()?;
        }
        Ok(pipeline)
    }

    fn add_encoder(&mut self) -> io::Result<()> {
        self.spare_cores -= 1;
        let (jobs, mut encoder) = (self.jobs.1.clone(), Encoder::new(self.compression)?);
        let work =
            move || jobs.into_iter().for_each(|(batch, result)| drop(result.send(encoder.encode(batch))));
        thread::Builder::new().name("trace-encode".into()).spawn(work).map(drop)
    }

    /// Sends what follows to another file.
    pub fn switch_to(&self, file: File) {
        let _ = self.in_order.send(Next::SwitchTo(file));
    }

    /// Runs `action` once all that came before it is in the file.
    pub fn then(&self, action: impl FnOnce() + Send + 'static) {
        let _ = self.in_order.send(Next::Run(Box::new(action)));
    }

    pub fn bytes_written(&self) -> u64 {
        self.written.bytes.load(Relaxed)
    }

    /// How many files could not be written to their end.
    pub fn failures(&self) -> u64 {
        self.written.failures.load(Relaxed)
    }

    /// Waits for everything to be written. Gives the size of the file, and the first error.
    pub fn close(self) -> (u64, Option<io::Error>) {
        drop((self.jobs, self.in_order));
        let result = self.appender.join().unwrap_or_else(|_| Err(io::Error::other("the writer stopped")));
        (self.written.bytes.load(Relaxed), result.err())
    }
}

impl Sink for Pipeline {
    fn submit(&mut self, batch: Batch) {
        if self.jobs.0.len() > 2 && self.spare_cores > 0 {
            // The encoders that there are will do.
            let _ = self.add_encoder();
        }
        let (result, awaited) = bounded(1);
        match &mut self.own_encoder {
            Some(encoder) => drop(result.send(encoder.encode(batch))),
            None => drop(self.jobs.0.send((batch, result))),
        }
        let _ = self.in_order.send(Next::Append(awaited));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use trace_format::*;

    #[test]
    fn a_pool_writes_what_one_thread_does() {
        let write = |spare_cores| {
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut writer = Writer::new(
                Pipeline::with_pool(file.reopen().unwrap(), Compression::Zstd, spare_cores).unwrap(),
            );
            let track = writer.catalog.add_track(Track { kind: Kind::MARK, ..Track::default() });
            let label = writer.catalog.label("mark", "", Class::PLAIN, &[]);
            (0..2_000_000).for_each(|time| writer.instant(track, label, Nanos(time * time), &[]));
            assert!(writer.finish(Nanos::MAX).close().1.is_none());
            std::fs::read(file).unwrap()
        };
        assert!(write(0) == write(4));
    }
}
