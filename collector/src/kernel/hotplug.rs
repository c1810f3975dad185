//! Notices when CPUs go offline or come online. perf events are opened for each CPU, so they may miss what runs there.

use crate::procfs;
use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// The two clocks are not read at the same instant, so a shorter suspend than this is not believed.
const MIN_SUSPEND: Duration = Duration::from_millis(500);

pub struct CpuState {
    online: Vec<u32>,
    /// How long the machine has been suspended since it booted. A suspend takes all CPUs but one offline.
    suspended: Duration,
}

impl CpuState {
    pub fn now() -> Self {
        let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
        let (since_boot, awake) = (read(ClockId::Boottime), read(ClockId::Monotonic));
        Self { online: procfs::online_cpus(), suspended: since_boot.saturating_sub(awake) }
    }

    /// Whether events that were opened at `start` may have missed something by now. Those that follow tasks survive a
    /// CPU's time offline, but the kernel ends those that are `cpu_wide`.
    pub fn may_have_missed_since(&self, start: &Self, cpu_wide: bool) -> bool {
        let has_new_cpu = self.online.iter().any(|cpu| !start.online.contains(cpu));
        let was_offline = self.online != start.online || self.suspended >= start.suspended + MIN_SUSPEND;
        has_new_cpu || (cpu_wide && was_offline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_cpu_matters_to_all_events_and_time_offline_to_those_of_a_cpu() {
        let state = |online: &[u32], seconds| CpuState {
            online: online.into(),
            suspended: Duration::from_secs(seconds),
        };
        let start = state(&[0, 1], 7);
        for (now, missed) in [
            (state(&[0, 1], 7), [false, false]),
            (state(&[0, 1], 9), [false, true]),
            (state(&[0], 7), [false, true]),
            (state(&[0, 1, 2], 7), [true, true]),
        ] {
            assert_eq!([false, true].map(|cpu_wide| now.may_have_missed_since(&start, cpu_wide)), missed);
        }
    }
}
