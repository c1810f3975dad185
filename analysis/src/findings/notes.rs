//! What a trace cannot show, and how to record that.

use super::path::CriticalPath;
use super::survey::Survey;
use super::words::{counted, share, time};
use crate::activity::Activity;
use crate::gpu::work::GRAPH_ADVICE;
use crate::input::Input;
use crate::python_frames::has_python_frames;
use crate::recorded;
use trace_format::{Kind, Shed};
use trace_vocabulary::{ApiKind, FactKey, Role, WarningCode};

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

pub fn of_path(survey: &Survey, path: &CriticalPath) -> Vec<String> {
    let (length, mut notes) = (survey.length(), Vec::new());
    let starved = path.account.time_where(|group| survey.is_someone_elses_doing(group.activity));
    if Survey::matters(starved, 5, length) {
        let part = share(starved, length);
        notes.push(format!(
            "processes outside this trace were using the CPUs, and waiting for one took {part} of the run"
        ));
    }
    let is_guess = |group: &super::account::Group| {
        group.wait.is_some_and(|wait| wait != Activity::WaitingForGil) && !group.threads.is_empty()
    };
    let has_wakeups = survey.catalog.fact(FactKey::Wakeups.name()).is_some();
    if !has_wakeups
        && !survey.guessed_wakers().is_empty()
        && Survey::matters(path.account.time_where(is_guess), 5, length)
    {
        notes.push("which thread waited for which was inferred from their timing; record as root to have it from the kernel".into());
    }
    notes
}

/// What the rules could look for in a trace that has events.
pub fn checked(survey: &Survey) -> Vec<&'static str> {
    let (catalog, has_gpu) = (survey.catalog, !survey.devices.is_empty());
    let [has_switches, has_frames, has_counters] =
        [Kind::SWITCH, Kind::FRAME, Kind::COUNTER].map(|kind| recorded::has_track(catalog, kind));
    let has_role = |role| catalog.tracks().any(|(_, track)| recorded::has_calls_for(catalog, track, role));
    let all = [
        (true, if survey.totals.ranges.is_empty() { "long bursts" } else { "slow instances of ranges" }),
        (has_frames, "slow frames"),
        (has_switches, "waits for other threads"),
        (recorded::api_of_kind(catalog, ApiKind::Blocking), "locks, stalled event loops, hangs"),
        (has_python_frames(catalog) && recorded::api_of_kind(catalog, ApiKind::InterpreterLock), "the GIL"),
        (has_switches, "too many threads"),
        (has_counters, "throttling"),
        (has_role(Role::Fork), "unbalanced regions"),
        (has_gpu, "an idle GPU, costly copies, tiny or dominant kernels"),
        (has_gpu, "compilation"),
    ];
    all.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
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
        let fix = "record with `-t python-gil`";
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
