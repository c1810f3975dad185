//! Reads a perf.data file's records in order of time, and finds out first what must be known to convert them.

use linux_perf_data::{PerfFile, PerfFileReader, PerfFileRecord};
use linux_perf_event_reader::{
    EventRecord, HardwareEventId, PerfEventType, SamplingPolicy, SoftwareCounterType,
};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The size of the header of what `perf record -o -` writes.
const PIPE_HEADER_BYTES: u64 = 16;
/// For an event that says nothing of time, and was not sampled at a set rate.
const ASSUMED_WEIGHT_NS: f64 = 1e6;

pub struct Record<'a> {
    pub event: EventRecord<'a>,
    /// Which of the file's events it belongs to.
    pub event_index: usize,
    pub time: u64,
    pub task: Option<(i32, i32)>,
    pub cpu: Option<u32>,
}

/// Gives the file's header and, if its records stop making sense, why.
pub fn each_record(path: &Path, mut visit: impl FnMut(Record)) -> Result<(PerfFile, Option<String>), String> {
    let (file, mut header_bytes) = (File::open(path).map_err(|error| error.to_string())?, [0; 8]);
    let is_from_pipe = file.read_exact_at(&mut header_bytes, 8).is_ok()
        && u64::from_le_bytes(header_bytes) == PIPE_HEADER_BYTES;
    let parse = if is_from_pipe { PerfFileReader::parse_pipe } else { PerfFileReader::parse_file };
    let PerfFileReader { mut perf_file, mut record_iter } = parse(BufReader::new(file))
        .map_err(|error| format!("its header cannot be read ({error}); if perf was killed or the copy is partial, record or copy it again"))?;
    loop {
        match record_iter.next_record(&mut perf_file) {
            Ok(Some(PerfFileRecord::EventRecord { attr_index, record })) => {
                let (Ok(event), common) = (record.parse(), record.common_data().unwrap_or_default()) else {
                    continue;
                };
                let (time, task) = (common.timestamp.unwrap_or(0), common.pid.zip(common.tid));
                visit(Record { event, event_index: attr_index, time, task, cpu: common.cpu });
            }
            Ok(Some(_)) => {}
            Ok(None) => return Ok((perf_file, None)),
            Err(error) => return Ok((perf_file, Some(error.to_string()))),
        }
    }
}

pub struct Survey {
    pub host: String,
    pub is_same_architecture: bool,
    pub first_time: u64,
    /// In hexadecimal, by path.
    pub build_ids: FxHashMap<Vec<u8>, String>,
    /// The first event that has samples, and the same one on other kinds of core.
    pub wanted_events: Vec<usize>,
    /// What is left out or guessed. Each follows the file's name.
    pub remarks: Vec<String>,
    nanoseconds_per_count: f64,
    mean_period: f64,
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Survey {
    pub fn of(path: &Path) -> Result<Self, String> {
        // By event: how many samples there are, and the sum of their periods.
        let (mut sums, mut first_time, mut has_switches) =
            (std::collections::BTreeMap::<usize, (f64, f64)>::new(), u64::MAX, false);
        let (header, _) = each_record(path, |record| {
            match record.event {
                EventRecord::Sample(sample) => {
                    let sum = sums.entry(record.event_index).or_default();
                    *sum = (sum.0 + 1.0, sum.1 + sample.period.unwrap_or(0) as f64);
                }
                EventRecord::ContextSwitch(_) => has_switches = true,
                _ => return,
            }
            first_time = first_time.min(record.time);
        })?;
        let events = header.event_attributes();
        // Samples of anything else, such as page faults, say nothing of time.
        let kind = |index: usize| match events[index].attr.type_ {
            PerfEventType::Hardware(
                event @ (HardwareEventId::CpuCycles | HardwareEventId::RefCpuCycles),
                _,
            ) => Some(format!("{event:?}")),
            PerfEventType::Software(
                clock @ (SoftwareCounterType::CpuClock | SoftwareCounterType::TaskClock),
            ) => Some(format!("{clock:?}")),
            // A CPU with cores of two kinds, or an Arm one, counts cycles in a unit of its own.
            _ => events[index].name().filter(|name| name.contains("cycles/")).map(|_| "CpuCycles".into()),
        };
        let first = sums.keys().copied().find(|&index| kind(index).is_some());
        let (wanted_events, others): (Vec<_>, Vec<_>) =
            sums.keys().partition(|&&index| first.is_some_and(|first| kind(first) == kind(index)));
        if first.is_none() && !has_switches {
            return Err("it has no samples of a clock or of cycles, and no context switches, so it says nothing of time; record with `perf record -g --switch-events`".into());
        }
        let (count, total) = wanted_events
            .iter()
            .fold((0.0, 0.0), |sum, index| (sum.0 + sums[index].0, sum.1 + sums[index].1));
        let name = |index: usize| events[index].name().unwrap_or("an event with no name");
        let mut remarks = Vec::new();
        if !others.is_empty() {
            let names: Vec<_> = others.into_iter().map(name).collect();
            remarks.push(format!(
                "has samples of other events, which were left out: {}\nthe rest was imported",
                names.join(", ")
            ));
        }
        let (mut mean_period, mut nanoseconds_per_count) = ((total / count).max(1.0), 1.0);
        if let Some(first) = first {
            let attr = &events[first].attr;
            if let SamplingPolicy::Period(period) = attr.sampling_policy {
                mean_period = period.get() as f64;
            }
            match (attr.type_, attr.sampling_policy) {
                (
                    PerfEventType::Software(SoftwareCounterType::CpuClock | SoftwareCounterType::TaskClock),
                    _,
                ) => {}
                (_, SamplingPolicy::Frequency(hertz)) => {
                    nanoseconds_per_count = 1e9 / hertz.max(1) as f64 / mean_period
                }
                _ => {
                    nanoseconds_per_count = ASSUMED_WEIGHT_NS / mean_period;
                    remarks.push(format!("does not say how much time a sample of {} stands for, so 1 ms is assumed\nshares are right, but times are not; record with -F", name(first)));
                }
            }
        }
        let build_ids = header
            .build_ids()
            .unwrap_or_default()
            .into_values()
            .map(|file| (file.path, hex(&file.build_id)))
            .collect();
        let host = header.hostname().ok().flatten().unwrap_or_default().into();
        let is_same_architecture =
            header.arch().ok().flatten().is_none_or(|name| name == std::env::consts::ARCH);
        Ok(Self {
            host,
            is_same_architecture,
            first_time,
            build_ids,
            wanted_events,
            remarks,
            nanoseconds_per_count,
            mean_period,
        })
    }

    /// It keeps ten bits, since each distinct weight takes a label.
    pub fn weight_ns(&self, period: Option<u64>) -> u64 {
        let weight = ((period.map_or(self.mean_period, |period| period as f64) * self.nanoseconds_per_count)
            as u64)
            .max(1);
        let step = 1 << weight.ilog2().saturating_sub(9);
        weight.saturating_add(step / 2) / step * step
    }
}
