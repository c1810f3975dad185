//! Decides how long to sleep between rounds.
//!
//! A round has a fixed cost, of some hundreds of microseconds when the caches have gone cold, so there should be few.
//! The sleep doubles after each quiet round. Any input can end a long sleep early. The kernel does so when a buffer is
//! partly full, and an agent by ringing its doorbell, which is a futex in its arena.

const MS: u64 = 1_000_000;
/// The longest sleep that is safe without doorbells. While programs are starting, it also bounds how long a mapped file
/// goes unopened.
const SHORT_NS: u64 = 8 * MS;
const BUSY_NS: u64 = 2 * MS;
const SHORTEST_NS: u64 = MS / 4;
const LONG_NS: u64 = 100 * MS;
/// With this many words waiting in a ring the sleep gets shorter. With `URGENT_WORDS` there is none.
const BUSY_WORDS: usize = 1 << 15;
const URGENT_WORDS: usize = 1 << 17;

pub struct SleepPolicy {
    ring_bytes: u64,
    sleep_ns: u64,
}

impl SleepPolicy {
    /// `ring_bytes` is the most that one ring may hold.
    pub fn new(ring_bytes: usize) -> Self {
        Self { ring_bytes: ring_bytes as u64, sleep_ns: BUSY_NS }
    }

    /// A thread can fill its ring at up to a byte a nanosecond, and we sleep for a fraction of that time.
    fn short_ns(&self) -> u64 {
        (self.ring_bytes / 4).clamp(SHORTEST_NS, SHORT_NS)
    }

    /// Takes what a round found: the largest backlog of any ring, in words, and whether more work is likely soon.
    pub fn after_round(&mut self, backlog: usize, expects_more: bool) {
        let short = self.short_ns();
        // A doorbell rings at a fixed backlog, which a small ring never reaches.
        let longest = if expects_more || short < SHORT_NS { short } else { LONG_NS };
        let wanted = if backlog >= URGENT_WORDS.min(self.ring_bytes as usize / 32) {
            0
        } else if backlog >= BUSY_WORDS {
            (self.sleep_ns / 2).max(BUSY_NS)
        } else if backlog >= BUSY_WORDS / 2 {
            self.sleep_ns.max(BUSY_NS)
        } else {
            (self.sleep_ns * 2).max(BUSY_NS)
        };
        self.sleep_ns = wanted.min(longest);
    }

    /// How long to sleep. Before a long sleep it calls `arm_doorbells`, which returns whether every agent can wake the
    /// recorder.
    pub fn sleep_ns(&self, arm_doorbells: impl FnOnce() -> bool) -> u64 {
        if self.sleep_ns > self.short_ns() && !arm_doorbells() { self.short_ns() } else { self.sleep_ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sleeps_ms(ring_bytes: usize, has_doorbells: bool, rounds: &[(usize, bool)]) -> Vec<f64> {
        let mut sleep_policy = SleepPolicy::new(ring_bytes);
        let sleep = |&(backlog, expects_more)| {
            sleep_policy.after_round(backlog, expects_more);
            sleep_policy.sleep_ns(|| has_doorbells) as f64 / MS as f64
        };
        rounds.iter().map(sleep).collect()
    }

    #[test]
    fn sleeps_grow_while_it_is_quiet_and_only_as_far_as_is_safe() {
        let quiet = [(10, false); 7];
        assert_eq!(sleeps_ms(64 << 20, true, &quiet), [4.0, 8.0, 16.0, 32.0, 64.0, 100.0, 100.0]);
        assert_eq!(sleeps_ms(64 << 20, false, &quiet), [4.0, 8.0, 8.0, 8.0, 8.0, 8.0, 8.0]);
        assert_eq!(sleeps_ms(64 << 10, true, &quiet), [0.25; 7]);
        let then = [(10, true), (40_000, false), (20_000, false), (200_000, false), (10, false)];
        assert_eq!(sleeps_ms(64 << 20, true, &[&quiet[..], &then].concat())[7..], [8.0, 4.0, 4.0, 0.0, 2.0]);
    }
}
