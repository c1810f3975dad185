//! What glmark2's score loses to a recording at the default settings, on llvmpipe under Xvfb.

use crate::figures::{Bench, Figure};
use crate::support::display::Display;
use crate::support::{Scratch, succeed};
use std::cell::LazyCell;

/// From the lightest frames, where the cost of each call and frame shows most, to heavy ones.
const SCENES: [&str; 4] = ["build", "texture", "shading", "ideas"];

/// The mean of the scenes' frame rates, which is the score before glmark2 rounds it to a whole number.
fn score(output: &str) -> f64 {
    let frame_ms = output.split("FrameTime:").skip(1).map(|rest| rest.split_whitespace().next().unwrap());
    let rates: Vec<_> = frame_ms.map(|time| 1000.0 / time.parse::<f64>().unwrap()).collect();
    assert_eq!(rates.len(), SCENES.len(), "{output}");
    rates.iter().sum::<f64>() / rates.len() as f64
}

pub fn run(bench: &mut Bench) {
    let display = LazyCell::new(Display::start);
    let scenes = SCENES.map(|scene| format!("--benchmark={scene}:duration=1"));
    let command: Vec<_> = ["glmark2"].into_iter().chain(scenes.iter().map(String::as_str)).collect();
    let untraced = |scratch: &Scratch| score(&succeed(scratch.command(command[0]).args(&command[1..])));
    let mut pairs = 0;
    bench.measure(
        "glmark2",
        [Figure::SlowDown("% of the score lost"), Figure::Reference("untraced score")],
        || {
            let scratch = &display.1;
            // The two take turns to go first, so that a trend in the machine's speed favours neither.
            pairs += 1;
            let before = (pairs % 2 == 0).then(|| untraced(scratch));
            let traced = score(&scratch.record(&command).stdout);
            let plain = before.unwrap_or_else(|| untraced(scratch));
            [100.0 * (1.0 - traced / plain), plain]
        },
    );
}
