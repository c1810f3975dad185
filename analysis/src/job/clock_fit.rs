//! Finds the straight line that corrects one machine's clock, from bounds on that correction at many moments.

/// NTP slews a clock by at most this much, so two can differ by twice that.
const MAX_DRIFT: f64 = 1e-3;
const STEPS: usize = 60;

/// What to add to a clock.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub offset: f64,
    pub drift: f64,
}

impl Line {
    #[inline]
    pub fn at(self, time: f64) -> f64 {
        self.offset + self.drift * time
    }
}

/// Each bound is a time and a correction. Only their convex hulls matter, so the rest are dropped as they pile up.
#[derive(Default)]
pub struct Bounds {
    at_least: Vec<(f64, f64)>,
    /// With its sign turned round.
    at_most: Vec<(f64, f64)>,
}

fn keep_upper_hull(points: &mut Vec<(f64, f64)>) {
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut hull = Vec::<(f64, f64)>::new();
    for &(x, y) in points.iter() {
        while let [.., a, b] = hull[..]
            && (b.0 - a.0) * (y - a.1) >= (b.1 - a.1) * (x - a.0)
        {
            hull.pop();
        }
        hull.push((x, y));
    }
    *points = hull;
}

fn add(points: &mut Vec<(f64, f64)>, point: (f64, f64)) {
    points.push(point);
    if points.len().is_multiple_of(1 << 16) {
        keep_upper_hull(points);
    }
}

/// A correction, and how far it may be wrong.
pub struct Fit {
    pub line: Line,
    pub error: f64,
    /// No straight line keeps every bound, and `error` is by how much this one misses.
    pub is_contradicted: bool,
}

impl Bounds {
    pub fn at_least(&mut self, time: f64, correction: f64) {
        add(&mut self.at_least, (time, correction));
    }

    pub fn at_most(&mut self, time: f64, correction: f64) {
        add(&mut self.at_most, (time, -correction));
    }

    /// The least and the greatest offset that go with a drift.
    fn offsets(&self, drift: f64) -> (f64, f64) {
        let highest = |points: &[(f64, f64)], slope: f64| {
            points.iter().map(|(time, value)| value - slope * time).fold(f64::NEG_INFINITY, f64::max)
        };
        (highest(&self.at_least, drift), -highest(&self.at_most, -drift))
    }

    fn room(&self, drift: f64) -> f64 {
        let (least, greatest) = self.offsets(drift);
        greatest - least
    }

    /// The drift nearest to `towards` that still leaves room. `from` does.
    fn furthest(&self, mut from: f64, mut towards: f64) -> f64 {
        for _ in 0..STEPS {
            let middle = (from + towards) / 2.0;
            *(if self.room(middle) >= 0.0 { &mut from } else { &mut towards }) = middle;
        }
        from
    }

    /// `None` unless there are bounds on both sides. The error holds between the first bound and the last.
    pub fn fit(mut self) -> Option<Fit> {
        [&mut self.at_least, &mut self.at_most].into_iter().for_each(keep_upper_hull);
        let first = self.at_least.first()?.0.min(self.at_most.first()?.0);
        let last = self.at_least.last()?.0.max(self.at_most.last()?.0);
        // The room is concave in the drift.
        let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
        for _ in 0..STEPS {
            let (left, right) = ((2.0 * low + high) / 3.0, (low + 2.0 * high) / 3.0);
            (low, high) = if self.room(left) < self.room(right) { (left, high) } else { (low, right) };
        }
        // A drift is claimed only if it is needed, and an offset likewise.
        let drift = if self.room(0.0) >= 0.0 { 0.0 } else { low };
        let (least, greatest) = self.offsets(drift);
        let offset =
            if drift == 0.0 && (least..=greatest).contains(&0.0) { 0.0 } else { (least + greatest) / 2.0 };
        let line = Line { offset, drift };
        if greatest < least {
            return Some(Fit { line, error: (least - greatest) / 2.0, is_contradicted: true });
        }
        let (slowest, quickest) = (self.furthest(drift, -MAX_DRIFT), self.furthest(drift, MAX_DRIFT));
        let drifts = (0..=STEPS).map(|step| slowest + (quickest - slowest) * step as f64 / STEPS as f64);
        let others = drifts
            .flat_map(|drift| <[f64; 2]>::from(self.offsets(drift)).map(|offset| Line { offset, drift }));
        let distances =
            others.flat_map(|other| [first, last].map(|time| (other.at(time) - line.at(time)).abs()));
        Some(Fit { line, error: distances.fold(0.0, f64::max), is_contradicted: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_and_a_drift_are_found_to_within_the_stated_error() {
        let mut seed = 7_u64;
        let mut delay = || {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            2000.0 + (seed >> 44) as f64
        };
        for truth in
            [Line::default(), Line { offset: 50e6, drift: 0.0 }, Line { offset: -50e6, drift: 80e-6 }]
        {
            let mut bounds = Bounds::default();
            for time in (0..70_000).map(|step| f64::from(step) * 1e6) {
                bounds.at_least(time, truth.at(time) - delay());
                bounds.at_most(time, truth.at(time) + delay());
            }
            let fit = bounds.fit().unwrap();
            let worst = [0.0, 70e9].map(|time| (fit.line.at(time) - truth.at(time)).abs());
            assert!(
                !fit.is_contradicted && fit.error < 5000.0 && worst.iter().all(|&off| off <= fit.error),
                "{worst:?}"
            );
        }
    }

    #[test]
    fn a_clock_that_was_stepped_contradicts_any_line() {
        let mut bounds = Bounds::default();
        for (time, correction) in [(0.0, 0.0), (1e9, 9e6), (2e9, 0.0)] {
            bounds.at_least(time, correction - 1000.0);
            bounds.at_most(time, correction + 1000.0);
        }
        assert!(bounds.fit().is_some_and(|fit| fit.is_contradicted && fit.error > 4e6));
    }
}
