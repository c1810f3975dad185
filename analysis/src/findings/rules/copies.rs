//! `small-copies`, `pageable-copies` and `unoverlapped-copies`. A moment of copying counts for one of them at most.

use crate::activity::ApiLabel;
use crate::findings::costs::Cost;
use crate::findings::finding::Finding;
use crate::findings::launch_ranges::range_around;
use crate::findings::rule::{Bubble, GpuRule, GpuSummary, Work};
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, time};
use crate::gpu::work::communicates;
use crate::text;
use rustc_hash::FxHashMap;
use trace_format::{Arg, Catalog, Class, Event, LabelId, Nanos, Segment, TextId, Window};
use trace_vocabulary::{ArgKey, CopyDirection, MemoryKind};

/// Below this, a copy's cost is nearly all overhead.
const SMALL_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fault {
    Small,
    Pageable,
    Unoverlapped,
}

/// The bytes of some copies: in all, and of the smallest and the largest.
#[derive(Clone, Copy, Default)]
struct Sizes {
    total: u64,
    extremes: Option<(u64, u64)>,
}

impl Sizes {
    fn join(&mut self, other: Self) {
        self.total = self.total.saturating_add(other.total);
        self.extremes =
            self.extremes.into_iter().chain(other.extremes).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

/// The time and the bytes, by the fault, the copy's label and the call that launched it.
type Costs = FxHashMap<(Fault, LabelId, ApiLabel), (Cost, Sizes)>;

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
    fn cost(&mut self, fault: Fault, copy: &Work) -> &mut (Cost, Sizes) {
        self.costs.entry((fault, copy.event.label, copy.call())).or_default()
    }

    /// Counts the time up to `now` in which there was a copy and no kernel.
    fn count_until(&mut self, now: Nanos) {
        let from = std::mem::replace(&mut self.counted_until, now).max(self.computed_until);
        if let Some((fault, copy)) = self.copying {
            let (cost, _) = self.cost(fault, &copy);
            let (time, at) =
                (now.min(copy.event.end).since(from), Window { from: copy.event.start, to: copy.event.end });
            cost.join(&Cost { count: 0, time, worst: time, at, thread: copy.thread(), ..Cost::default() });
        }
    }

    fn finding(&self, fault: Fault, survey: &Survey, gpu: &GpuSummary) -> Option<Finding> {
        let costs = || self.costs.iter().filter(|((its_fault, ..), _)| *its_fault == fault);
        let (&(_, copy, call), _) =
            costs().max_by_key(|((.., call), (cost, _))| (*call != ApiLabel::NONE, cost.time))?;
        let (mut cost, mut bytes) = (Cost::default(), Sizes::default());
        for (_, (more, more_bytes)) in costs() {
            cost.join(more);
            bytes.join(*more_bytes);
        }
        let mut example = survey.name(copy).to_owned();
        if call != ApiLabel::NONE {
            example += &format!(" from {}", survey.name(call.label));
        }
        let (rule, percent, cause, mut advice) = match fault {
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
        let (least, most) = bytes.extremes.unwrap_or_default();
        let [least, most, all] = [least, most, bytes.total].map(|bytes| text::size(bytes as f64));
        let sizes = if least == most { format!("{most} each") } else { format!("{least} to {most}") };
        let mut evidence = vec![
            format!(
                "{} of the steady state; the worst lasted {}",
                share(cost.time, gpu.steady),
                time(cost.worst_length())
            ),
            format!("{} of {sizes}, {all} in all", counted(cost.count, "transfer")),
        ];
        let is_one = |segment: &Segment, event: &Event| {
            let (class, args) = (survey.catalog[event.label].class, segment.args(event));
            event.start >= gpu.startup.to && fault_of(class, args, survey.catalog) == Some(fault)
        };
        if let Some((range, count)) = range_around(survey, gpu.id, is_one) {
            example += &format!(", launched inside {range}");
            let with_launch: u64 = costs()
                .filter(|((.., call), _)| *call != ApiLabel::NONE)
                .map(|(_, (cost, _))| cost.count)
                .sum();
            let among = if with_launch == cost.count {
                "them".into()
            } else {
                format!("the {} whose launch was recorded", text::count(with_launch))
            };
            evidence.push(format!("{} of {among} were launched inside {range}", text::count(count)));
            if fault == Fault::Unoverlapped {
                advice = format!(
                    "keep on the GPU what {range} copies, or start those copies earlier, on a second queue"
                );
            }
        }
        Some(cost.finding(rule, format!("{} {cause} such as {example}", gpu.name), evidence, &advice))
    }
}

/// `None` for work that is not a copy, and for a large copy that stays on the GPUs.
fn fault_of(class: Class, args: &[Arg], catalog: &Catalog) -> Option<Fault> {
    if class != Class::COPY {
        return None;
    }
    if catalog.find_arg(args, ArgKey::Bytes.name()).is_some_and(|bytes| bytes <= SMALL_BYTES) {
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
        let Some(fault) = fault_of(work.class, segment.args(&work.event), catalog) else {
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
        bytes.join(Sizes { total: work.bytes.unwrap_or(0), extremes: work.bytes.map(|size| (size, size)) });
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
        self.cost(Fault::Small, &copy).0.join(&Cost {
            count: 0,
            time,
            worst: time,
            at: bubble.at,
            thread,
            ..Cost::default()
        });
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
