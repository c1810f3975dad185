//! Drains recorded rings with no program running, for tests and benchmarks.
//!
//! A ring that nobody drains only grows, so when its program has ended it still holds all that was written. Reading it
//! changes nothing but its cursor, and so it can be replayed any number of times.

use crate::agents::{Agents, HelloKind, Listener, Parallelism, SharedMemory};
use crate::clock::{self, Clock};
use crate::launch::{self, Folder};
use crate::modules::PublishedMaps;
use crate::options::Options;
use crate::output::{EventSink, Tally, TraceWriter};
use crate::threads::{ThreadDiscovery, Threads};
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use trace_format::{Compression, Process, ProcessId};

/// The workers and the writer of a pipeline, on one arena.
pub struct Replay {
    agents: Agents,
    writer: TraceWriter,
    clock: Clock,
    process: ProcessId,
}

impl Replay {
    pub fn start(
        memory: Arc<SharedMemory>,
        clock: Clock,
        threads: usize,
        out: impl Write + Send + 'static,
        compression: Compression,
    ) -> io::Result<Self> {
        let (writer, pid) = (TraceWriter::start(out, compression)?, memory.arena().introduction().pid);
        let process =
            writer.catalog().with(|catalog| catalog.add_process(Process { pid, ..Process::default() }));
        // Claiming to have task records keeps the table from reading /proc for a pid that no longer exists.
        let discovery = ThreadDiscovery { has_task_records: true, predates_recording: false };
        let mut agents = Agents::new(
            EventSink::new(&writer, clock.clone(), Vec::new()),
            None,
            Parallelism::Fixed(threads),
        );
        let threads = Threads::new(process, pid, discovery, writer.catalog().clone());
        agents.open(memory, Arc::new(threads), PublishedMaps::default());
        Ok(Self { agents, writer, clock, process })
    }

    /// False when there was nothing to drain.
    pub fn round(&mut self) -> bool {
        self.agents.drain(self.clock.now()) > 0
    }

    /// Gives the count of events, and how many workers had any.
    pub fn finish(mut self) -> io::Result<(Tally, usize)> {
        let (end, mut tally, mut workers) = (self.clock.now(), Tally::default(), 0);
        self.agents.close(self.process, end);
        for sink in self.agents.sinks_mut() {
            sink.flush();
            tally.add(&sink.tally);
            workers += usize::from(!sink.tally.by_source().is_empty());
        }
        self.writer.finish(end).1.map_or(Ok((tally, workers)), Err)
    }
}

/// What one process's agent wrote.
pub struct RecordedRings {
    memory: Arc<SharedMemory>,
    clock: Clock,
}

impl RecordedRings {
    /// Runs a command to its end with the agent in it.
    pub fn record(agent: &'static [u8], command: &[&str]) -> io::Result<Self> {
        let options =
            &Options { command: command.iter().map(Into::into).collect(), agent, ..Options::default() };
        let folder = Folder::create(options.agent, false).map_err(io::Error::other)?;
        let (mut listener, clock) =
            (Listener::bind(&folder.socket(), None)?, Clock::start(clock::counter_is_trusted()));
        let mut command = Command::new(&options.command[0]);
        command.args(&options.command[1..]).envs(launch::environment(options, &folder, &clock).changes);
        let status = command.stdout(Stdio::null()).status()?;
        match listener.hellos().into_iter().next().map(|hello| hello.kind) {
            Some(HelloKind::Arena(memory)) => Ok(Self { memory: Arc::new(memory?), clock }),
            _ => Err(io::Error::other(format!("the agent never started in the program ({status})"))),
        }
    }

    /// Drains them on up to `threads` threads, into a trace. Gives the number of events, and of workers that had any.
    pub fn replay(&self, threads: usize, out: impl Write + Send + 'static) -> io::Result<(u64, usize)> {
        let mut replay =
            Replay::start(self.memory.clone(), self.clock.clone(), threads, out, Compression::Zstd)?;
        while replay.round() {}
        replay.finish().map(|(tally, workers)| (tally.by_source().values().sum(), workers))
    }
}
