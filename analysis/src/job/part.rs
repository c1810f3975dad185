//! One rank's part in one collective, whichever library ran it.

use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use trace_format::{Catalog, Nanos, ProcessId, ThreadId, Window};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Communicator<'a> {
    /// 0 is that of the whole job.
    Number(u64),
    Name(&'a str),
    Unknown,
}

impl Communicator<'_> {
    pub fn text(self) -> Option<String> {
        match self {
            Self::Number(0) => Some("world".into()),
            Self::Number(number) => Some(number.to_string()),
            Self::Name(name) => Some(name.into()),
            Self::Unknown => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Part<'a> {
    /// The same on every rank.
    pub id: u64,
    pub process: ProcessId,
    /// The thread that asked for it, and when. A GPU enters it later.
    pub thread: ThreadId,
    pub asked: Nanos,
    pub entered: Nanos,
    /// The call, the kernel or the background work that ended with it.
    pub wait: Window,
    pub open: bool,
    /// Such as `mpi` or `nccl`.
    pub source: &'a str,
    pub operation: &'a str,
    pub communicator: Communicator<'a>,
    pub ranks: Option<u64>,
    pub root: Option<u64>,
    pub bytes: Option<u64>,
    /// Whether its id counts from the start of the run. Otherwise, it is matched with other ranks' by its time.
    pub is_numbered: bool,
}

impl Part<'_> {
    /// A hash of its source, its operation and its communicator.
    pub fn series(&self) -> u64 {
        FxBuildHasher.hash_one((self.source, self.operation, self.communicator))
    }

    /// Whether no rank can leave it before the last has entered.
    pub fn is_barrier(&self) -> bool {
        match self.operation.trim_end_matches("_c") {
            "MPI_Barrier" | "MPI_Ibarrier" | "barrier" => true,
            "MPI_Allreduce" | "MPI_Iallreduce" | "all_reduce" => self.bytes != Some(0),
            _ => false,
        }
    }
}

pub fn rank_of(catalog: &Catalog, process: ProcessId) -> Option<u64> {
    catalog[catalog[process].rank].parse().ok()
}
