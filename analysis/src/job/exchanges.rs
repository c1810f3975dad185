//! Reads one trace's parts in collectives, and its ends of messages.

use super::frameworks;
use super::part::{Communicator, Part};
use crate::recorded;
use crate::selection::{Selection, read_segments};
use rustc_hash::FxHashMap;
use trace_format::*;
use trace_vocabulary::{ArgKey, LinkKind, Role};

pub enum Exchange<'a, 'e> {
    Collective(Part<'a>),
    /// With the message's id, and the whole of the call that sent it.
    Sent(u64, ThreadId, Window),
    /// A call that received these messages, with its name.
    Received(&'e [u64], ThreadId, Window, &'a str),
    /// The thread's process is one of a communicator's ranks.
    Joined(ThreadId, Communicator<'a>),
    /// Any call among ranks, in its thread's order. If it moved data, this also says when the first of that was posted.
    Call(ThreadId, Window, Option<Nanos>),
}

/// What a call's arguments say.
#[derive(Default)]
struct Fields {
    communicator: Option<u64>,
    ranks: Option<u64>,
    root: Option<u64>,
    bytes: Option<u64>,
    posted_earlier: Option<u64>,
    is_polling: bool,
    entered: Option<u64>,
}

#[derive(Clone, Copy)]
enum Key {
    Arg(ArgKey),
    Link(LinkKind),
    Other,
}

/// Visits the exchanges of the whole trace.
pub fn read_exchanges<'a>(trace: &'a Trace, mut visit: impl for<'e> FnMut(Exchange<'a, 'e>)) {
    let catalog = trace.catalog();
    let (mut keys, mut posted, mut completed) =
        (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    let (mut received, mut finished) = (Vec::new(), Vec::new());
    let is_wanted = |track: &Track| recorded::has_calls_for(catalog, track, Role::Communicate);
    read_segments(trace, &Selection::ALL, is_wanted, |segment, events| {
        let (track, source) = (&catalog[segment.track], catalog[segment.track].source);
        // A segment's events mostly have the same keys in the same places.
        let mut recent = [(TextId::NONE, Key::Other); 8];
        for event in events {
            let (at, name) =
                (Window { from: event.start, to: event.end }, &catalog[catalog[event.label].name]);
            let (mut fields, mut moves_data) = (Fields::default(), false);
            for arg in segment.args(event) {
                let known = &mut recent[arg.key.0 as usize % 8];
                if known.0 != arg.key {
                    let text = &catalog[arg.key];
                    let find =
                        || ArgKey::from_name(text).map(Key::Arg).or(LinkKind::from_name(text).map(Key::Link));
                    *known = (arg.key, *keys.entry(arg.key).or_insert_with(|| find().unwrap_or(Key::Other)));
                }
                let end = Link::of_arg(arg).map(|link| link.end);
                moves_data |= end.is_some();
                match (known.1, end) {
                    (Key::Link(LinkKind::Message), Some(LinkEnd::Out)) => {
                        visit(Exchange::Sent(arg.bits, track.thread, at))
                    }
                    (Key::Link(LinkKind::Message), Some(LinkEnd::In)) => received.push(arg.bits),
                    (Key::Link(LinkKind::Collective), Some(LinkEnd::Out)) => fields.entered = Some(arg.bits),
                    (Key::Link(LinkKind::Collective), Some(LinkEnd::In)) => finished.push(arg.bits),
                    (Key::Arg(ArgKey::Communicator), _) => fields.communicator = Some(arg.bits),
                    (Key::Arg(ArgKey::Ranks), _) => fields.ranks = Some(arg.bits),
                    (Key::Arg(ArgKey::Root), _) => fields.root = Some(arg.bits),
                    (Key::Arg(ArgKey::Bytes), _) => fields.bytes = Some(arg.bits),
                    (Key::Arg(ArgKey::PostedEarlierNs), _) => fields.posted_earlier = Some(arg.bits),
                    (Key::Arg(ArgKey::Polls), _) => fields.is_polling = true,
                    _ => {}
                }
            }
            let communicator = fields.communicator.map_or(Communicator::Unknown, Communicator::Number);
            let since = Nanos(at.from.0.saturating_sub(fields.posted_earlier.unwrap_or(0)));
            visit(Exchange::Call(
                track.thread,
                at,
                (moves_data || fields.is_polling || since < at.from).then_some(since),
            ));
            if !received.is_empty() {
                visit(Exchange::Received(&received, track.thread, at, name));
                received.clear();
            }
            if let Some(id) = fields.entered {
                let part = Part {
                    id,
                    process: track.process,
                    thread: track.thread,
                    source: &catalog[source],
                    operation: name,
                    communicator,
                    ranks: fields.ranks,
                    root: fields.root,
                    bytes: fields.bytes,
                    asked: at.from,
                    entered: at.from,
                    wait: at,
                    open: event.open,
                    is_numbered: true,
                };
                let is_whole = event.open || finished.pop_if(|other| *other == id).is_some();
                match if is_whole { Some(at) } else { completed.remove(&(track.process, id)) } {
                    Some(wait) => visit(Exchange::Collective(Part { wait, ..part })),
                    None => _ = posted.insert((track.process, id), part),
                }
            } else if fields.ranks.is_some() {
                visit(Exchange::Joined(track.thread, communicator));
            }
            // A call that completes several has its time counted for the first.
            for (nth, id) in finished.drain(..).enumerate() {
                let wait = if nth == 0 { at } else { Window { from: at.to, ..at } };
                match posted.remove(&(track.process, id)) {
                    Some(part) => visit(Exchange::Collective(Part { wait, ..part })),
                    None => _ = completed.insert((track.process, id), wait),
                }
            }
        }
    });
    // Nothing in the trace completed these, so nothing is known of when they ended.
    posted.into_values().for_each(|part| visit(Exchange::Collective(Part { open: true, ..part })));
    frameworks::read(trace).into_iter().for_each(|part| visit(Exchange::Collective(part)));
}
