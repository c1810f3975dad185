//! What to do for each function, and the places of its arguments in the standard's C binding.

use std::sync::OnceLock;
use trace_vocabulary::{Api, CallId};

/// The places of a count, or of an array of them, and of a datatype.
pub type Amount = (usize, usize);

/// How to find the bytes of one rank's own part in a collective.
#[derive(Clone, Copy)]
pub enum Bytes {
    Unknown,
    Plain(Amount),
    /// That amount for each rank.
    ForEach(Amount),
    /// The first amount, unless this buffer is `MPI_IN_PLACE`.
    Unless(usize, Amount, Amount),
    /// The same, where the second is this rank's entry of an array.
    UnlessOwn(usize, Amount, Amount),
    Own(Amount),
    Sum(Amount),
    /// As `Sum`, with an array of datatypes too.
    SumOfTypes(Amount),
}

/// The communicator is the last argument, or the last but the request.
#[derive(Clone, Copy)]
pub struct Collective {
    pub comm: usize,
    pub bytes: Bytes,
    /// The root comes just before the communicator.
    pub has_root: bool,
    pub has_request: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Blocking,
    Immediate,
    Persistent,
}

#[derive(Clone, Copy)]
pub struct Receive {
    pub comm: usize,
    pub status: usize,
    /// It sends too, and the first five arguments say what.
    pub sends: bool,
    /// It leaves the message for a later call.
    pub only_looks: bool,
}

/// Which requests of its array a call completes.
#[derive(Clone, Copy, PartialEq)]
pub enum Completed {
    /// There is no array, but one request.
    One,
    All,
    Any,
    Some,
}

#[derive(Clone, Copy)]
pub struct Completion {
    pub which: Completed,
    pub statuses: usize,
}

#[derive(Clone, Copy)]
pub enum Action {
    Time,
    Initialize,
    Collective(Collective),
    Create { new: usize },
    Free,
    Send(Mode),
    PostReceive(Mode),
    Receive(Receive),
    Start { many: bool },
    Complete(Completion),
    FreeRequest,
    Cancel,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub action: Action,
    /// For a poll: the place of the pointer to an `int` that is 0 if nothing has happened.
    pub outcome: Option<usize>,
    /// Its counts have 64 bits, as in `MPI_Send_c`.
    pub has_large_counts: bool,
    pub is_last: bool,
}

static PLANS: OnceLock<Vec<Plan>> = OnceLock::new();

fn collective_bytes(name: &str) -> Option<Bytes> {
    Some(match name {
        "barrier" => Bytes::Unknown,
        "bcast" => Bytes::Plain((1, 2)),
        "reduce" | "allreduce" | "scan" | "exscan" => Bytes::Plain((2, 3)),
        "reduce_scatter_block" => Bytes::ForEach((2, 3)),
        "reduce_scatter" => Bytes::Sum((2, 3)),
        "gather" => Bytes::Unless(0, (1, 2), (4, 5)),
        "scatter" => Bytes::Unless(3, (4, 5), (1, 2)),
        "gatherv" => Bytes::UnlessOwn(0, (1, 2), (4, 6)),
        "scatterv" => Bytes::UnlessOwn(4, (5, 6), (1, 3)),
        "allgather" => Bytes::Plain((4, 5)),
        "allgatherv" => Bytes::Own((4, 6)),
        "alltoall" => Bytes::ForEach((4, 5)),
        "alltoallv" => Bytes::Sum((5, 7)),
        "alltoallw" => Bytes::SumOfTypes((5, 7)),
        _ => return name.starts_with("neighbor_").then_some(Bytes::Unknown),
    })
}

/// `name` is in lower case, without `MPI_` and `_c`. `last` is the place of its last argument.
fn action(name: &str, last: usize) -> Action {
    let blocking = name.strip_prefix('i').unwrap_or(name);
    if let Some(bytes) = collective_bytes(blocking) {
        let has_root = matches!(blocking, "bcast" | "reduce" | "gather" | "gatherv" | "scatter" | "scatterv");
        let has_request = blocking != name;
        return Action::Collective(Collective {
            comm: last - usize::from(has_request),
            bytes,
            has_root,
            has_request,
        });
    }
    let receive =
        |comm, sends, only_looks| Action::Receive(Receive { comm, status: last, sends, only_looks });
    let complete = |which| Action::Complete(Completion { which, statuses: last });
    let makers = ["comm_", "cart_", "graph_", "dist_graph_", "intercomm_"];
    match name {
        "send" | "bsend" | "rsend" | "ssend" => Action::Send(Mode::Blocking),
        "isend" | "ibsend" | "irsend" | "issend" => Action::Send(Mode::Immediate),
        "send_init" | "bsend_init" | "rsend_init" | "ssend_init" => Action::Send(Mode::Persistent),
        "irecv" => Action::PostReceive(Mode::Immediate),
        "recv_init" => Action::PostReceive(Mode::Persistent),
        "recv" => receive(5, false, false),
        "sendrecv" | "sendrecv_replace" => receive(last - 1, true, false),
        "mprobe" | "improbe" => receive(2, false, false),
        "probe" | "iprobe" => receive(2, false, true),
        "start" | "startall" => Action::Start { many: name == "startall" },
        "wait" | "test" => complete(Completed::One),
        "waitall" | "testall" => complete(Completed::All),
        "waitany" | "testany" => complete(Completed::Any),
        "waitsome" | "testsome" => complete(Completed::Some),
        "request_free" => Action::FreeRequest,
        "init" | "init_thread" => Action::Initialize,
        "cancel" => Action::Cancel,
        "comm_free" | "comm_disconnect" => Action::Free,
        // Their new communicators are added when they are first used.
        "comm_idup" | "comm_spawn" | "comm_spawn_multiple" => Action::Time,
        _ if makers.iter().any(|start| name.starts_with(start)) => Action::Create { new: last },
        _ => Action::Time,
    }
}

impl Plan {
    /// Call it before any function is hooked.
    pub fn prepare() {
        let plan = |(call, name): (CallId, &str)| {
            let last = call.signature().map_or(0, |signature| signature.shape.len()).saturating_sub(1);
            let (has_large_counts, name) = (name.ends_with("_c"), name["MPI_".len()..].to_ascii_lowercase());
            let name = name.strip_suffix("_c").unwrap_or(&name);
            let outcome = match name {
                "test" | "testall" | "testany" | "iprobe" => Some(last - 1),
                "testsome" => Some(2),
                "improbe" => Some(3),
                _ => None,
            };
            Self { action: action(name, last), outcome, has_large_counts, is_last: name == "finalize" }
        };
        PLANS.get_or_init(|| CallId::all(Api::Mpi).map(plan).collect());
    }

    #[inline(always)]
    pub fn of(call: CallId) -> &'static Self {
        const TIME: Plan =
            Plan { action: Action::Time, outcome: None, has_large_counts: false, is_last: false };
        PLANS.get().and_then(|plans| plans.get(call.place_in(Api::Mpi))).unwrap_or(&TIME)
    }
}
