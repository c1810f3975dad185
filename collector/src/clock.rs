//! Puts every other clock onto the recording's, which is CLOCK_MONOTONIC less its value at the start.

use rustix::time::{ClockId, clock_gettime};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use trace_format::{Anchor, Nanos};
use trace_ringbuf::{Stamp, Ticks};

/// When there are this many calibration points, every second one in the older half is dropped.
const MAX_POINTS: usize = 8192;

/// The agent's times are rounded down to a multiple of this. Reading the counter takes several times as long, so the
/// bits below are noise, which no compression removes: they would be a sixth of the file.
const GRAIN_NS: u64 = 4;

fn read(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn monotonic_ns() -> u64 {
    read(ClockId::Monotonic)
}

/// How far our CLOCK_MONOTONIC is ahead of the kernel's, because the recorder is in a time namespace.
fn namespace_offset_ns() -> Option<i64> {
    // The file describes the namespace of our children, which is usually our own.
    let [own, children] =
        ["time", "time_for_children"].map(|name| std::fs::read_link(format!("/proc/self/ns/{name}")));
    let offsets = crate::procfs::text("/proc/self/timens_offsets").filter(|_| own.ok() == children.ok())?;
    let mut numbers = offsets.lines().find_map(|line| line.strip_prefix("monotonic"))?.split_whitespace();
    let mut next = || numbers.next()?.parse::<i64>().ok();
    Some(next()? * 1_000_000_000 + next()?)
}

/// The most that UTC may be off by, as the time daemon last told the kernel. `None` when it is not synchronised.
#[allow(unsafe_code)]
pub fn utc_error_ns() -> Option<u64> {
    // SAFETY: all zeros is a valid `timex`, and with no mode set the call only fills it in.
    let (state, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    (0..libc::TIME_ERROR).contains(&state).then_some(clock.maxerror as u64 * 1000)
}

/// The kernel's clock source, such as `tsc`.
pub fn source() -> Option<String> {
    Some(
        crate::procfs::text("/sys/devices/system/clocksource/clocksource0/current_clocksource")?
            .trim()
            .into(),
    )
}

/// Whether the CPU's counter runs at a steady rate and agrees between CPUs. The kernel uses it as its clock source only
/// if so.
pub fn counter_is_trusted() -> bool {
    matches!(source().as_deref(), Some("tsc" | "arch_sys_counter"))
}

/// Converts ticks to nanoseconds by linear interpolation between two calibration points. It covers at most 2^32 ticks,
/// so that it needs only the 32-bit multiplication that vector instructions have.
#[derive(Clone, Copy, Default)]
pub struct Interpolation {
    from: u64,
    length: u64,
    nanos: u64,
    /// The fraction of a nanosecond to add to `nanos`, times 2^32.
    fraction: u64,
    /// Nanoseconds a tick, times 2^32.
    slope: u64,
}

/// Calibration points: moments that were read on both clocks, in order of time.
type Points = Vec<(Ticks, Nanos)>;

/// The recording's clock. Each thread has a clone. Clones share their calibration points, so they all convert a tick to
/// the same time.
#[derive(Clone)]
pub struct Clock {
    uses_counter: bool,
    origin_ns: u64,
    /// The same moment on the clock of perf events and BPF, which ignores time namespaces.
    kernel_origin_ns: u64,
    points: Arc<Mutex<Points>>,
    /// The interpolation that was used last.
    line: Interpolation,
    /// The one used before that. Keeping both helps with a long call, whose start and end need different ones.
    other_line: Interpolation,
}

impl Clock {
    /// Starts the recording's time.
    pub fn start(uses_counter: bool) -> Self {
        let (points, line, other_line) = Default::default();
        let (offset_ns, origin_ns) = (namespace_offset_ns().unwrap_or(0), monotonic_ns());
        let kernel_origin_ns = origin_ns.saturating_add_signed(-offset_ns);
        let clock = Self { uses_counter, origin_ns, kernel_origin_ns, points, line, other_line };
        clock.calibrate(&mut clock.points());
        clock
    }

    fn points(&self) -> std::sync::MutexGuard<'_, Points> {
        self.points.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn uses_counter(&self) -> bool {
        self.uses_counter
    }

    pub fn now(&self) -> Nanos {
        self.of_monotonic(monotonic_ns())
    }

    pub fn of_monotonic(&self, monotonic_ns: u64) -> Nanos {
        Nanos(monotonic_ns.saturating_sub(self.origin_ns))
    }

    pub fn of_kernel(&self, kernel_ns: u64) -> Nanos {
        Nanos(kernel_ns.saturating_sub(self.kernel_origin_ns))
    }

    pub fn to_kernel(&self, at: Nanos) -> u64 {
        self.kernel_origin_ns + at.0
    }

    /// What the agent would read now.
    pub fn ticks(&self) -> Ticks {
        if self.uses_counter { Ticks::counter() } else { Ticks(monotonic_ns()) }
    }

    /// How many of the agent's ticks make a duration.
    pub fn ticks_in(&self, duration: Duration) -> u64 {
        /// Long enough to know the rate to a few parts in ten thousand.
        const BASELINE_NS: u64 = 100_000;
        let mut points = self.points();
        let (first, start) = points[0];
        while self.now().since(start) < BASELINE_NS {}
        self.calibrate(&mut points);
        let (last, end) = points[points.len() - 1];
        (duration.as_nanos() as f64 * (last.0 - first.0) as f64 / end.since(start).max(1) as f64) as u64
    }

    pub fn anchor(&self) -> Anchor {
        let (at, utc) = (self.now(), std::time::UNIX_EPOCH.elapsed());
        let utc_ns = utc.map_or(0, |utc| utc.as_nanos() as u64);
        Anchor { at, monotonic_ns: self.to_kernel(at), utc_ns }
    }

    /// Interpolates, and never extrapolates, so order is kept. A time in the future counts as now.
    #[inline(always)]
    pub fn of_ticks(&mut self, ticks: Ticks) -> Nanos {
        self.line.of_ticks(ticks).unwrap_or_else(|| self.find_line(ticks))
    }

    /// The last interpolation, for a hot loop to keep in registers. A ring's stamps hold only the low bits of the
    /// counter, so this is `None` once it is too old for those to be unambiguous.
    pub fn line(&self, now: Ticks) -> Option<Interpolation> {
        let from = Ticks(self.line.from);
        (Stamp::from(from).near(now) == from).then_some(self.line)
    }

    #[cold]
    fn find_line(&mut self, ticks: Ticks) -> Nanos {
        std::mem::swap(&mut self.line, &mut self.other_line);
        if let Some(nanos) = self.line.of_ticks(ticks) {
            return nanos;
        }
        let mut points = self.points();
        if points.last().is_none_or(|&(last, _)| ticks >= last) {
            self.calibrate(&mut points);
        }
        let after = points.partition_point(|&(point, _)| point <= ticks);
        let (Some(&(from, nanos)), Some(&(to, end))) = (points.get(after.wrapping_sub(1)), points.get(after))
        else {
            return Nanos(points[after.saturating_sub(1)].1.0 / GRAIN_NS * GRAIN_NS);
        };
        drop(points);
        let length = to.0 - from.0;
        let slope = ((u128::from(end.since(nanos)) << 32) / u128::from(length)) as u64;
        let reach = 1 << 32;
        let skipped = (ticks.0 - from.0) / reach * reach;
        let lead = u128::from(skipped) * u128::from(slope);
        let (nanos, fraction) = (nanos.0 + (lead >> 32) as u64, u64::from(lead as u32));
        self.line = Interpolation {
            from: from.0 + skipped,
            length: reach.min(length - skipped),
            nanos,
            fraction,
            slope,
        };
        self.line.at(ticks.0 - self.line.from)
    }

    fn calibrate(&self, points: &mut Points) {
        // Read both clocks a few times, and keep the reading that took the least time.
        let tries = (0..3).map(|_| (self.ticks().0, self.now(), self.ticks().0));
        let Some((before, nanos, after)) = tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before))
        else {
            return;
        };
        let point = (Ticks(before.midpoint(after)), nanos);
        if points.last().is_none_or(|last| last.0 < point.0 && last.1 <= point.1) {
            points.push(point);
        }
        if points.len() == MAX_POINTS {
            let mut indices = 0..;
            points.retain(|_| indices.next().is_some_and(|index| index % 2 == 0 || index >= MAX_POINTS / 2));
        }
    }
}

impl Interpolation {
    /// `None` when the moment is outside the stretch that this covers.
    #[inline(always)]
    pub fn of_ticks(&self, ticks: Ticks) -> Option<Nanos> {
        let along = ticks.0.wrapping_sub(self.from);
        (along < self.length).then(|| self.at(along))
    }

    /// Converts several stamps at once. `None` when any of them is outside the stretch that this covers.
    #[inline(always)]
    pub fn of_stamps<const N: usize>(&self, stamp: impl Fn(usize) -> Stamp) -> Option<[Nanos; N]> {
        let (mut times, mut signs) = ([Nanos(0); N], 0);
        for (index, time) in times.iter_mut().enumerate() {
            let along = stamp(index).since(Ticks(self.from).into());
            (*time, signs) = (self.at(along), signs | self.length.wrapping_sub(along + 1));
        }
        (signs >> 63 == 0).then_some(times)
    }

    #[inline(always)]
    fn at(&self, along: u64) -> Nanos {
        let times = |factor: u64| u64::from(along as u32) * u64::from(factor as u32);
        let since = times(self.slope >> 32).wrapping_add((self.fraction + times(self.slope)) >> 32);
        Nanos(self.nanos.wrapping_add(since) / GRAIN_NS * GRAIN_NS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_land_between_the_readings_around_them_and_keep_their_order() {
        for uses_counter in [false, counter_is_trusted()] {
            let mut clock = Clock::start(uses_counter);
            let (mut previous, mut other_thread) = (Nanos(0), clock.clone());
            for _ in 0..3 * MAX_POINTS {
                let (before, ticks, after) = (clock.now(), clock.ticks(), clock.now());
                let nanos = clock.of_ticks(ticks);
                assert!(before.0 <= nanos.0 + 50_000 && nanos.0 <= after.0 + 50_000 && previous <= nanos);
                let all = clock.line(ticks).and_then(|line| line.of_stamps(|_| ticks.into()));
                assert!(all.is_none_or(|all| all == [nanos; 2]));
                assert_eq!(nanos.0 % 4, 0);
                assert_eq!(other_thread.of_ticks(ticks), nanos);
                previous = nanos;
            }
            assert!(clock.points().len() < MAX_POINTS);
            assert!(clock.of_ticks(Ticks(u64::MAX)) <= clock.now());
            assert_eq!(clock.of_ticks(Ticks(0)).0, clock.points()[0].1.0 & !3);
        }
    }
}
