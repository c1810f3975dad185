//! The reports that add up ranges, calls or GPU work by name.

use super::report::{Data, Headline, KnownApi, Report};
use crate::accumulators::spans::{CallTimes, GpuTimes, LabelTimes, RangeTimes};
use crate::distribution::Distribution;
use crate::gpu::work::{GRAPH_ADVICE, is_memory};
use crate::table::{Cell, SPREAD_COLUMNS, Table, percent, spread};
use crate::text;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trace_format::{ApiDescription, Catalog, Class, Kind, Label, TextId};
use trace_vocabulary::{ApiKind, ArgKey};

/// How one of these reports differs from the others.
struct ReportLayout {
    count_column: &'static str,
    /// What rows are grouped by besides their name, if anything, and then the name.
    last_columns: &'static [&'static str],
    /// The value of that grouping column for a label and a source. `None` leaves such spans out of the report.
    group: fn(&Catalog, &Label, &str) -> Option<Cow<'static, str>>,
}

/// For a report that has no grouping column.
fn only_if(is_included: bool) -> Option<Cow<'static, str>> {
    is_included.then_some("".into())
}

const RANGES: ReportLayout = ReportLayout {
    count_column: "Instances",
    last_columns: &["Style", "Range"],
    // A wait that a driver reports is stored as a range, but the program did not mark it out.
    group: |_, label, _| (label.class != Class::WAIT).then_some(label.class.name().into()),
};
const CALLS: ReportLayout =
    ReportLayout { count_column: "Num Calls", last_columns: &["Name"], group: |_, _, _| only_if(true) };
const DEBUG_GROUPS: ReportLayout = ReportLayout {
    count_column: "Instances",
    last_columns: &["Range"],
    group: |_, label, _| only_if(label.class == Class::GROUP),
};
const KERNELS: ReportLayout = ReportLayout {
    count_column: "Instances",
    last_columns: &["Name"],
    group: |_, label, _| only_if(label.class == Class::KERNEL),
};
const MEMORY: ReportLayout = ReportLayout {
    count_column: "Count",
    last_columns: &["Operation"],
    group: |_, label, _| only_if(is_memory(label.class)),
};
const ALL_WORK: ReportLayout = ReportLayout {
    count_column: "Instances",
    last_columns: &["Category", "Operation"],
    group: |catalog, label, source| {
        let class = label.class;
        // torch.profiler repeats each region on the streams that it launched work on. The GPU did not time those.
        if class == Class::GROUP && catalog.value(&label.args, ArgKey::RangeKind.name()).is_some() {
            return None;
        }
        Some(if is_memory(class) {
            "MEMORY_OPER".into()
        } else {
            format!("{source}_{}", class.name()).to_uppercase().into()
        })
    },
};

/// The name that the description gives, or else the API's name with the usual ending.
fn name_of(api: &ApiDescription, given: &str, ending: &str) -> String {
    if given.is_empty() { format!("{}_{ending}", api.name) } else { given.into() }
}

fn ranges_of(known: &KnownApi, title_ending: &str) -> Option<Report> {
    let api = &known.description;
    // These kinds have reports of their own, which say more.
    let has_better_report = matches!(api.kind, ApiKind::Operators | ApiKind::InterpreterLock);
    if api.kind != ApiKind::Annotations
        && !has_better_report
        && api.ranges_report.is_empty()
        && !known.track_kinds.contains(&Kind::RANGE)
    {
        return None;
    }
    let title = format!("{} {}{title_ending}", api.title, api.ranges_word);
    let report = Report::new(name_of(api, &api.ranges_report, "sum"), title, |data| {
        table(data, RangeTimes::all(data.scan), &RANGES, Cell::Text)
    });
    let report = Report {
        is_default: !has_better_report,
        headline: (api.kind == ApiKind::Annotations).then_some(Headline::Ranges),
        ..report
    };
    Some(report.accumulating::<RangeTimes>().of_api(api).sheddable(Kind::RANGE))
}

/// For each API but those of GPUs, its ranges.
pub fn range_reports(apis: &[KnownApi]) -> Vec<Report> {
    apis.iter()
        .filter(|api| api.description.kind != ApiKind::Gpu)
        .filter_map(|api| ranges_of(api, ""))
        .collect()
}

/// For each API, its calls. Blocking calls come first.
pub fn call_reports(apis: &[KnownApi]) -> Vec<Report> {
    let has_calls = |api: &&KnownApi| {
        matches!(api.description.kind, ApiKind::Gpu | ApiKind::Blocking | ApiKind::Library)
            || api.track_kinds.contains(&Kind::CALL)
    };
    let mut apis: Vec<_> = apis.iter().filter(has_calls).map(|api| &api.description).collect();
    apis.sort_by_key(|api| api.kind != ApiKind::Blocking);
    let report = |api: &ApiDescription| {
        let title =
            format!("{}{} calls", if api.kind == ApiKind::Blocking { "Blocking " } else { "" }, api.title);
        let report = Report::new(name_of(api, &api.calls_report, "api_sum"), title, |data| {
            table(data, CallTimes::all(data.scan), &CALLS, Cell::Text)
        });
        let place = if api.kind == ApiKind::Blocking { Headline::Waits } else { Headline::Calls };
        report.headline(place).accumulating::<CallTimes>().of_api(api).sheddable(Kind::CALL)
    };
    apis.into_iter().map(report).collect()
}

/// For each GPU API, its debug groups in CPU time and in GPU time.
pub fn debug_group_reports(apis: &[KnownApi]) -> Vec<Report> {
    let mut reports = Vec::new();
    for known in apis.iter().filter(|api| api.description.kind == ApiKind::Gpu) {
        let api = &known.description;
        reports.extend(ranges_of(known, ", in CPU time"));
        if !api.gpu_ranges_report.is_empty() || known.track_kinds.contains(&Kind::GPU) {
            let name = name_of(api, &api.gpu_ranges_report, "gpu_range_sum");
            let title = format!("{} {}, in GPU time", api.title, api.ranges_word);
            let report = Report::new(name, title, |data| gpu_table(data, &DEBUG_GROUPS));
            reports.push(report.accumulating::<GpuTimes>().of_api(api));
        }
    }
    reports
}

/// The GPU work of all APIs together.
pub fn gpu_reports(_: &[KnownApi]) -> Vec<Report> {
    let reports = [
        Report::new("gpu_sum", "GPU work", |data| gpu_table(data, &ALL_WORK)).headline(Headline::GpuWork),
        Report::new("gpu_kern_sum", "GPU kernels", kernel_table),
        Report::new("gpu_mem_time_sum", "GPU memory operations, by time", |data| gpu_table(data, &MEMORY)),
    ];
    reports.map(|report| report.accumulating::<GpuTimes>().with_copies_by_api()).into()
}

fn kernel_table(data: Data) -> Table {
    let is_graph = |(catalog, source, times): &(&Catalog, TextId, &LabelTimes)| {
        catalog[times.label].class == Class::GRAPH && data.wants_gpu_work_of(&catalog[*source])
    };
    let graphs = GpuTimes::all(data.scan).filter(is_graph).map(|(.., times)| &times.durations);
    let graphs = Distribution::joined(graphs).statistics();
    let of_graphs = (graphs.count > 0).then(|| {
        let time = text::duration(graphs.total as f64);
        format!("not counted: the kernels inside graphs, which took {time}; {GRAPH_ADVICE}")
    });
    let table = gpu_table(data, &KERNELS);
    Table {
        note: table.note.into_iter().chain(of_graphs).reduce(|first, second| format!("{first}; {second}")),
        ..table
    }
}

fn gpu_table<'a>(data: Data<'a>, layout: &'static ReportLayout) -> Table<'a> {
    table(data, GpuTimes::all(data.scan), layout, Cell::Function)
}

fn table<'a>(
    data: Data<'a>,
    spans: impl Iterator<Item = (&'a Catalog, TextId, &'a LabelTimes)>,
    layout: &'static ReportLayout,
    name_cell: fn(Cow<'a, str>) -> Cell<'a>,
) -> Table<'a> {
    let (mut rows, mut open) = (BTreeMap::<_, Vec<&Distribution>>::new(), BTreeMap::<_, (u64, u64)>::new());
    for (catalog, source, times) in spans {
        let (source, label) = (&catalog[source], &catalog[times.label]);
        if data.api.or(data.gpu_api).is_some_and(|api| api != source) {
            continue;
        }
        let Some(group) = (layout.group)(catalog, label, source) else { continue };
        if times.open > 0 {
            let (count, longest) = open.entry(data.row_name(catalog, label)).or_default();
            (*count, *longest) = (*count + times.open, times.longest_open.max(*longest));
        }
        if times.durations.count() > 0 {
            rows.entry((data.row_name(catalog, label), group)).or_default().push(&times.durations);
        }
    }
    let mut rows: Vec<_> =
        rows.into_iter().map(|(key, parts)| (key, Distribution::joined(parts).statistics())).collect();
    rows.sort_by_key(|(_, statistics)| Reverse(statistics.total));
    let whole = rows.iter().map(|(_, statistics)| statistics.total as f64).sum();
    let note = describe_open(&open);
    let rows = rows.into_iter().map(move |((name, group), statistics)| {
        let mut row = vec![
            percent(statistics.total, whole),
            Cell::Nanos(statistics.total),
            Cell::Count(statistics.count),
        ];
        let [mean, median, min, max, deviation] = spread(&statistics);
        let longer = open
            .get(&name)
            .map(|&(_, longest)| longest)
            .filter(|&longest| data.is_for_people && longest > statistics.max);
        row.extend([mean, median, min, longer.map_or(max, Cell::AtLeast), deviation]);
        if layout.last_columns.len() > 1 {
            row.push(Cell::Text(group));
        }
        row.push(name_cell(name));
        row
    });
    let first_columns = ["Time (%)", "Total Time (ns)", layout.count_column];
    Table { note, ..Table::new(&[&first_columns, &SPREAD_COLUMNS, layout.last_columns], rows) }
}

/// Takes each name's count and its longest.
fn describe_open(open: &BTreeMap<Cow<str>, (u64, u64)>) -> Option<String> {
    const SHOWN: usize = 5;
    let mut longest: Vec<_> = open.iter().map(|(name, &(_, longest))| (Reverse(longest), name)).collect();
    longest.sort_unstable();
    let describe = |(longest, name): &(Reverse<u64>, &Cow<str>)| {
        format!("{} (at least {})", text::clip(name, 40), text::duration(longest.0 as f64))
    };
    let names: Vec<_> = longest.iter().take(SHOWN).map(describe).collect();
    let (count, more) = (
        text::count(open.values().map(|(count, _)| count).sum()),
        if open.len() > SHOWN { ", …" } else { "" },
    );
    (!open.is_empty())
        .then(|| format!("not counted: {count} still open at the end: {}{more}", names.join(", ")))
}
