//! `trace doctor`.

use crate::failure::{Failure, finish_writing};
use crate::record;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, Write};
use std::time::{Duration, Instant};
use trace_analysis::text;
use trace_collector::{Check, Health, Observer, Options, Recorder, apis_of_kind, check_up};
use trace_vocabulary::{ApiKind, Source};

/// How many times the trial program sleeps.
const SLEEPS: u64 = 3;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Also check whether this program can be traced. It is not run
    program: Option<OsString>,
    /// The output format. `json` is an array of objects with check, status, finding and fix
    #[arg(short, long, default_value = "table")]
    format: Format,
    /// Act as the program that the trial recording runs
    #[arg(long, hide = true)]
    trial: bool,
}

struct Silent;

impl Observer for Silent {
    fn progress(&mut self, _: Duration, _: u64, _: u64) {}
    fn finishing(&mut self, _: u64, _: u64) {}
    fn notice(&mut self, _: &str) {}
    fn detail(&mut self, _: u8, _: fmt::Arguments) {}
}

fn run_trial_program() {
    for _ in 0..SLEEPS {
        std::thread::sleep(Duration::from_millis(1));
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(10) {}
    }
}

/// Makes a short recording of `trace` itself, and discards it, to check that recording works.
fn trial(options: Options) -> Check {
    let broken = |finding: String| {
        Check::new("recording", Health::Broken, finding, "see the lines above, and `trace record -vv true`")
    };
    let started = std::fs::File::create("/dev/null").map_err(|error| error.to_string());
    let outcome = match started
        .and_then(|file| Recorder::start(options, file, &mut Silent).map_err(|error| error.to_string()))
    {
        Ok(recorder) => recorder.run(&mut Silent),
        Err(error) => return broken(error),
    };
    let counts = &outcome.traces[0].events;
    let events = record::event_counts(counts);
    let blocking = apis_of_kind(ApiKind::Blocking).iter().filter_map(|api| counts.get(&Source::Api(api)));
    if outcome.status == Some(0) && blocking.sum::<u64>() >= SLEEPS {
        Check::good("recording", format!("a trial recording gave {events}"))
    } else {
        broken(format!("a trial recording missed the program's blocking calls; its events were: {events}"))
    }
}

fn write(checks: &[Check], format: Format, out: &mut dyn Write) -> io::Result<()> {
    let status = |check: &Check| match check.health {
        Health::Good => "ok",
        Health::Absent => "absent",
        Health::Limited => "limited",
        Health::Broken => "broken",
    };
    if format == Format::Json {
        let objects = checks.iter().map(|check| {
            let fix = Some(&check.fix).filter(|fix| !fix.is_empty());
            serde_json::json!({"check": check.name, "status": status(check), "finding": check.finding, "fix": fix})
        });
        return writeln!(out, "{:#}", objects.collect::<serde_json::Value>());
    }
    for check in checks {
        writeln!(out, "{:<8} {:<14} {}", status(check), check.name, text::inert(&check.finding))?;
        if !check.fix.is_empty() {
            writeln!(out, "{:<23} fix: {}", "", text::inert(&check.fix))?;
        }
    }
    Ok(())
}

pub fn run(Arguments { program, format, trial: is_trial }: Arguments) -> Result<u8, Failure> {
    if is_trial {
        run_trial_program();
        return Ok(0);
    }
    let own = std::env::current_exe()
        .map_err(|error| Failure::usage(format!("cannot find trace's own file: {error}; mount /proc")))?;
    let options =
        record::default_options([own.into(), "doctor".into(), "--trial".into()]).map_err(Failure::usage)?;
    let mut checks = check_up(&options, program.as_deref());
    checks.push(trial(options));
    finish_writing(write(&checks, format, &mut io::stdout().lock()), "the results")?;
    Ok(checks.iter().any(|check| check.health == Health::Broken).into())
}
