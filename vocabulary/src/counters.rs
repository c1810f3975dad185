//! The counters that are polled from devices and from the kernel. `docs/counters.md` explains each.

use crate::Unit;

named! {
    CounterName {
        GpuUtilization = "gpu_utilization",
        GpuMemoryUtilization = "gpu_memory_utilization",
        GpuClock = "gpu_clock",
        GpuMemoryClock = "gpu_memory_clock",
        GpuPower = "gpu_power",
        GpuTemperature = "gpu_temperature",
        GpuMemoryUsed = "gpu_memory_used",
        /// These three are 100 while that reason holds a GPU's clocks down, and otherwise 0.
        GpuThrottledByPower = "gpu_throttled_by_power",
        GpuThrottledByHeat = "gpu_throttled_by_heat",
        GpuThrottledByOther = "gpu_throttled_by_other",
        /// The recorded processes' use of one engine. A dot and the engine's name follow.
        GpuEngine = "gpu_engine",
        /// Their memory in one region. A dot and the region's name follow.
        GpuResident = "gpu_resident",
        CpuFrequency = "cpu_frequency",
        CpuFrequencyMax = "cpu_frequency_max",
        /// The share of the time for which a control group's quota held its threads back.
        CpuThrottled = "cpu_throttled",
        /// How many CPUs the recorded processes may run on, and the share of those that anyone is using.
        CpusAllowed = "cpus_allowed",
        CpusBusy = "cpus_busy",
    }
}

impl CounterName {
    pub fn unit(self) -> Unit {
        match self {
            Self::GpuClock | Self::GpuMemoryClock | Self::CpuFrequency | Self::CpuFrequencyMax => Unit::Hertz,
            Self::CpusAllowed => Unit::Count,
            Self::GpuPower => Unit::Watts,
            Self::GpuTemperature => Unit::Celsius,
            Self::GpuMemoryUsed | Self::GpuResident => Unit::Bytes,
            Self::GpuUtilization
            | Self::GpuMemoryUtilization
            | Self::GpuThrottledByPower
            | Self::GpuThrottledByHeat
            | Self::GpuThrottledByOther
            | Self::GpuEngine
            | Self::CpusBusy
            | Self::CpuThrottled => Unit::Percent,
        }
    }
}
