//! Finds the few facts that our BPF programs need in the kernel's description of its own types (BTF).
//!
//! The layout is that of `linux/btf.h`. The crates for it index all 140,000 types first, and we have a few
//! milliseconds in all, so this makes one pass and keeps only what it came for.

const MAGIC: u16 = 0xeb9f;
const STRUCT: u32 = 4;
const TYPEDEF: u32 = 8;
const VARIABLE: u32 = 14;
const DATA_SECTION: u32 = 15;

#[derive(Clone, Copy, Debug)]
pub struct KernelTypes {
    /// Offsets in `task_struct`. The kernel calls a tid `pid`, and a pid `tgid`.
    pub tid_at: i16,
    pub pid_at: i16,
    pub state_at: i16,
    /// The way from the running task to its CPU's run queue, `task->se.cfs_rq->rq`: the offset of each pointer.
    pub run_queue_at: [i16; 2],
    /// How far the CPU's preemption count is from its run queue. Both are per-CPU variables. A program could name the
    /// count directly, but only on a kernel whose symbol list includes its variables.
    pub preempt_count_distance: i32,
    /// The ids by which programs name their tracepoints.
    pub sched_switch: u32,
    pub sched_waking: u32,
    pub sched_process_fork: u32,
}

struct Type<'a> {
    id: u32,
    kind: u32,
    /// The string table, from the start of its name onwards.
    name: &'a [u8],
    /// What follows its first three words: a struct's members, or a section's variables. Each is three words.
    rest: &'a [u8],
}

fn word(bytes: &[u8], number: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(4 * number..)?.first_chunk()?))
}

fn is_named(strings: &[u8], name: &str) -> bool {
    strings.strip_prefix(name.as_bytes()).is_some_and(|after| after.first() == Some(&0))
}

/// Iterates over the types. It stops at an unknown kind, since the size of that cannot be known.
fn types<'a>(mut bytes: &'a [u8], strings: &'a [u8]) -> impl Iterator<Item = Type<'a>> {
    /// By kind: the bytes that follow a type's first three words, and the bytes of each of its items.
    const SIZES: [(usize, usize); 20] = {
        let mut sizes = [(0, 0); 20];
        (sizes[1], sizes[3], sizes[14], sizes[17]) = ((4, 0), (12, 0), (4, 0), (4, 0));
        (sizes[4], sizes[5], sizes[15], sizes[19]) = ((0, 12), (0, 12), (0, 12), (0, 12));
        (sizes[6], sizes[13]) = ((0, 8), (0, 8));
        sizes
    };
    (1..).map_while(move |id| {
        let (name, info) = (word(bytes, 0)?, word(bytes, 1)?);
        let (kind, items) = (info >> 24 & 0x7f, info as usize & 0xff_ffff);
        let (fixed, each) = SIZES.get(kind as usize)?;
        let rest = &bytes.split_off(..12 + fixed + each * items)?[12..];
        Some(Type { id, kind, name: strings.get(name as usize..)?, rest })
    })
}

/// `None` when the kernel lacks a type, field or variable that the programs need.
pub fn find(btf: &[u8]) -> Option<KernelTypes> {
    if u16::from_ne_bytes(*btf.first_chunk()?) != MAGIC {
        return None;
    }
    let body = btf.get(word(btf, 1)? as usize..)?;
    let section = |at| body.get(word(btf, at)? as usize..)?.get(..word(btf, at + 1)? as usize);
    let (all_types, strings) = (section(2)?, section(4)?);

    let (mut structs, mut variables, mut tracepoints, mut per_cpu) = ([None; 3], [None; 3], [None; 3], None);
    for Type { id, kind, name, rest } in types(all_types, strings) {
        let among = |names: [&str; 3]| names.iter().position(|wanted| is_named(name, wanted));
        // Reading a name misses the cache, so none is read once all of its kind have been found.
        match kind {
            STRUCT if structs.contains(&None) => {
                if let Some(index) = among(["task_struct", "sched_entity", "cfs_rq"]) {
                    structs[index].get_or_insert(rest);
                }
            }
            VARIABLE => {
                if let Some(index) = among(["runqueues", "__preempt_count", "pcpu_hot"]) {
                    variables[index] = Some(id);
                }
            }
            TYPEDEF if tracepoints.contains(&None) => {
                if let Some(index) = among([
                    "btf_trace_sched_switch",
                    "btf_trace_sched_waking",
                    "btf_trace_sched_process_fork",
                ]) {
                    tracepoints[index] = Some(id);
                }
            }
            DATA_SECTION if is_named(name, ".data..percpu") => per_cpu = Some(rest),
            _ => {}
        }
    }
    let field = |members: Option<&[u8]>, name: &str| {
        let is_it = |member: &&[u8]| {
            word(member, 0).and_then(|at| strings.get(at as usize..)).is_some_and(|its| is_named(its, name))
        };
        let bits = word(members?.chunks_exact(12).find(is_it)?, 2)? & 0xff_ffff;
        i16::try_from(bits / 8).ok()
    };
    let [run_queue, preempt_count, hot_variables] = variables.map(|id| {
        let variable = per_cpu?.chunks_exact(12).find(|variable| id.is_some() && word(variable, 0) == id)?;
        i32::try_from(word(variable, 1)?).ok()
    });
    // From Linux 6.2 to 6.14 the count followed the pointer to the current task, in one struct.
    let preempt_count = preempt_count.or(hot_variables.map(|at| at + 8))?;
    let [task, entity, fair_queue] = structs;
    Some(KernelTypes {
        tid_at: field(task, "pid")?,
        pid_at: field(task, "tgid")?,
        state_at: field(task, "__state")?,
        run_queue_at: [field(task, "se")?.checked_add(field(entity, "cfs_rq")?)?, field(fair_queue, "rq")?],
        preempt_count_distance: preempt_count - run_queue?,
        sched_switch: tracepoints[0]?,
        sched_waking: tracepoints[1]?,
        sched_process_fork: tracepoints[2]?,
    })
}
