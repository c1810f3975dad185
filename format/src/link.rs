//! Links between events, such as from a send to its receive.

use crate::model::{Arg, ArgType, TextId};

/// One end of a link. Events whose links have the same `kind`, `id` and `scope` are linked, from each
/// [`Out`](LinkEnd::Out) end to each [`In`](LinkEnd::In) end. An event may have any number of links.
///
/// Write one as an argument with [`Link::arg`], and read it with [`Segment::links`](crate::Segment::links).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// What the link means, such as `message`.
    pub kind: TextId,
    pub id: u64,
    pub end: LinkEnd,
    pub scope: LinkScope,
}

/// Which end of a [`Link`] an event is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkEnd {
    /// The cause, such as a send or a forward operator.
    Out,
    /// The effect, such as a receive or a backward operator.
    In,
}

/// Where the id of a [`Link`] is unique. Merging traces never changes an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkScope {
    /// Both ends are in one process.
    Process,
    /// The ends may be in any processes, even in traces that are merged later.
    Job,
}

/// In the order of their codes, which follow each other.
const TYPES: [(ArgType, LinkEnd, LinkScope); 4] = [
    (ArgType::LINK_OUT, LinkEnd::Out, LinkScope::Process),
    (ArgType::LINK_IN, LinkEnd::In, LinkScope::Process),
    (ArgType::JOB_LINK_OUT, LinkEnd::Out, LinkScope::Job),
    (ArgType::JOB_LINK_IN, LinkEnd::In, LinkScope::Job),
];

impl Link {
    /// The argument that stores it on an event.
    pub fn arg(self) -> Arg {
        let found = TYPES.into_iter().find(|&(_, end, scope)| (end, scope) == (self.end, self.scope));
        let (kind, ..) = found.expect("every end and scope has a type");
        Arg { bits: self.id, key: self.kind, kind, item: 0 }
    }

    /// `None` for any other argument.
    #[inline]
    pub fn of_arg(arg: &Arg) -> Option<Self> {
        let (_, end, scope) = *TYPES.get(usize::from(arg.kind.0.wrapping_sub(ArgType::LINK_OUT.0)))?;
        Some(Self { kind: arg.key, id: arg.bits, end, scope })
    }
}

impl LinkEnd {
    /// `out` or `in`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Out => "out",
            Self::In => "in",
        }
    }
}

impl LinkScope {
    /// `process` or `job`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Job => "job",
        }
    }
}
