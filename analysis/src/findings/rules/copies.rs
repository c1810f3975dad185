//! `small-copies`, `pageable-copies` and `unoverlapped-copies`. A moment of copying counts for one of them at most.

use crate::findings::evidence::Cost;
use crate::findings::finding::Finding;
use crate::findings::rule::{Bubble, GpuRule, GpuSummary, Work};
use crate::findings::survey::{ApiLabel, Survey};
use crate::findings::words::{counted, share, time};
use crate::gpu::work::communicates;
use crate::text;
use rustc_hash::FxHashMap;
use trace_format::{Arg, Catalog, Class, LabelId, Nanos, Segment, TextId, Window};
use trace_vocabulary::{ArgKey, CopyDirection, MemoryKind};

/// Below this, a copy's cost is nearly all overhead.
const SMALL_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fault {
    Small,
    Pageable,
    Unoverlapped,
}

/// The time and the bytes, by the fault, the copy's label and the call that launched it.
type Costs = FxHashMap<(Fault, LabelId, ApiLabel), (Cost, u64)>;

#[derive(Default)]
pub struct Copies {
    costs: Costs,
    /// The API of the latest copy of pageable memory.
    pageable_source: TextId,
    computed_until: Nanos,
    /// The copy that ends last so far.
    copying: Option<(Fault, Work)>,
    /// Time spent copying has been counted up to here.
    counted_until: Nanos,
}

fn is_small(work: &Work) -> bool {
    work.class == Class::COPY && work.bytes.is_some_and(|bytes| bytes <= SMALL_BYTES)
}

impl Copies {
    fn cost(&mut self, fault: Fault, copy: &Work) -> &mut (Cost, u64) {
        self.costs.entry((fault, copy.event.label, copy.call())).or_default()
    }

    /// Counts the time up to `now` in which there was a copy and no kernel.
    fn count_until(&mut self, now: Nanos) {
        let from = std::mem::replace(&mut self.counted_until, now).max(self.computed_until);
        if let Some((fault, copy)) = self.copying {
            let (cost, _) = self.cost(fault, &copy);
            let (time, at) =
                (now.min(copy.event.end).since(from), Window { from: copy.event.start, to: copy.event.end });
            cost.join(&Cost { count: 0, time, worst: time, at, thread: copy.thread() });
        }
    }

    fn finding(&self, fault: Fault, survey: &Survey, gpu: &GpuSummary) -> Option<Finding> {
        let costs = || self.costs.iter().filter(|((its_fault, ..), _)| *its_fault == fault);
        let (&(_, copy, call), _) =
            costs().max_by_key(|((.., call), (cost, _))| (*call != ApiLabel::NONE, cost.time))?;
        let (mut cost, mut bytes) = (Cost::default(), 0.0);
        for (_, (more, more_bytes)) in costs() {
            cost.join(more);
            bytes += *more_bytes as f64;
        }
        let mut example = survey.name(copy).to_owned();
        if call != ApiLabel::NONE {
            example += &format!(" from {}", survey.name(call.label));
        }
        let (rule, percent, cause, advice) = match fault {
            Fault::Small => (
                "small-copies",
                10,
                "spent its time on many small copies,",
                "gather them into one buffer, and copy that once".into(),
            ),
            Fault::Pageable => {
                let how = match survey.catalog.api(self.pageable_source) {
                    Some(api) if !api.pinned_memory.is_empty() => format!(" ({})", api.pinned_memory),
                    _ => String::new(),
                };
                (
                    "pageable-copies",
                    10,
                    "waited for copies of pageable memory,",
                    format!("copy from pinned memory{how}, asynchronously"),
                )
            }
            Fault::Unoverlapped => (
                "unoverlapped-copies",
                20,
                "ran no kernel during copies",
                "keep the data on the GPU, or copy the next batch on a second queue while this one runs"
                    .into(),
            ),
        };
        if cost.count == 0 || !Survey::matters(cost.time, percent, gpu.steady) {
            return None;
        }
        let (each, all) = (text::size(bytes / cost.count as f64), text::size(bytes));
        let evidence = vec![
            format!(
                "{} of the steady state, at most {} at a time",
                share(cost.time, gpu.steady),
                time(cost.worst)
            ),
            format!("{} of {each} each, {all} in all", counted(cost.count, "transfer")),
        ];
        Some(cost.finding(rule, format!("{} {cause} such as {example}", gpu.name), evidence, &advice))
    }
}

/// `None` for work that is not a copy, and for a large copy that stays on the GPUs.
fn fault_of(work: &Work, args: &[Arg], catalog: &Catalog) -> Option<Fault> {
    if work.class != Class::COPY {
        return None;
    }
    if is_small(work) {
        return Some(Fault::Small);
    }
    let text = |key: ArgKey| catalog.find_text(args, key.name());
    if !CopyDirection::from_name(text(ArgKey::Direction)?)?.involves_host() {
        return None;
    }
    let ends = [ArgKey::SourceMemory, ArgKey::DestinationMemory].map(text);
    Some(if ends.contains(&Some(MemoryKind::Pageable.name())) {
        Fault::Pageable
    } else {
        Fault::Unoverlapped
    })
}

impl GpuRule for Copies {
    fn see_work(&mut self, survey: &Survey, work: &Work, segment: &Segment) {
        let catalog = survey.catalog;
        self.count_until(work.event.start);
        let Some(fault) = fault_of(work, segment.args(&work.event), catalog) else {
            if !communicates(catalog, &catalog[work.event.label]) {
                self.computed_until = self.computed_until.max(work.event.end);
            }
            return;
        };
        if fault == Fault::Pageable {
            self.pageable_source = work.source;
        }
        let (cost, bytes) = self.cost(fault, work);
        cost.count += 1;
        *bytes = bytes.saturating_add(work.bytes.unwrap_or(0));
        if self.copying.is_none_or(|(_, copy)| work.event.end > copy.event.end) {
            self.copying = Some((fault, *work));
        }
    }

    /// Claims a bubble next to a small copy. A wait with a small copy on only one side is left for the `sync` rule.
    fn claim(&mut self, _: &Survey, bubble: &Bubble) -> bool {
        let [before, after] = [bubble.before, bubble.after].map(|work| is_small(&work).then_some(work));
        let Some(copy) = (if bubble.wait.is_some() { before.and(after) } else { after.or(before) }) else {
            return false;
        };
        let (time, thread) = (bubble.length(), bubble.after.thread());
        self.cost(Fault::Small, &copy).0.join(&Cost { count: 0, time, worst: time, at: bubble.at, thread });
        true
    }

    fn findings(&mut self, survey: &Survey, gpu: &GpuSummary) -> Vec<Finding> {
        self.count_until(survey.span.to);
        let mut faults = vec![Fault::Small, Fault::Pageable];
        // A program that only copies has no kernels to overlap its copies with.
        if self.computed_until > Nanos(0) {
            faults.push(Fault::Unoverlapped);
        }
        faults.into_iter().filter_map(|fault| self.finding(fault, survey, gpu)).collect()
    }
}
