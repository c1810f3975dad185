//! The flags that choose which windows of a run are kept.

use crate::units;
use std::path::Path;
use std::time::Duration;
use trace_collector::{Api, Apis, CapturePlan, RangeEnd, RangeName, SnapshotRule, Trigger, join_words};
use trace_vocabulary::ApiKind;

const MAX_SESSION_NAME_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum CaptureRange {
    None,
    #[value(name = "cudaProfilerApi")]
    CudaProfilerApi,
    Nvtx,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recording part of a run")]
pub struct CaptureFlags {
    /// Wait this long before recording: seconds, or a number with a unit
    #[arg(short = 'y', long, value_name = "TIME", value_parser = units::duration)]
    delay: Option<Duration>,

    /// Record only from cudaProfilerStart to cudaProfilerStop, or only during the range that -p names
    #[arg(short, long, value_name = "TRIGGER", ignore_case = true)]
    capture_range: Option<CaptureRange>,

    /// The NVTX range or ITT task to record: NAME in the default domain, DOMAIN:NAME or NAME@DOMAIN, or NAME@* in any
    #[arg(short = 'p', long, value_name = "RANGE", value_parser = |text: &str| range_name(text, Some("")))]
    nvtx_capture: Option<RangeName>,

    /// What to do when the capture range ends: stop recording and apply --kill (stop-shutdown), stop recording (stop),
    /// keep recording (none), or write a trace for each range (repeat, repeat:N or repeat-shutdown:N)
    #[arg(long, value_name = "ACTION", default_value = "stop-shutdown", value_parser = range_end)]
    capture_range_end: RangeEnd,

    /// Record nothing until `trace start`
    #[arg(short = 'Y', long)]
    start_later: bool,

    /// Name the recording, for `trace start`, `trace stop` and `trace snapshot` [default: its pid]
    #[arg(long, value_name = "NAME", value_parser = session_name)]
    session_new: Option<String>,

    /// Run as a flight recorder, which keeps only this much of the most recent time, such as 30s
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    keep_last: Option<Duration>,

    /// With --keep-last, take a snapshot when a range or a frame runs too long, as in 'step>2s' or 'frame>50ms'; may
    /// be repeated
    #[arg(long, value_name = "RANGE>TIME", value_parser = snapshot_rule, requires = "keep_last")]
    snapshot_on: Vec<SnapshotRule>,
}

/// `otherwise` is the domain for a name that has no `@DOMAIN`.
fn range_name(text: &str, otherwise: Option<&str>) -> Result<RangeName, String> {
    let (name, domain) = match text.rsplit_once('@') {
        None => (text, otherwise),
        Some((name, "*")) => (name, None),
        Some((name, "default")) => (name, Some("")),
        Some((name, domain)) => (name, Some(domain)),
    };
    let range = RangeName { name: name.into(), domain: domain.map(String::from) };
    Some(range).filter(|_| !name.is_empty()).ok_or("give the range's name".into())
}

fn snapshot_rule(text: &str) -> Result<SnapshotRule, String> {
    let form = "write it as 'RANGE>TIME', in quotes, so that the shell does not treat > as a redirection";
    let (range, limit) = text.rsplit_once('>').ok_or(form)?;
    Ok(SnapshotRule { range: range_name(range.trim(), None)?, limit: units::duration(limit)? })
}

fn range_end(text: &str) -> Result<RangeEnd, String> {
    let (text, stop) =
        (text.to_lowercase(), |windows, shut_down| Some(RangeEnd::Stop { windows, shut_down }));
    let count = |text: &str| text.parse().ok().filter(|&count| count > 0);
    // Nsight Systems has a third field that says when to write the files. It is ignored, since trace writes each as
    // soon as it can.
    let parsed = match text.split(':').collect::<Vec<_>>()[..] {
        ["none"] => Some(RangeEnd::Ignore),
        ["stop"] => stop(1, false),
        ["stop-shutdown"] => stop(1, true),
        ["repeat"] | ["repeat", "defer" | "sync" | "async"] => stop(u32::MAX, false),
        [kind @ ("repeat" | "repeat-shutdown"), number]
        | [kind @ ("repeat" | "repeat-shutdown"), number, "defer" | "sync" | "async"] => {
            count(number).and_then(|windows| stop(windows, kind != "repeat"))
        }
        _ => None,
    };
    parsed.ok_or("give stop-shutdown, stop, none, repeat, repeat:N or repeat-shutdown:N".into())
}

fn session_name(text: &str) -> Result<String, String> {
    let is_fit = (1..=MAX_SESSION_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control);
    is_fit
        .then(|| text.into())
        .ok_or(format!("give a name of 1 to {MAX_SESSION_NAME_BYTES} bytes, with no control characters"))
}

impl CaptureFlags {
    fn trigger(&self, traced: Apis) -> Result<Option<Trigger>, String> {
        // The trigger, and the APIs that could fire it.
        let (trigger, apis) = match (self.capture_range, self.nvtx_capture.clone()) {
            (Some(CaptureRange::Nvtx), None) => {
                return Err("-c nvtx needs a range; name it with -p NAME".into());
            }
            (Some(CaptureRange::Nvtx) | None, Some(range)) => {
                (Trigger::Range(range), Api::ALL.into_iter().filter(|api| api.kind().names_work()).collect())
            }
            (Some(CaptureRange::CudaProfilerApi), _) => (Trigger::CudaProfiler, Apis::from_iter([Api::Cuda])),
            _ => return Ok(None),
        };
        if !apis.iter().any(|api| traced.contains(api)) {
            let names = join_words(apis.iter().map(Api::name), "or");
            return Err(format!(
                "the capture range would never be seen; launch a program, and include {names} in -t"
            ));
        }
        Ok(Some(trigger))
    }

    /// `None` when the whole run is wanted.
    pub fn plan(&self, path: &Path, replace: bool, traced: Apis) -> Result<Option<CapturePlan>, String> {
        let (trigger, delay) = (self.trigger(traced)?, self.delay.unwrap_or_default());
        if self.keep_last.is_some_and(|keep| keep.is_zero()) {
            return Err("--keep-last 0 would keep nothing; give a time, such as 30s".into());
        }
        if self.snapshot_on.len() > CapturePlan::MAX_SNAPSHOT_RULES {
            return Err(format!(
                "--snapshot-on can be given at most {} times",
                CapturePlan::MAX_SNAPSHOT_RULES
            ));
        }
        let can_fire = |api: Api| api.kind().names_work() || api.kind() == ApiKind::Gpu;
        if !self.snapshot_on.is_empty() && !traced.iter().any(can_fire) {
            let why = "--snapshot-on would never fire, since no ranges or frames are recorded";
            return Err(format!(
                "{why}; launch a program and include its API in -t, or use `trace snapshot`"
            ));
        }
        if self.start_later && !delay.is_zero() {
            return Err("--start-later and --delay both say when to begin; leave one out".into());
        }
        let is_session = self.start_later || self.keep_last.is_some();
        let session = self.session_new.clone().or(is_session.then(|| std::process::id().to_string()));
        Ok((trigger.is_some() || session.is_some() || !delay.is_zero()).then(|| CapturePlan {
            path: path.into(),
            replace,
            delay,
            start_later: self.start_later,
            trigger,
            range_end: self.capture_range_end,
            keep_last: self.keep_last,
            snapshot_rules: self.snapshot_on.clone(),
            session,
        }))
    }
}
