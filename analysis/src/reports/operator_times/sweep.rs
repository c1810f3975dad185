//! Follows what is open on each thread, and gives each stretch of time and each piece of GPU work to its rows.

use super::forward::{ForwardOperators, Origin};
use super::modules::{ChainId, Modules};
use super::ranges::{Grouping, OperatorTracks, Range, RangeReader, RowId};
use super::totals::{Times, Totals, add_to};
use crate::gpu::work::is_command;
use crate::input::Input;
use crate::parallel;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::rc::Rc;
use trace_format::{
    Catalog, Kind, Launch, LinkEnd, Merge, Nanos, Order, ProcessId, ThreadId, Trace, Window, limits,
};
use trace_vocabulary::RangeKind;

/// Who pays for an operator's time, besides the ranges around it. The ranges inside it inherit this.
#[derive(Clone, Default)]
struct Charge {
    modules: ChainId,
    /// Whether the outermost operator is selected.
    is_counted: bool,
    is_backward: bool,
    /// In a backward pass: the thread of the forward pass, and the regions that the forward operator ran in.
    forward_thread: Option<ThreadId>,
    forward_regions: Option<Rc<[RowId]>>,
}

struct OpenRange {
    end: Nanos,
    row: RowId,
    is_region: bool,
    is_counted: bool,
    /// `None` for a region that is in no operator.
    charge: Option<Charge>,
    /// How many ranges and launches are directly inside it, and whether one was counted in the same row.
    children: u64,
    has_child_in_row: bool,
}

#[derive(Default)]
struct ThreadState {
    /// In order of their start. Regions need not nest, so any of them may be the next to end.
    open: Vec<OpenRange>,
    /// Time before this has been given out.
    now: Nanos,
    /// How far each row's total reaches, so that a range inside another of its row adds nothing.
    reach: FxHashMap<RowId, Nanos>,
    /// The regions of its latest forward operator. The next one usually has the same, and shares the list.
    regions: Rc<[RowId]>,
    /// The forward thread of its latest backward operator that had one.
    forward_thread: Option<ThreadId>,
}

impl ThreadState {
    /// Gives the time up to `until` to whichever range is innermost, and closes those that end.
    fn advance(&mut self, until: Nanos, rows: &mut [Times], modules: &mut Modules) {
        while let Some(innermost) = self.open.last() {
            let length = innermost.end.min(until).since(self.now);
            self.now = self.now.max(innermost.end.min(until));
            if innermost.is_counted {
                add_to(&mut rows[innermost.row].own, length);
            }
            if let Some(charge) = innermost.charge.as_ref().filter(|charge| charge.is_counted) {
                let backward = if charge.is_backward { length } else { 0 };
                modules.times(charge.modules).add(&Times {
                    total: length,
                    own: length,
                    backward,
                    ..Times::default()
                });
            }
            if innermost.end > until {
                break;
            }
            // An operator that only calls another form of itself is one call, as torch.profiler counts.
            if innermost.is_counted && innermost.children == 1 && innermost.has_child_in_row {
                rows[innermost.row].instances -= 1;
            }
            self.open.pop();
        }
        // A region may end before one that began inside it. It waits for the loop above only if that may change a count.
        self.open.retain(|open| open.end > until || (open.children == 1 && open.has_child_in_row));
        self.now = self.now.max(until);
    }

    fn open_at(&self, moment: Nanos) -> impl Iterator<Item = &OpenRange> + Clone {
        self.open.iter().filter(move |open| open.end > moment)
    }

    /// The regions that a forward operator which starts now runs in. In a backward pass it also has those of its cause.
    fn regions_now(&mut self, charge: &Charge) -> Rc<[RowId]> {
        let own = self.open_at(self.now).filter(|open| open.is_region).map(|open| open.row);
        let inherited = charge.forward_regions.iter().flat_map(|regions| regions.iter().copied());
        let mut regions: Vec<_> = own.chain(inherited).collect();
        regions.sort_unstable();
        regions.dedup();
        if *regions != *self.regions {
            self.regions = regions.into();
        }
        self.regions.clone()
    }
}

struct Sweep<'a> {
    catalog: &'a Catalog,
    selection: &'a Selection,
    rows: Vec<Times>,
    modules: Modules<'a>,
    threads: FxHashMap<ThreadId, ThreadState>,
    forward: FxHashMap<ProcessId, ForwardOperators>,
    still_open: u64,
    /// Nothing that starts after this can change a figure.
    last_needed: Nanos,
}

impl Sweep<'_> {
    /// Takes ranges that start together. Those of different tracks come in no order, so the outermost is found here.
    fn begin_all(&mut self, ranges: &mut Vec<Range>) {
        ranges.sort_by_key(|range| (Reverse(range.event.end), range.kind != RangeKind::Region));
        for range in ranges.drain(..) {
            self.begin(&range);
        }
    }

    fn begin(&mut self, range: &Range) {
        let &Range { event, track, row, kind, .. } = range;
        let is_selected = self.selection.has_span(self.catalog, track.thread, &event)
            && self.selection.has_track(self.catalog, track);
        let is_counted = is_selected && !event.open;
        self.still_open += u64::from(is_selected && event.open);
        self.rows[row].instances += u64::from(is_counted);
        if kind == RangeKind::Background {
            add_to(&mut self.rows[row].total, if is_counted { event.duration() } else { 0 });
            return;
        }
        let thread = self.threads.entry(track.thread).or_default();
        thread.advance(event.start, &mut self.rows, &mut self.modules);
        if is_counted {
            let reach = thread.reach.entry(row).or_default();
            add_to(&mut self.rows[row].total, event.end.since(event.start.max(*reach)));
            *reach = event.end.max(*reach);
            self.last_needed = self.last_needed.max(event.end);
        }
        let mut charge = None;
        if let Some(parent) = thread.open.iter_mut().rfind(|open| open.end >= event.end) {
            parent.children += 1;
            parent.has_child_in_row |= is_counted && parent.row == row;
            charge.clone_from(&parent.charge);
        }
        if kind != RangeKind::Region {
            let around = charge.unwrap_or(Charge { is_counted, ..Charge::default() });
            charge = Some(self.charge_of(range, around, is_counted));
        }
        let open = &mut self.threads.entry(track.thread).or_default().open;
        // Regions have no limit of their own, and each event looks through all that are open.
        if open.len() < 2 * limits::DEPTH {
            let (end, is_region) = (event.end, kind == RangeKind::Region);
            open.push(OpenRange {
                end,
                row,
                is_region,
                is_counted,
                charge,
                children: 0,
                has_child_in_row: false,
            });
        }
    }

    /// Applies an operator's modules and its link to the charge that it inherits.
    fn charge_of(&mut self, range: &Range, mut charge: Charge, is_counted: bool) -> Charge {
        let thread = self.threads.entry(range.track.thread).or_default();
        let forward = self.forward.entry(range.track.process).or_default();
        let chain = self.modules.chain_of(range.event.label);
        if chain != ChainId::NONE {
            charge.modules = chain;
            self.modules.times(chain).instances += u64::from(is_counted);
        }
        // The thread of a backward pass numbers its own operators, from 0 again.
        match range.link.filter(|_| !(range.is_id_ambiguous && charge.is_backward)) {
            Some((LinkEnd::Out, id)) => {
                let regions = thread.regions_now(&charge);
                let thread = charge.forward_thread.unwrap_or(range.track.thread);
                forward.insert(id, Origin { thread, modules: charge.modules, regions });
            }
            Some((LinkEnd::In, id)) => {
                if let Some(origin) = forward.get(id) {
                    (charge.modules, charge.forward_regions) = (origin.modules, Some(origin.regions.clone()));
                    thread.forward_thread = Some(origin.thread);
                }
            }
            None => {}
        }
        if range.is_backward {
            (charge.is_backward, charge.forward_thread) = (true, thread.forward_thread);
        }
        charge
    }

    /// `credited` is only a buffer.
    fn add_gpu_work(&mut self, launch: &Launch, duration: u64, credited: &mut Vec<RowId>) {
        let Some(thread) = self.threads.get_mut(&launch.thread) else { return };
        thread.advance(launch.start, &mut self.rows, &mut self.modules);
        let Some(innermost) = thread.open.last_mut() else { return };
        innermost.children += 1;
        let own_row = innermost.is_counted.then_some(innermost.row);
        let charge = innermost.charge.clone().unwrap_or_default();
        credited.clear();
        credited.extend(thread.open_at(launch.start).filter(|open| open.is_counted).map(|open| open.row));
        if charge.is_counted {
            self.modules.times(charge.modules).add_gpu_work(duration, true, charge.is_backward);
            credited.extend(charge.forward_regions.iter().flat_map(|regions| regions.iter()));
            // The forward thread is waiting in `backward()`, so the regions that it has open hold this work too.
            if let Some(waiting) = charge.forward_thread.and_then(|thread| self.threads.get(&thread)) {
                credited
                    .extend(waiting.open_at(launch.start).filter(|open| open.is_region).map(|open| open.row));
            }
        }
        credited.sort_unstable();
        credited.dedup();
        for &row in credited.iter() {
            self.rows[row].add_gpu_work(duration, own_row == Some(row), charge.is_backward);
        }
    }

    fn finish(mut self, reader: &RangeReader) -> Totals {
        for thread in self.threads.values_mut() {
            thread.advance(Nanos(u64::MAX), &mut self.rows, &mut self.modules);
        }
        // A region that is not selected has no row, even if a backward operator that is selected came from it.
        let rows = reader.rows().filter(|&(.., row)| self.rows[row].instances > 0);
        let operators =
            rows.map(|(name, shapes, row)| ((name.into(), shapes.into()), self.rows[row])).collect();
        let mut totals = Totals { operators, still_open: self.still_open, ..Totals::default() };
        self.modules.add_into(&mut totals);
        totals
    }
}

fn add_up_trace(trace: &Trace, selection: &Selection, grouping: Grouping) -> Totals {
    let (catalog, tracks) = (trace.catalog(), OperatorTracks::of(trace.catalog()));
    if tracks.is_empty() {
        return Totals::default();
    }
    // A selected operator's forward one may be earlier or on another thread, and its GPU work may be later.
    let kinds = |kind| matches!(kind, Kind::RANGE | Kind::GPU);
    let mut events = Merge::new(trace, Order::Launch, Window::ALL, kinds, |track| {
        selection.has_process(catalog, track.process)
            && (track.kind == Kind::GPU || tracks.contains(catalog, track))
    });
    let mut sweep = Sweep {
        catalog,
        selection,
        rows: Vec::new(),
        modules: Modules::new(catalog),
        threads: FxHashMap::default(),
        forward: FxHashMap::default(),
        still_open: 0,
        last_needed: selection.window.to,
    };
    let (mut reader, mut starting, mut credited) =
        (RangeReader::new(catalog, grouping), Vec::<Range>::new(), Vec::new());
    while let Some((segment, event)) = events.next_event() {
        let launch = segment.launch(&event);
        let now = launch.map_or(event.start, |launch| launch.start);
        if launch.is_some() || starting.last().is_some_and(|range| range.event.start != now) {
            sweep.begin_all(&mut starting);
        }
        if now > sweep.last_needed {
            break;
        }
        if let Some(launch) = launch.filter(|_| !event.open && is_command(catalog[event.label].class)) {
            sweep.add_gpu_work(&launch, event.duration(), &mut credited);
        } else {
            starting.extend(reader.read(segment, event));
            sweep.rows.resize(reader.row_count(), Times::default());
        }
    }
    sweep.begin_all(&mut starting);
    trace.release_pages();
    sweep.finish(&reader)
}

/// The selected operators of all the inputs together. A range that touches the window counts whole.
pub fn add_up(inputs: &[Input], selection: &Selection, grouping: Grouping) -> Totals {
    let parts = parallel::fold(inputs, Totals::default, |totals, input| {
        totals.add(add_up_trace(&input.trace, selection, grouping))
    });
    let mut all = Totals::default();
    for part in parts {
        all.add(part);
    }
    all
}
