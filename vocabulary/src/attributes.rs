//! The keys of the attributes of tracks, devices, processes, locations and sources, and the fixed values of some.

named! {
    AttributeKey {
        /// On a counter's track, the name of its [`Unit`].
        Unit = "unit",
        /// On a counter's track, the name of its [`CounterScope`].
        Scope = "scope",
        /// On a location, the language of its code in lower case, such as `python`. Native code has none.
        Language = "language",
        /// On a process, its program and arguments, quoted as for a shell.
        CommandLine = "command_line",
        /// On a device, such as `0000:3b:00.0`.
        PciAddress = "pci_address",
        /// On a device, the name of its chip, such as `GH100`.
        Chip = "chip",
        /// On a device, how many multiprocessors or compute units it has.
        ComputeUnits = "compute_units",
        /// On a device, the size of its memory.
        MemoryBytes = "memory_bytes",
        /// On a device, the peak bandwidth of its memory.
        MemoryBytesPerSecond = "memory_bytes_per_second",
        /// On a device, the highest frequency of its cores.
        MaxClockHz = "max_clock_hz",
        /// On an NVIDIA device, the two parts of its compute capability.
        ComputeMajor = "compute_major",
        ComputeMinor = "compute_minor",
        /// On an NVIDIA device, the most of each that one multiprocessor holds.
        WarpsPerUnit = "warps_per_unit",
        BlocksPerUnit = "blocks_per_unit",
        RegistersPerUnit = "registers_per_unit",
        SharedBytesPerUnit = "shared_bytes_per_unit",
        /// On a source. This and the rest are the fields of its [`Description`](crate::Description).
        Title = "title",
        Kind = "kind",
        QueueWord = "queue_word",
        RangesWord = "ranges_word",
        CallsReport = "calls_report",
        RangesReport = "ranges_report",
        GpuRangesReport = "gpu_ranges_report",
        OwnGpuReports = "own_gpu_reports",
        NeverShed = "never_shed",
        PinnedMemory = "pinned_memory",
        ReplayableWork = "replayable_work",
        /// A list with an item for each role, in order: the role's name, then the starts of its functions' names.
        Roles = "roles",
    }
}

named! {
    /// What a counter's readings are measured in.
    Unit {
        Count = "count",
        Percent = "percent",
        Bytes = "bytes",
        BytesPerSecond = "bytes/s",
        Nanoseconds = "ns",
        Hertz = "Hz",
        Watts = "W",
        Celsius = "celsius",
    }
}

named! {
    /// What a counter's readings cover. One that is read for a process may still cover a whole device.
    CounterScope {
        Thread = "thread",
        Process = "process",
        Device = "device",
        Cpu = "cpu",
        Machine = "machine",
        /// A control group, such as a container.
        Cgroup = "cgroup",
    }
}
