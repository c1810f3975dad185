//! What the ranges of a framework or an interpreter stand for, and the links between them.

named! {
    /// The value of a label's [`ArgKey::RangeKind`](crate::ArgKey::RangeKind).
    RangeKind {
        /// A framework's operator. These nest on their thread.
        Operator = "operator",
        /// A range that the program marked out through the framework, such as a step.
        Region = "region",
        /// Work that goes on after the call that began it has returned, such as a collective.
        Background = "background",
        /// A wait for the interpreter's lock.
        LockWait = "lock-wait",
        /// Time for which a thread held that lock while another waited for it.
        LockHold = "lock-hold",
    }
}

named! {
    /// The key of a link that `trace` itself writes.
    LinkKind {
        /// From a forward operator to its backward ones. Of several with the same id, the last to start is the cause.
        Autograd = "autograd",
        /// From a send to the call that received its message.
        Message = "message",
        /// From each rank's entry into a collective to the call that completed it on each rank.
        Collective = "collective",
        /// From a parallel region to each thread's work in it, and to its wait at the end.
        Team = "team",
    }
}

named! {
    /// The value of a location's [`AttributeKey::Language`](crate::AttributeKey::Language).
    Language {
        Python = "python",
    }
}

impl LinkKind {
    /// The id of an autograd link. PyTorch numbers its threads, and each thread numbers its operators. The id stays below
    /// 2^53, which JSON readers can hold exactly.
    pub fn autograd_id(thread: u64, sequence_number: u64) -> u64 {
        (thread % (1 << 13)) << 40 | (sequence_number % (1 << 40))
    }
}

/// The function of the frame that is added to a sample that was taken during a garbage collection.
pub const GARBAGE_COLLECTION: &str = "[garbage collection]";
