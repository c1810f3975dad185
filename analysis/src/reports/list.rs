//! The list of reports.

use super::report::{KnownApi, Report};
use super::{
    call_trees, collectives, cores, counters, cpu, critical_path, durations, frames, gil, gpu_trace,
    kernel_execution, memory_sizes, occupancy, operators, processes, projection, python, range_percentiles,
    ranks, regions, summary, threads, wakeups,
};
use crate::input::Input;
use crate::text;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use trace_vocabulary::Api;

/// Gives some reports. Those on an API's calls or ranges depend on which APIs there are.
type MakeReports = fn(&[KnownApi]) -> Vec<Report>;

/// In the order in which they are printed.
const REPORTS: &[MakeReports] = &[
    summary::reports,
    critical_path::reports,
    python::reports,
    ranks::reports,
    collectives::reports,
    regions::reports,
    operators::reports,
    gil::reports,
    range_percentiles::reports,
    durations::range_reports,
    durations::call_reports,
    frames::reports,
    durations::debug_group_reports,
    durations::gpu_reports,
    memory_sizes::reports,
    kernel_execution::reports,
    projection::reports,
    gpu_trace::reports,
    occupancy::reports,
    cpu::reports,
    call_trees::reports,
    processes::reports,
    threads::reports,
    cores::reports,
    wakeups::reports,
    counters::reports,
];

/// The APIs that this version can trace, and then any others in the traces. A trace's own description comes first.
fn known_apis(inputs: &[Input]) -> Vec<KnownApi> {
    let mut found = BTreeMap::new();
    for catalog in inputs.iter().map(|input| input.trace.catalog()) {
        for api in catalog.apis().values() {
            found
                .entry(&*api.name)
                .or_insert_with(|| KnownApi { description: api.clone(), track_kinds: FxHashSet::default() });
        }
        for (_, track) in catalog.tracks() {
            if let Some(api) = found.get_mut(&catalog[track.source]) {
                api.track_kinds.insert(track.kind);
            }
        }
    }
    let mut apis = Vec::new();
    for api in Api::ALL {
        let unused = || KnownApi { description: api.description().into(), track_kinds: FxHashSet::default() };
        apis.push(found.remove(api.name()).unwrap_or_else(unused));
    }
    apis.extend(found.into_values());
    apis
}

/// Puts each API's copies of the GPU reports after the last of the originals.
fn add_copies_by_api(reports: &mut Vec<Report>, apis: &[KnownApi]) {
    let mut copies = Vec::new();
    for api in apis.iter().map(|api| &api.description).filter(|api| api.own_gpu_reports) {
        copies.extend(reports.iter().filter(|report| report.has_copies_by_api).map(|report| Report {
            name: format!("{}_{}", api.name, report.name),
            title: format!("{}, for {} only", report.title, api.title),
            gpu_api: Some(api.name.clone()),
            // A copy of a report on another API's ranges would take a pass of its own, usually to say the same again.
            is_default: report.api.is_none(),
            headline: None,
            ..report.clone()
        }));
    }
    let after = reports.iter().rposition(|report| report.has_copies_by_api).map_or(0, |last| last + 1);
    reports.splice(after..after, copies);
}

/// A name may come from a trace, and goes into JSON keys and file names. So it is cut down to letters, digits and
/// underscores, and gets a number if another report has it.
fn make_names_safe(reports: &mut [Report]) {
    const MAX_LETTERS: usize = 100;
    let mut by_priority: Vec<_> = reports.iter_mut().collect();
    by_priority.sort_by_key(|report| {
        report.api.iter().chain(&report.gpu_api).any(|api| Api::from_name(api).is_none())
    });
    let mut taken = FxHashSet::default();
    for report in by_priority {
        let letters = report.name.chars().take(MAX_LETTERS);
        let plain: String =
            letters.map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
        report.name.clone_from(&plain);
        let mut number = 1;
        while !taken.insert(report.name.clone()) {
            number += 1;
            report.name = format!("{plain}_{number}");
        }
        report.title = text::inert(&report.title).into();
    }
}

/// Every report that can be made of these traces.
pub(super) fn all_reports(inputs: &[Input]) -> Vec<Report> {
    let apis = known_apis(inputs);
    let mut reports: Vec<_> = REPORTS.iter().flat_map(|make| make(&apis)).collect();
    add_copies_by_api(&mut reports, &apis);
    make_names_safe(&mut reports);
    reports
}

/// The name and the title of each. With no traces, these are the reports on the APIs that this version can trace.
pub fn report_names(inputs: &[Input]) -> Vec<(String, String)> {
    all_reports(inputs).into_iter().map(|report| (report.name, report.title)).collect()
}
