//! Turns a recording of `perf record` into a trace. Its addresses are named afterwards, as for `trace symbolize`.

mod code;
mod file;
mod tasks;

pub use code::perf_cache;

use code::Code;
use file::Survey;
use linux_perf_event_reader::{ContextSwitchRecord, EventRecord, SampleRecord, TaskWasPreempted};
use std::io::Write;
use std::path::Path;
use tasks::Tasks;
use trace_format::{Arg, Class, FileSink, Kind, Nanos, ProcessId, Track, Value, Writer};
use trace_vocabulary::{ArgKey, FactKey, LossCause, Source, WarningCode};

struct Import<'a, W: Write> {
    writer: Writer<FileSink<W>>,
    survey: &'a Survey,
    tasks: Tasks,
    code: Code<'a>,
    now: Nanos,
    lost: u64,
}

impl<W: Write> Import<'_, W> {
    fn sample(&mut self, sample: &SampleRecord) {
        let (Some(pid @ 0..), Some(tid @ 0..)) = (sample.pid, sample.tid) else { return };
        let catalog = &mut self.writer.catalog;
        let (track, stack) = (
            self.tasks.track(pid, tid, Kind::SAMPLE, self.now, catalog),
            self.code.stack_of(sample, catalog),
        );
        let weight = Arg::new(
            catalog.text(ArgKey::WeightNs.name()),
            Value::Unsigned(self.survey.weight_ns(sample.period)),
        );
        let label = catalog.label("sample", "", Class::PLAIN, &[weight]);
        self.writer.instant(track, label, self.now, &[Arg::stack(stack)]);
    }

    fn lose(&mut self, count: u64) {
        let catalog = &mut self.writer.catalog;
        let (source, lost) = (catalog.text(Source::Cpu.name()), catalog.text(ArgKey::Lost.name()));
        let track = catalog.add_or_share_track(Track { kind: Kind::GAP, source, ..Track::default() });
        let label = catalog.label(LossCause::KernelBufferFull.name(), "", Class::PLAIN, &[]);
        self.writer.span(track, label, self.now, self.now, false, &[Arg::new(lost, Value::Unsigned(count))]);
        self.lost = self.lost.saturating_add(count);
    }

    fn take(&mut self, record: file::Record) {
        self.now = self.now.max(Nanos(record.time.saturating_sub(self.survey.first_time)));
        let (now, writer) = (self.now, &mut self.writer);
        match record.event {
            EventRecord::Sample(sample) if self.survey.wanted_events.contains(&record.event_index) => {
                self.sample(&sample)
            }
            EventRecord::Mmap(map) => {
                self.code.map(map.pid, (map.address, map.length, map.page_offset), &map.path.as_slice(), &[])
            }
            EventRecord::Mmap2(map) => {
                let build_id = if let linux_perf_event_reader::Mmap2FileId::BuildId(id) = &map.file_id {
                    &id[..]
                } else {
                    &[]
                };
                self.code.map(
                    map.pid,
                    (map.address, map.length, map.page_offset),
                    &map.path.as_slice(),
                    build_id,
                )
            }
            EventRecord::Comm(comm) => {
                if comm.is_execve {
                    self.code.exec(comm.pid);
                }
                self.tasks.name(
                    comm.pid,
                    comm.tid,
                    &String::from_utf8_lossy(&comm.name.as_slice()),
                    &mut writer.catalog,
                );
            }
            EventRecord::Fork(fork) => {
                self.code.fork(fork.ppid, fork.pid);
                self.tasks.fork(&fork, now);
            }
            EventRecord::Exit(exit) => self.tasks.exit(exit.pid, exit.tid, now, writer),
            EventRecord::ContextSwitch(switch) => {
                let state = match switch {
                    ContextSwitchRecord::In { .. } => Class::RUNNING,
                    ContextSwitchRecord::Out { preempted: TaskWasPreempted::Yes, .. } => Class::PREEMPTED,
                    ContextSwitchRecord::Out { .. } => Class::BLOCKED,
                };
                if let Some((pid @ 1.., tid @ 1..)) = record.task {
                    self.tasks.switch((pid, tid), (state, record.cpu), now, writer);
                }
            }
            EventRecord::Lost(lost) => self.lose(lost.count),
            _ => {}
        }
    }
}

/// `name` is what the user calls the file. An error says what is wrong with it; an error in writing is kept by the sink.
pub fn import_perf<W: Write>(path: &Path, name: &str, out: FileSink<W>) -> Result<FileSink<W>, String> {
    let (survey, mut writer) = (Survey::of(path)?, Writer::new(out));
    let catalog = &mut writer.catalog;
    catalog.add_fact(FactKey::Command.name(), &format!("(imported from {name})"));
    catalog.add_fact(FactKey::Imported.name(), &format!("{name} perf"));
    catalog.add_fact(FactKey::Host.name(), &survey.host);
    let tasks = Tasks::new(catalog.text(&survey.host));
    let mut import =
        Import { writer, survey: &survey, tasks, code: Code::new(&survey), now: Nanos(0), lost: 0 };
    let (_, damage) = file::each_record(path, |record| import.take(record))?;
    let Import { mut writer, tasks, code, now, lost, .. } = import;
    tasks.end_all(now, &mut writer);
    code.finish(&mut writer.catalog);
    let mut warn = |code: WarningCode, message: String| {
        writer.catalog.add_warning(code.name(), &message, ProcessId::NONE)
    };
    if let Some(why) = damage {
        warn(
            WarningCode::NotImported,
            format!("the end of {name} was left out: {why}\nthe rest was imported"),
        );
    }
    if lost > 0 {
        warn(
            WarningCode::EventsLost,
            format!(
                "perf lost {lost} records\nits buffers were full\nrecord with a larger -m, or a lower -F"
            ),
        );
    }
    for remark in &survey.remarks {
        warn(WarningCode::NotImported, format!("{name} {remark}"));
    }
    Ok(writer.finish(now))
}
