//! What a trace cannot show, and how to record that.

use super::survey::Survey;
use super::words::{counted, time};
use crate::{Input, Warning, recorded};
use trace_format::{Kind, Shed};

pub fn of(input: &Input, survey: &Survey) -> Vec<String> {
    let mut notes = if survey.is_empty() { Vec::new() } else { unrecorded(input, survey) };
    let name = &input.name;
    if input.is_warned(|code| code == "truncated") {
        notes.push(format!("{name} has no end, so nothing is known of what came last, of calls that never returned, or of a straggler"));
    }
    let shed = Shed::ALL.into_iter().filter(|&what| what != Shed::Samples);
    if let Some(from) =
        shed.filter_map(|what| what.time_in(survey.catalog)).min().filter(|&from| from < survey.span.to)
    {
        notes.push(format!("{name} shed detail for --max-overhead, so a cause after {} may be missed, and costs may be too low", time(from.0)));
    }
    let lost = match survey.lost {
        0 => input
            .is_warned(|code| code != "truncated" && Warning::is_uncounted_loss(code))
            .then(|| "an unknown number of events".into()),
        count => Some(counted(count, "event")),
    };
    notes.extend(lost.map(|lost| format!("{name} lost {lost}, so costs may be too low; time in which GPU work may have been lost is not called idle")));
    notes
}

fn unrecorded(input: &Input, survey: &Survey) -> Vec<String> {
    let (catalog, is_denied) = (survey.catalog, input.is_warned(|code| code == "perf-denied"));
    let by_perf = |flag| if is_denied { "the warning perf-denied says how to allow them" } else { flag };
    let notes = [
        (
            !recorded::samples(catalog),
            "there are no CPU samples, so no running function can be named",
            by_perf("record with `-s process-tree`"),
        ),
        (
            !survey.has(Kind::SWITCH, ""),
            "there are no context switches, so waits for a CPU cannot be seen",
            by_perf("record with `--cpuctxsw process-tree`"),
        ),
        (
            !recorded::api(catalog, "osrt"),
            "there are no blocking calls, so locks and hangs cannot be seen",
            "launch the program with osrt among the APIs of -t",
        ),
        (
            !recorded::GPU_APIS.iter().any(|api| recorded::api(catalog, api)),
            "no GPU API was traced, so nothing is known of any GPU",
            "launch the program with its API among those of -t",
        ),
        (
            survey.devices.values().any(|gpu| !gpu.has_commands),
            "OpenGL was timed by whole frames and groups, which hide the GPU's idle time",
            "record with `--gpu-detail commands`",
        ),
    ];
    notes.into_iter().filter(|(holds, ..)| *holds).map(|(_, lack, fix)| format!("{lack}; {fix}")).collect()
}
