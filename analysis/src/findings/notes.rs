//! What a trace cannot show, and how to record that.

use super::survey::Survey;
use super::words::{counted, time};
use crate::gpu::work::GRAPH_ADVICE;
use crate::input::Input;
use crate::python_frames::has_python_frames;
use crate::recorded;
use trace_format::{Kind, Shed};
use trace_vocabulary::{ApiKind, WarningCode};

pub fn of(input: &Input, survey: &Survey) -> Vec<String> {
    let mut notes = if survey.is_empty() { Vec::new() } else { unrecorded(input, survey) };
    let name = &input.name;
    if input.is_truncated() {
        let unknown = "of what came last, of calls that never returned, or of a straggler";
        notes.push(format!("{name} has no end, so nothing is known {unknown}"));
    }
    let shed = Shed::ALL.into_iter().filter(|&what| what != Shed::Samples);
    if let Some(from) =
        shed.filter_map(|what| what.time_in(survey.catalog)).min().filter(|&from| from < survey.span.to)
    {
        let effect = format!("a cause after {} may be missed, and costs may be too low", time(from.0));
        notes.push(format!("{name} shed detail for --max-overhead, so {effect}"));
    }
    let lost = match survey.lost {
        0 => input
            .has_warning(|code| code != WarningCode::Truncated && code.is_uncounted_loss())
            .then(|| "an unknown number of events".into()),
        count => Some(counted(count, "event")),
    };
    if let Some(lost) = lost {
        let caution = "time in which GPU work may have been lost does not count as idle";
        notes.push(format!("{name} lost {lost}, so costs may be too low; {caution}"));
    }
    notes
}

fn unrecorded(input: &Input, survey: &Survey) -> Vec<String> {
    let (catalog, is_denied) = (survey.catalog, input.has_warning(|code| code == WarningCode::PerfDenied));
    let by_perf = |flag| if is_denied { "the warning perf-denied says how to allow them" } else { flag };
    let mut notes = Vec::new();
    if !recorded::samples(catalog) {
        let fix = by_perf("record with `-s process-tree`");
        notes.push(format!("there are no CPU samples, so no running function can be named; {fix}"));
    }
    if !recorded::has_track(catalog, Kind::SWITCH) {
        let fix = by_perf("record with `--cpuctxsw process-tree`");
        notes.push(format!("there are no context switches, so waits for a CPU cannot be seen; {fix}"));
    }
    if !recorded::api_of_kind(catalog, ApiKind::Blocking) {
        let fix = recorded::how_to_record_blocking_calls();
        notes.push(format!("there are no blocking calls, so locks and hangs cannot be seen; {fix}"));
    }
    if !recorded::api_of_kind(catalog, ApiKind::InterpreterLock) && has_python_frames(catalog) {
        let fix = "it is recorded only in a program that trace launches";
        notes.push(format!("nothing is known of the GIL, which may be why Python's threads wait; {fix}"));
    }
    if !recorded::api_of_kind(catalog, ApiKind::Gpu) {
        notes.push(
            "no GPU API was traced, so nothing is known of any GPU; record with `-t` and the name of its API"
                .into(),
        );
    }
    if survey.devices.values().any(|gpu| gpu.has_graphs) {
        notes.push(format!(
            "graphs were timed whole, so nothing is known of the kernels in them; {GRAPH_ADVICE}"
        ));
    }
    if let Some(gpu) = survey.devices.values().find(|gpu| !gpu.has_commands) {
        let (api, fix) = (survey.title(gpu.source), "record with `--gpu-detail commands`");
        notes.push(format!(
            "{api} was timed by whole frames and groups, which hide the GPU's idle time; {fix}"
        ));
    }
    notes
}
