//! Parallel regions: how long each thread of a team worked, and how long it waited for the others.

use crate::activity::{ApiLabel, ThreadIndex};
use crate::recorded;
use crate::selection::Selection;
use crate::stacks::functions_at;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use trace_format::*;
use trace_vocabulary::Role;

/// Where a region is in the program.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region<'a> {
    /// The function that holds it.
    pub function: String,
    pub file: &'a str,
    pub line: u32,
    /// It tells apart the regions of one function that has no lines.
    address: u64,
}

impl<'a> Region<'a> {
    /// GCC moves a region's body into a function, whose name is its holder's and `._omp_fn.N`.
    fn at(catalog: &'a Catalog, stack: StackId) -> Self {
        let Some(at) = catalog.unwind(stack).next() else {
            return Self { function: "[unknown]".into(), ..Self::default() };
        };
        let names: Vec<_> = functions_at(catalog, at).map(|(function, _)| function).collect();
        let place = names.iter().rposition(|name| name.contains("._omp_fn")).unwrap_or(0);
        let name = names.get(place).and_then(|name| name.split("._omp_fn").next()).unwrap_or_default();
        let (file, line) =
            catalog[at].symbols.get(place).map_or(("", 0), |symbol| (&catalog[symbol.file], symbol.line));
        let address = if line == 0 { catalog[at].address } else { 0 };
        Self { function: name.trim_end_matches(" [clone ").into(), file, line, address }
    }
}

/// One thread in one run of a region.
pub struct Member {
    pub thread: ThreadId,
    /// The stretches in which it worked, and those in which it waited at a barrier.
    pub work: Vec<Window>,
    pub waits: Vec<Window>,
}

pub fn length(stretches: &[Window]) -> u64 {
    stretches.iter().fold(0, |sum, stretch| sum.saturating_add(stretch.to.since(stretch.from)))
}

/// One run of a region.
pub struct Team {
    pub stack: StackId,
    pub at: Window,
    pub members: Vec<Member>,
}

/// Visits each run of a region once it has ended.
pub fn each_team(index: &ThreadIndex, selection: &Selection, mut visit: impl FnMut(Team)) {
    let catalog = index.catalog;
    let is_wanted = |track: &Track| {
        recorded::has_calls_for(catalog, track, Role::Fork) && selection.has_process(catalog, track.process)
    };
    if !catalog.tracks().any(|(_, track)| is_wanted(track)) {
        return;
    }
    let mut events =
        Merge::new(index.trace, Order::Start, selection.window, |kind| kind == Kind::CALL, is_wanted);
    // By thread: the teams that it is working in, the innermost last, each with the end of that work.
    let (mut teams, mut working) = (BTreeMap::<_, Team>::new(), FxHashMap::<_, Vec<(u64, Nanos)>>::default());
    while let Some((segment, event)) = events.next_event() {
        let (track, at) = (&catalog[segment.track], Window { from: event.start, to: event.end });
        let (role, link) =
            (index.role(ApiLabel::of(track, &event)), segment.links(&event).next().map(|link| link.id));
        let own = working.entry(track.thread).or_default();
        while own.pop_if(|(_, end)| *end <= at.from).is_some() {}
        let Some(id) = link.or(own.last().map(|&(id, _)| id)) else { continue };
        if role == Some(Role::Fork) {
            teams.extract_if(.., |_, team| team.at.to < at.from).for_each(|(_, team)| visit(team));
            if selection.has_span(catalog, track.thread, &event) {
                teams.insert(
                    (track.process, id),
                    Team { stack: segment.stack(&event).unwrap_or_default(), at, members: Vec::new() },
                );
            }
            continue;
        }
        let Some(team) = teams.get_mut(&(track.process, id)) else { continue };
        if role == Some(Role::Work) {
            own.push((id, at.to));
            team.members.push(Member { thread: track.thread, work: vec![at], waits: Vec::new() });
        } else if let Some(member) = team.members.iter_mut().find(|member| member.thread == track.thread) {
            member.waits.push(at);
            // A barrier inside the region cuts the thread's work in two.
            if let Some(rest) = member.work.pop_if(|rest| rest.to > at.from) {
                member
                    .work
                    .extend([Window { to: at.from, ..rest }, Window { from: at.to.min(rest.to), ..rest }]);
            }
        }
    }
    teams.into_values().for_each(visit);
}

/// All the runs of one region.
#[derive(Clone, Default)]
pub struct RegionTotals {
    pub instances: u64,
    pub time: u64,
    /// The size of its largest team.
    pub threads: u64,
    /// These two are added up over its threads.
    pub work: u64,
    pub waiting: u64,
    /// Added up over its runs: the work of the busiest thread of each phase, and how much more that was than the mean.
    pub most: u64,
    pub excess: u64,
    /// The run with the most of that.
    pub worst: (u64, Window),
    /// Each thread's work.
    pub by_thread: BTreeMap<ThreadId, u64>,
    /// The stacks that it is known by.
    pub stacks: Vec<StackId>,
}

impl RegionTotals {
    fn add(&mut self, team: &Team) {
        // A barrier inside the region ends a phase, and each phase lasts as long as its busiest thread.
        let (mut all, mut phases) = (0_u64, Vec::<u64>::new());
        for member in &team.members {
            let (work, own) = (length(&member.work), self.by_thread.entry(member.thread).or_default());
            (*own, all) = (own.saturating_add(work), all.saturating_add(work));
            self.waiting = self.waiting.saturating_add(length(&member.waits));
            phases.resize(phases.len().max(member.work.len()), 0);
            phases
                .iter_mut()
                .zip(&member.work)
                .for_each(|(most, work)| *most = work.to.since(work.from).max(*most));
        }
        let most = phases.into_iter().fold(0, u64::saturating_add);
        let excess = most.saturating_sub(all / team.members.len().max(1) as u64);
        for (sum, more) in [
            (&mut self.time, team.at.to.since(team.at.from)),
            (&mut self.work, all),
            (&mut self.most, most),
            (&mut self.excess, excess),
        ] {
            *sum = sum.saturating_add(more);
        }
        (self.instances, self.threads) = (self.instances + 1, self.threads.max(team.members.len() as u64));
        if excess > self.worst.0 {
            self.worst = (excess, team.at);
        }
    }

    pub fn busiest(&self) -> Option<(ThreadId, u64)> {
        self.by_thread.iter().map(|(&thread, &work)| (thread, work)).max_by_key(|&(_, work)| work)
    }
}

/// Each process's regions.
pub fn region_totals<'a>(
    index: &ThreadIndex<'a>,
    selection: &Selection,
) -> BTreeMap<(ProcessId, Region<'a>), RegionTotals> {
    let (catalog, mut places, mut all) =
        (index.catalog, FxHashMap::default(), Vec::<(_, RegionTotals)>::new());
    each_team(index, selection, |team| {
        let Some(process) = team.members.first().map(|member| catalog[member.thread].process) else { return };
        let place = *places.entry((process, team.stack)).or_insert_with(|| {
            let key = (process, Region::at(catalog, team.stack));
            let place = all.iter().position(|(known, _)| *known == key).unwrap_or(all.len());
            all.extend((place == all.len()).then(|| (key, RegionTotals::default())));
            all[place].1.stacks.push(team.stack);
            place
        });
        all[place].1.add(&team);
    });
    all.into_iter().collect()
}
