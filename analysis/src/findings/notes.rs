//! What a trace cannot show, and how to record that.

use super::evidence::counted;
use super::survey::Survey;
use trace_format::Kind;

pub fn of(survey: &Survey) -> Vec<String> {
    if survey.is_empty() {
        return Vec::new();
    }
    let catalog = survey.catalog;
    // A short or idle program has no samples or blocking calls although they were asked for.
    let was_sampled = survey.has(Kind::SAMPLE, "") || catalog.fact("sampling").is_some();
    let had_osrt =
        survey.has(Kind::CALL, "osrt") || catalog.fact("apis").is_some_and(|apis| apis.contains("osrt"));
    let only_frames = survey.devices.values().any(|gpu| !gpu.has_commands);
    let notes = [
        (
            !was_sampled,
            "there are no CPU samples, so no running function can be named; record with `-s process-tree`",
        ),
        (
            !survey.has(Kind::SWITCH, ""),
            "there are no context switches, so waits for a CPU cannot be seen; record with `--cpuctxsw process-tree`",
        ),
        (
            !had_osrt,
            "there are no blocking calls, so locks and hangs cannot be seen; launch the program with osrt among the APIs of -t",
        ),
        (
            only_frames,
            "OpenGL was timed by whole frames and groups, which hide the GPU's idle time; record with `--gpu-detail commands`",
        ),
        (
            survey.trace.is_truncated(),
            "the trace has no end, so nothing is known of what came last, or of calls that never returned",
        ),
    ];
    let lost = format!(
        "the recording lost {}, so costs may be too low; time in which GPU work may have been lost is not called idle",
        counted(survey.lost, "event")
    );
    notes
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, note)| note.into())
        .chain((survey.lost > 0).then_some(lost))
        .collect()
}
