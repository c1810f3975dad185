//! Encodes and writes off the draining thread.
//!
//! Batches are encoded by a pool that gains a thread whenever work is waiting, and one more thread appends
//! the results in order. The queue is bounded, so a slow disk fills the rings, where loss is counted,
//! rather than the recorder's memory.

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use crossbeam::utils::CachePadded;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use trace_format::{Batch, Compression, Encoded, Encoder, FileSink, Sink};

type Job = (Batch, Sender<io::Result<Encoded>>);

#[derive(Default)]
struct Written {
    bytes: AtomicU64,
    failed: AtomicBool,
}

pub struct Pipeline {
    jobs: (Sender<Job>, Receiver<Job>),
    in_order: Sender<Receiver<io::Result<Encoded>>>,
    compression: Compression,
    /// How many more encoders there may be.
    spare_cores: usize,
    appender: JoinHandle<io::Result<File>>,
    written: Arc<CachePadded<Written>>,
}

impl Pipeline {
    pub fn new(file: File, compression: Compression) -> io::Result<Self> {
        let spare_cores = thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
        let (in_order, results) = bounded::<Receiver<_>>(8 + 2 * spare_cores);
        let (mut sink, written) = (FileSink::new(file, compression)?, Arc::<CachePadded<Written>>::default());
        let shared = written.clone();
        let appender = thread::Builder::new().name("trace-write".into()).spawn(move || {
            for result in results {
                sink.append(result.recv().unwrap_or_else(|_| Err(io::Error::other("an encoder stopped"))));
                shared.bytes.store(sink.bytes_written(), Relaxed);
                shared.failed.store(sink.error().is_some(), Relaxed);
            }
            sink.close()
        })?;
        let mut pipeline = Self { jobs: unbounded(), in_order, compression, spare_cores, appender, written };
        pipeline.add_encoder()?;
        Ok(pipeline)
    }

    fn add_encoder(&mut self) -> io::Result<()> {
        self.spare_cores -= 1;
        let (jobs, mut encoder) = (self.jobs.1.clone(), Encoder::new(self.compression)?);
        let work =
            move || jobs.into_iter().for_each(|(batch, result)| drop(result.send(encoder.encode(batch))));
        thread::Builder::new().name("trace-encode".into()).spawn(work).map(drop)
    }

    pub fn bytes_written(&self) -> u64 {
        self.written.bytes.load(Relaxed)
    }

    /// Whether writing has stopped for an error.
    pub fn has_failed(&self) -> bool {
        self.written.failed.load(Relaxed)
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
        if self.in_order.send(awaited).is_ok() {
            let _ = self.jobs.0.send((batch, result));
        }
    }
}
