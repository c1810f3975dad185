//! The first pass: puts each event in the spool, and learns what must be known before any is written.

use super::category::{Category, is_of_other_runtime};
use super::event::{Event, KeyArgs, ScopedId, object};
use super::skipped::Skipped;
use super::sources::{self, Source};
use super::spool::{Call, Spool, Spooled};
use super::threads::Threads;
use rusqlite::Result;

#[derive(Default)]
pub struct Found {
    pub threads: Threads,
    /// The first and the last of the file's times.
    pub bounds: Option<(i64, i64)>,
    /// Of the events in the spool.
    pub count: u64,
    /// The API of its GPU calls, if they show that it is not CUDA. Kineto files HIP's calls under CUDA's categories.
    pub gpu_api: Option<Source>,
    /// The process that Kineto ran in. Its GPU events have the device's number for a pid.
    pub profiled_process: Option<u32>,
    pub skipped: Skipped,
}

pub struct Intake<'a> {
    spool: &'a Spool,
    found: Found,
    has_items: bool,
    has_phases: bool,
}

/// Kineto notes when it was switched on and off, in processes that it makes up.
fn is_profilers_own(event: &Event) -> bool {
    match &*event.pid.text() {
        "Spans" => event.cat.text() == "Trace",
        "Traces" => event.name.text().starts_with("Iteration Start: "),
        "" => event.name.text() == "Record Window End",
        _ => false,
    }
}

/// What the two ends of an asynchronous range have in common.
fn async_stack(event: &Event, process: u32) -> String {
    let ScopedId { local, global } = object(event.id2.json()).unwrap_or_default();
    let (process, id) = match (global.is_present(), local.is_present()) {
        (true, _) => (None, global),
        (_, true) => (Some(process), local),
        _ => (Some(process), event.id),
    };
    format!("{:?}", (process, [event.cat, event.scope, id, event.name].map(|field| field.id())))
}

impl<'a> Intake<'a> {
    pub fn new(spool: &'a Spool) -> Self {
        Self { spool, found: Found::default(), has_items: false, has_phases: false }
    }

    /// Whether there were items, and none of them was an event.
    pub fn found_only_other_json(&self) -> bool {
        self.has_items && !self.has_phases
    }

    pub fn finish(mut self) -> Result<Found> {
        self.found.skipped.add("that end a range that never began", self.spool.pair_edges()?);
        self.found.threads.assign_numbers();
        Ok(self.found)
    }

    fn skip(&mut self, what: &'static str) -> Result<()> {
        self.found.skipped.add(what, 1);
        Ok(())
    }

    fn note_time(&mut self, at: i64) {
        let (first, last) = self.found.bounds.unwrap_or((at, at));
        self.found.bounds = Some((first.min(at), last.max(at)));
    }

    pub fn take(&mut self, json: &str) -> Result<()> {
        // Writers end the array with this, to have something after the last comma.
        if json == "{}" {
            return Ok(());
        }
        self.has_items = true;
        let Some(event) = object::<Event>(json).filter(|event| event.ph.is_present()) else {
            return self.skip("that are not an object with a `ph`");
        };
        self.has_phases = true;
        if is_profilers_own(&event) {
            return Ok(());
        }
        let (process, thread) = self.found.threads.find(&event.pid.id(), &event.tid.id());
        let (phase, name, cat) = (event.ph.text(), event.name.text(), event.cat.text());
        if phase == "M" {
            self.metadata(&event, process, thread);
            return Ok(());
        }
        let Some(start) = event.ts.nanoseconds() else {
            return self.skip("whose `ts` is not a time in microseconds");
        };
        let args = event.args.json();
        let spooled = |category, end| Spooled {
            category,
            thread,
            start,
            end,
            name: &name,
            cat: &cat,
            args,
            end_args: "",
        };
        match &*phase {
            "X" => return self.complete(&event, process, spooled(Category::Range, None)),
            "B" => self.spool.add_beginning(&thread.to_string(), &spooled(Category::Range, None))?,
            "E" => self.spool.add_end(&thread.to_string(), start, args)?,
            "b" | "S" => self
                .spool
                .add_beginning(&async_stack(&event, process), &spooled(Category::AsyncRange, None))?,
            "e" | "F" => self.spool.add_end(&async_stack(&event, process), start, args)?,
            "i" | "I" | "n" | "R" => self.spool.add(&spooled(Category::Instant, Some(start)))?,
            "C" => {
                // Counters of one name are told apart by their ids.
                let name = format!("{name} {}", event.id.id());
                self.spool
                    .add(&Spooled { name: name.trim_end(), ..spooled(Category::Counter, Some(start)) })?;
            }
            "s" | "t" | "f" => {
                return match &*cat {
                    "fwdbwd" | "forward_backward" => {
                        self.spool.add_flow((process, thread), &event.id.id(), phase == "s", start)
                    }
                    // These arrows say again what the correlation ids do.
                    "ac2g" | "async_cpu_to_gpu" | "async_gpu" => Ok(()),
                    _ => self.skip("of flows"),
                };
            }
            "P" => return self.skip("of samples"),
            "N" | "O" | "D" => return self.skip("of objects"),
            "v" | "V" => return self.skip("of memory dumps"),
            _ => return self.skip("with a `ph` that trace does not read"),
        }
        self.note_time(start);
        self.found.count += u64::from(!matches!(&*phase, "E" | "e" | "F"));
        Ok(())
    }

    /// Other metadata is about how a viewer should show the file.
    fn metadata(&mut self, event: &Event, process: u32, thread: u32) {
        let threads = &mut self.found.threads;
        let task = match &*event.name.text() {
            "process_name" => &mut threads.processes[process as usize],
            "thread_name" => &mut threads.threads[thread as usize].1,
            _ => return,
        };
        if let Some(args) = object::<KeyArgs>(event.args.json()).filter(|args| args.name.is_present()) {
            task.name = Some(args.name.text().into());
        }
    }

    /// An event that has its own duration.
    fn complete(&mut self, event: &Event, process: u32, mut spooled: Spooled) -> Result<()> {
        let Spooled { thread, start, name, cat, .. } = spooled;
        let args: KeyArgs = object(spooled.args).unwrap_or_default();
        spooled.category = Category::of(cat, &args);
        spooled.end = event.dur.nanoseconds().filter(|&length| length >= 0).map(|length| start + length);
        // Chrome leaves the duration out of a range that had not ended.
        if spooled.end.is_none() && (event.dur.is_present() || spooled.category != Category::Range) {
            return self.skip("whose `dur` is not a duration in microseconds");
        }
        let end = spooled.end.unwrap_or(start);
        if matches!(spooled.category, Category::Operator | Category::Annotation | Category::Call) {
            self.found.profiled_process.get_or_insert(process);
        }
        if spooled.category == Category::Operator
            && let Some(forward_thread @ 1..) = args.forward_thread.integer()
        {
            self.spool.add_backward_operator(thread, start, forward_thread)?;
        }
        if spooled.category == Category::Call {
            if name.starts_with("hip") {
                self.found.gpu_api = Some(sources::HIP);
            } else if is_of_other_runtime(cat) {
                self.found.gpu_api = Some(sources::ACCELERATOR);
            }
            if let Some(correlation) = args.correlation.integer() {
                let call = Call { thread, start, end, name: name.into(), bytes: args.size.integer() };
                self.spool.add_call(correlation, &call)?;
            }
        }
        self.note_time(start);
        self.note_time(end);
        self.found.count += 1;
        self.spool.add(&spooled)
    }
}
