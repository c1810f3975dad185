//! `small-copies`, `pageable-copies` and `unoverlapped-copies`. A moment of copying counts for one of them at most.

use crate::findings::Finding;
use crate::findings::device::{Bubble, Subject, Work};
use crate::findings::evidence::Toll;
use crate::findings::survey::Survey;
use crate::findings::words::{counted, share, time};
use crate::reports::busy::communicates;
use crate::text;
use rustc_hash::FxHashMap;
use trace_format::{Catalog, Class, LabelId, Nanos, Segment, Window};

/// Below this, a copy's cost is nearly all overhead.
const SMALL_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fault {
    Small,
    Pageable,
    Unoverlapped,
}

/// By the copy's name and its call: the time, and the bytes.
type Tolls = FxHashMap<(Fault, LabelId, LabelId), (Toll, u64)>;

#[derive(Default)]
pub struct Copies {
    tolls: Tolls,
    computed_until: Nanos,
    /// The copy that reaches furthest, and how far copying has been counted.
    copying: Option<(Fault, Work)>,
    counted_until: Nanos,
}

fn is_small(work: &Work) -> bool {
    work.class == Class::COPY && work.bytes.is_some_and(|bytes| bytes <= SMALL_BYTES)
}

impl Copies {
    fn toll(&mut self, fault: Fault, copy: &Work) -> &mut (Toll, u64) {
        self.tolls.entry((fault, copy.event.label, copy.call())).or_default()
    }

    /// Counts the time up to `now` in which there was a copy and no kernel.
    fn count_until(&mut self, now: Nanos) {
        let from = std::mem::replace(&mut self.counted_until, now).max(self.computed_until);
        if let Some((fault, copy)) = self.copying {
            let (toll, _) = self.toll(fault, &copy);
            let (time, at) =
                (now.min(copy.event.end).since(from), Window { from: copy.event.start, to: copy.event.end });
            toll.join(&Toll { count: 0, time, worst: time, at, thread: copy.thread() });
        }
    }

    /// Takes all work, in order of its start.
    pub fn see(&mut self, work: &Work, segment: &Segment, catalog: &Catalog) {
        self.count_until(work.event.start);
        let text = |key| catalog.find_text(segment.args(&work.event), key).unwrap_or_default();
        if !is_small(work) && (work.class != Class::COPY || !text("direction").contains("Host")) {
            if !communicates(catalog, &catalog[work.event.label]) {
                self.computed_until = self.computed_until.max(work.event.end);
            }
            return;
        }
        let fault = match () {
            _ if is_small(work) => Fault::Small,
            _ if [text("source_memory"), text("destination_memory")].contains(&"Pageable") => Fault::Pageable,
            _ => Fault::Unoverlapped,
        };
        let (toll, bytes) = self.toll(fault, work);
        (toll.count, *bytes) = (toll.count + 1, bytes.saturating_add(work.bytes.unwrap_or(0)));
        if self.copying.is_none_or(|(_, copy)| work.event.end > copy.event.end) {
            self.copying = Some((fault, *work));
        }
    }

    /// A wait after one small copy is a read-back, which is another rule's.
    pub fn take(&mut self, bubble: &Bubble) -> bool {
        let small = [bubble.before, bubble.after].map(|work| is_small(&work).then_some(work));
        let copy = if bubble.wait.is_some() { small[0].and(small[1]) } else { small[1].or(small[0]) };
        let toll = Toll {
            count: 0,
            time: bubble.length(),
            worst: bubble.length(),
            at: bubble.at,
            thread: bubble.after.thread(),
        };
        copy.map(|copy| self.toll(Fault::Small, &copy).0.join(&toll)).is_some()
    }

    pub fn findings(mut self, survey: &Survey, gpu: &Subject) -> Vec<Finding> {
        self.count_until(survey.span.to);
        let find = |fault, rule, percent, advice| {
            let its = || self.tolls.iter().filter(move |((its, ..), _)| *its == fault);
            let (&(_, copy, call), _) =
                its().max_by_key(|((_, _, call), (toll, _))| (*call != LabelId::NONE, toll.time))?;
            let (mut toll, bytes) =
                (Toll::default(), its().map(|(_, (_, bytes))| *bytes as f64).sum::<f64>());
            its().for_each(|(_, (more, _))| toll.join(more));
            let by =
                if call == LabelId::NONE { String::new() } else { format!(" from {}", survey.name(call)) };
            let (name, copy) = (&gpu.name, survey.name(copy));
            let cause = match fault {
                Fault::Small => format!("{name} spent its time on many small copies, such as {copy}{by}"),
                Fault::Pageable => format!("{name} waited for copies of pageable memory, such as {copy}{by}"),
                Fault::Unoverlapped => format!("{name} ran no kernel during copies such as {copy}{by}"),
            };
            let evidence = vec![
                format!(
                    "{} of the steady state, at most {} at a time",
                    share(toll.time, gpu.steady),
                    time(toll.worst)
                ),
                format!(
                    "{} of {} each, {} in all",
                    counted(toll.count, "transfer"),
                    text::size(bytes / toll.count.max(1) as f64),
                    text::size(bytes)
                ),
            ];
            (toll.count > 0 && Survey::matters(toll.time, percent, gpu.steady))
                .then(|| toll.finding(rule, cause, evidence, advice))
        };
        let computes = self.computed_until > Nanos(0);
        let found = [
            find(Fault::Small, "small-copies", 10, "gather them into one buffer, and copy that once"),
            find(
                Fault::Pageable,
                "pageable-copies",
                10,
                "copy from pinned memory (cudaMallocHost, or pin_memory=True), asynchronously",
            ),
            find(
                Fault::Unoverlapped,
                "unoverlapped-copies",
                20,
                "keep the data on the GPU, or copy the next batch on a second queue while this one runs",
            )
            .filter(|_| computes),
        ];
        found.into_iter().flatten().collect()
    }
}
