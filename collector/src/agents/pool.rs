//! Shares the rings out among workers, and runs those on as many threads as the load needs and the machine can spare.
//!
//! Between rounds every worker is here, so the rest of the recorder can reach any ring without a lock. A light round
//! runs them one after another, and wakes no thread. In a heavy round each busy worker but the first is sent to a
//! thread, and comes back when its rings are empty or the round's time is up.

use super::context::Context;
use super::worker::{FULL_LOAD, Worker};
use crate::procfs;
use crossbeam::channel::{Receiver, Sender, bounded};
use std::time::{Duration, Instant};

/// The kernel's buffers wait for the end of a round, so it is short. It is also long beside the waking of a thread.
const ROUND: Duration = Duration::from_millis(5);

/// How many threads may drain at once.
#[derive(Clone, Copy)]
pub enum Parallelism {
    /// Half of the CPUs, since events would be lost otherwise, and more while they are idle.
    Automatic,
    Fixed(usize),
}

struct WorkerThread {
    jobs: Sender<(Box<Worker>, Instant)>,
    done: Receiver<Box<Worker>>,
}

impl WorkerThread {
    fn start() -> Option<Self> {
        let ((jobs, queue), (finished, done)) = (bounded::<(Box<Worker>, Instant)>(1), bounded(1));
        let work = move || {
            for (mut worker, deadline) in queue {
                worker.drain(deadline);
                let _ = finished.send(worker);
            }
        };
        std::thread::Builder::new().name("trace-drain".into()).spawn(work).ok().map(|_| Self { jobs, done })
    }
}

pub struct Pool {
    /// There is always one. New rings go to it.
    #[allow(clippy::vec_box, reason = "workers are sent between threads")]
    pub workers: Vec<Box<Worker>>,
    threads: Vec<WorkerThread>,
    parallelism: Parallelism,
    cpus: usize,
}

impl Pool {
    pub fn new(context: Context, parallelism: Parallelism) -> Self {
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        Self { workers: vec![Box::new(Worker::new(context))], threads: Vec::new(), parallelism, cpus }
    }

    /// The calling thread counts as one.
    fn threads_allowed(&self) -> usize {
        match self.parallelism {
            Parallelism::Fixed(threads) => threads.max(1),
            Parallelism::Automatic => {
                let others_running =
                    procfs::runnable_threads().map_or(self.cpus, |count| count.saturating_sub(1));
                self.cpus.saturating_sub(others_running).max(self.cpus / 2).max(1)
            }
        }
    }

    /// Works off the backlogs that the rings were last seen to have, for one round's time at most.
    pub fn drain(&mut self) {
        let deadline = Instant::now() + ROUND;
        let busy_rings =
            self.workers.iter().flat_map(|worker| worker.all_rings()).filter(|ring| ring.backlog > 0);
        let (rings, words) =
            busy_rings.fold((0, 0), |(rings, words), ring| (rings + 1, words + ring.backlog));
        let needed = words / FULL_LOAD + 1;
        let allowed = if needed > 1 { self.threads_allowed() } else { 1 };
        let mut count = needed.min(rings).clamp(1, allowed);
        while self.threads.len() + 1 < count {
            match WorkerThread::start() {
                Some(thread) => self.threads.push(thread),
                None => count = self.threads.len() + 1,
            }
        }
        while self.workers.len() < count {
            self.workers.push(Box::new(Worker::new(self.workers[0].context.sibling())));
        }
        // One ring cannot be split, but the encoding of its frames can go to another core.
        for worker in &mut self.workers {
            worker.context.sink.set_offloads_encoding(needed.min(allowed) > count);
        }
        if count > 1 {
            self.balance(count);
        }

        let away: Vec<_> = self.workers.drain(1..count).collect();
        for (thread, worker) in self.threads.iter().zip(away) {
            thread.jobs.send((worker, deadline)).expect("a draining thread has failed");
        }
        for worker in &mut self.workers {
            worker.drain(deadline);
        }
        let back = self.threads[..count - 1]
            .iter()
            .map(|thread| thread.done.recv().expect("a draining thread has failed"));
        self.workers.splice(1..1, back);
    }

    /// Moves rings until the first `count` workers have all the load, in about equal shares.
    fn balance(&mut self, count: usize) {
        let mut loads: Vec<_> = self.workers.iter().map(|worker| worker.load()).collect();
        loop {
            let idlest = (0..count).min_by_key(|&place| loads[place]).unwrap_or(0);
            let spare = (count..loads.len()).find(|&place| loads[place] > 0);
            let busiest = spare.or((0..count).max_by_key(|&place| loads[place])).unwrap_or(0);
            // A move must help by a clear margin, or rings would go to and fro.
            let max_load = if spare.is_some() {
                usize::MAX
            } else {
                (loads[busiest] * 3 / 4).saturating_sub(loads[idlest])
            };
            let Ok([from, to]) = self.workers.get_disjoint_mut([busiest, idlest]) else { return };
            if !from.hand_over(to, max_load) {
                return;
            }
            (loads[busiest], loads[idlest]) = (from.load(), to.load());
        }
    }
}
