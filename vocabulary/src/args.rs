//! The keys of events' arguments, and the fixed values that some of them take.

named! {
    /// The key of an argument that `trace` itself writes. A program's own payloads bring keys of their own.
    ArgKey {
        /// The id that ties GPU work to the call that launched it.
        Correlation = "correlation",
        /// A range's or a mark's one unnamed value.
        Payload = "payload",
        /// An imported payload that is JSON text.
        Json = "json",
        Category = "category",
        CategoryName = "category_name",
        Color = "color",
        Bytes = "bytes",
        /// A [`CopyDirection`].
        Direction = "direction",
        GlobalSize = "global_size",
        LocalSize = "local_size",
        /// What a call returned, when it failed.
        Error = "error",
        Grid = "grid",
        Block = "block",
        Registers = "registers",
        StaticShared = "static_shared_bytes",
        DynamicShared = "dynamic_shared_bytes",
        /// A [`MemoryKind`].
        SourceMemory = "source_memory",
        /// A [`MemoryKind`].
        DestinationMemory = "destination_memory",
        Context = "context",
        Queue = "queue",
        Graph = "graph",
        /// How far GPU work was moved so that it does not start before its launch.
        ShiftedNs = "shifted_ns",
        /// How long before its capture window an event began.
        BeganEarlierNs = "began_earlier_ns",
        /// How many events a gap stands for.
        Lost = "lost",
        /// On a gap's label, the name of its [`LossCause`](crate::LossCause).
        Cause = "cause",
        /// The CPU that a thread ran on.
        Cpu = "cpu",
        /// What woke a thread, when that was not a traced thread.
        WokenBy = "woken_by",
        /// The CPU time that a sample stands for.
        WeightNs = "weight_ns",
        /// The reading of a counter that has one number.
        Value = "value",
        RunningNs = "running_ns",
        PreemptedNs = "preempted_ns",
        Switches = "switches",
        /// On a label, the name of its [`RangeKind`](crate::RangeKind).
        RangeKind = "range_kind",
        /// On an outermost operator's label, a list of the classes of the modules that it ran in, outermost first.
        Module = "module",
        /// On the same label, how many of those modules, from the innermost, were called since the previous operator.
        ModulesEntered = "modules_entered",
        /// The shapes of an operator's inputs, such as `[[32, 64], [64], []]`.
        Shapes = "shapes",
        /// The rank that a message went to or came from, in the whole job.
        Peer = "peer",
        /// The rank that a collective's data goes to or comes from, in the whole job.
        Root = "root",
        Tag = "tag",
        /// A number that is the same on all ranks of a communicator. It is 0 for the whole job's.
        Communicator = "communicator",
        /// How many ranks that communicator has.
        Ranks = "ranks",
        /// How many calls one span stands for.
        Polls = "polls",
        /// How long before this call the earliest operation that it completed was begun.
        PostedEarlierNs = "posted_earlier_ns",
    }
}

named! {
    /// Where a GPU copy goes. An array is CUDA's word for memory that is laid out as a texture.
    CopyDirection {
        Unknown = "Unknown",
        HostToDevice = "Host-to-Device",
        DeviceToHost = "Device-to-Host",
        HostToArray = "Host-to-Array",
        ArrayToHost = "Array-to-Host",
        ArrayToArray = "Array-to-Array",
        ArrayToDevice = "Array-to-Device",
        DeviceToArray = "Device-to-Array",
        DeviceToDevice = "Device-to-Device",
        HostToHost = "Host-to-Host",
        PeerToPeer = "Peer-to-Peer",
        UnifiedHostToDevice = "Unified Host-to-Device",
        UnifiedDeviceToHost = "Unified Device-to-Host",
        UnifiedDeviceToDevice = "Unified Device-to-Device",
        /// Within memory that the host and the device share.
        Shared = "Shared",
    }
}

impl CopyDirection {
    /// Whether it moves pages of managed memory.
    pub fn is_migration(self) -> bool {
        matches!(self, Self::UnifiedHostToDevice | Self::UnifiedDeviceToHost | Self::UnifiedDeviceToDevice)
    }

    /// Whether the copy reads or writes the host's memory.
    pub fn involves_host(self) -> bool {
        matches!(
            self,
            Self::HostToDevice
                | Self::DeviceToHost
                | Self::HostToArray
                | Self::ArrayToHost
                | Self::HostToHost
                | Self::UnifiedHostToDevice
                | Self::UnifiedDeviceToHost
        )
    }
}

named! {
    /// The kind of memory at one end of a GPU copy.
    MemoryKind {
        Pageable = "Pageable",
        Pinned = "Pinned",
        Device = "Device",
        Array = "Array",
        Managed = "Managed",
        DeviceStatic = "Device Static",
        ManagedStatic = "Managed Static",
        Unknown = "Unknown",
    }
}
