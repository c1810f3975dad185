//! What the agent says of a call before the call's own record: its exchanges with other ranks, or its parallel region.

use crate::agents::context::Context;
use trace_format::{Arg, Link, LinkEnd, LinkScope, Nanos, Value};
use trace_ringbuf::{CallStart, Exchange, ExchangeKind, Ticks};
use trace_vocabulary::{ArgKey, LinkKind};

/// Past this many for the calls in progress, they are left out.
const MAX_HELD: usize = 1 << 12;

#[derive(Clone, Copy)]
pub enum Detail {
    Exchange(Exchange),
    Posted(Ticks),
    Team { id: u64, address: u64 },
}

/// For a thread's calls in progress, in the order in which they came.
#[derive(Default)]
pub struct Details(Vec<(CallStart, Detail)>);

impl Details {
    /// False if there is no room.
    #[inline]
    pub fn add(&mut self, call: CallStart, detail: Detail) -> bool {
        // One call that exchanges is never inside another. So if an earlier one is still here, its record was lost.
        let is_exchange = |detail: &Detail| !matches!(detail, Detail::Team { .. });
        while self
            .0
            .pop_if(|(owner, last)| *owner != call && is_exchange(last) && is_exchange(&detail))
            .is_some()
        {}
        let has_room = self.0.len() < MAX_HELD;
        self.0.extend(has_room.then_some((call, detail)));
        has_room
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Also forgets those that came after its first, which are of calls whose records were lost.
    #[inline]
    pub fn forget(&mut self, call: CallStart) {
        self.0.truncate(self.0.iter().position(|&(owner, _)| owner == call).unwrap_or(usize::MAX));
    }

    /// Appends a call's arguments. Gives the address of its code, if it is a parallel region.
    pub fn describe(
        &self,
        call: CallStart,
        start: Nanos,
        context: &mut Context,
        args: &mut Vec<Arg>,
    ) -> Option<u64> {
        let own = || self.0.iter().filter(|&&(owner, _)| owner == call).map(|&(_, detail)| detail);
        let is_message = |kind| matches!(kind, ExchangeKind::Sent | ExchangeKind::Received);
        let messages =
            own().filter(|detail| matches!(detail, Detail::Exchange(one) if is_message(one.kind))).count();
        let Context { keys, links, sink, .. } = context;
        let number = |key: ArgKey, value: u64| Arg::new(keys[key as usize], Value::Unsigned(value));
        let link_arg =
            |kind: LinkKind, id, end, scope| Link { kind: links[kind as usize], id, end, scope }.arg();
        let (mut place, mut total, mut earliest, mut first, mut code) = (0_u8, None, start, None, None);
        for detail in own() {
            let exchange = match detail {
                Detail::Team { id, address } => {
                    let end = if address == 0 { LinkEnd::In } else { LinkEnd::Out };
                    args.push(link_arg(LinkKind::Team, id, end, LinkScope::Process));
                    code = Some(address).filter(|&address| address != 0);
                    continue;
                }
                Detail::Posted(at) => {
                    earliest = earliest.min(sink.clock.of_ticks(at));
                    continue;
                }
                Detail::Exchange(exchange) => exchange,
            };
            first.get_or_insert(exchange.communicator);
            total = total.into_iter().chain(exchange.bytes).reduce(u64::saturating_add);
            let (end, names) = match exchange.kind {
                ExchangeKind::Sent => (Some((LinkKind::Message, LinkEnd::Out)), [ArgKey::Peer, ArgKey::Tag]),
                ExchangeKind::Received => {
                    (Some((LinkKind::Message, LinkEnd::In)), [ArgKey::Peer, ArgKey::Tag])
                }
                ExchangeKind::Expected => (None, [ArgKey::Peer, ArgKey::Tag]),
                ExchangeKind::Entered => {
                    (Some((LinkKind::Collective, LinkEnd::Out)), [ArgKey::Root, ArgKey::Ranks])
                }
                ExchangeKind::Finished => {
                    (Some((LinkKind::Collective, LinkEnd::In)), [ArgKey::Root, ArgKey::Ranks])
                }
                ExchangeKind::Posted | ExchangeKind::Joined => (None, [ArgKey::Root, ArgKey::Ranks]),
            };
            if let Some((kind, end)) = end.filter(|_| exchange.link != 0) {
                args.push(link_arg(kind, exchange.link, end, LinkScope::Job));
            }
            // Several messages give lists, as far as a list goes.
            if place < u8::MAX {
                place += u8::from(messages > 1 && is_message(exchange.kind));
                for (key, value) in names.into_iter().zip([exchange.peer, exchange.number]) {
                    args.extend(value.map(|value| Arg { item: place, ..number(key, value.into()) }));
                }
            }
        }
        args.extend(first.map(|id| number(ArgKey::Communicator, id.into())));
        args.extend(total.map(|bytes| number(ArgKey::Bytes, bytes)));
        args.extend((earliest < start).then(|| number(ArgKey::PostedEarlierNs, start.since(earliest))));
        code
    }
}
