//! What the commands that read traces have in common.

use crate::{Failure, units};
use std::path::Path;
use std::time::Duration;
use trace_analysis::Input;
use trace_format::{Nanos, Trace, Window};

pub fn open(path: &Path) -> Result<Input, Failure> {
    let name = path.display().to_string();
    match Trace::open(path) {
        Ok(trace) => Ok(Input { name, trace }),
        Err(error) => {
            let meant = format!("{name}.trace");
            let hint =
                if Path::new(&meant).is_file() { format!("; did you mean {meant}?") } else { String::new() };
            Err(Failure::usage(format!("cannot read {name}: {error}{hint}")))
        }
    }
}

#[derive(clap::Args)]
pub struct Span {
    /// Leave out events that end before this time: seconds from the start, or a number with a unit
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    from: Option<Duration>,
    /// Leave out events that start after this time
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    to: Option<Duration>,
}

impl Span {
    pub fn window(&self) -> Result<Window, Failure> {
        let moment = |time: Duration| Nanos(time.as_nanos() as u64).min(Nanos::MAX);
        let window =
            Window { from: self.from.map_or(Nanos(0), moment), to: self.to.map_or(Nanos::MAX, moment) };
        if window.from > window.to {
            return Err(Failure::usage("--from is later than --to; swap them, or check their units".into()));
        }
        Ok(window)
    }
}
