//! Per-thread rings in shared memory, and the records that travel through them.
//!
//! * A producer takes no lock, allocates nothing and never waits for the consumer.
//! * What it has published survives its death, and so does its count of what it could not publish.
//! * A range that was begun can always be ended.
//! * A consumer survives anything that the other process writes into the arena.
//!
//! The agent and the collector are always built together, so nothing here is a stable interface.
//!
//! ```
//! use std::sync::atomic::AtomicU64;
//! use trace_ringbuf::{Arena, Record, Ticks};
//!
//! let memory: Vec<AtomicU64> = (0..1 << 14).map(|_| AtomicU64::new(0)).collect();
//! let arena = Arena::new(&memory).unwrap();
//! let mut producer = arena.claim(1 << 13, 0).unwrap();
//! assert!(producer.write(1, |put| put(Record::begin(7, Ticks(100).into()))));
//! producer.open();
//! producer.close(Record::end(0, Ticks(150).into()));
//!
//! let (mut consumer, mut words) = (arena.consumer(0), Vec::new());
//! consumer.read(&arena, consumer.backlog(&arena).unwrap(), &mut words).unwrap();
//! let first = Record::read(&mut &words[..]).unwrap();
//! assert_eq!(first, Some(Record::Begin { slot: 7, at: Ticks(100).into() }));
//! ```

mod arena;
mod args;
mod async_ranges;
mod clock;
mod consumer;
mod doorbell;
mod exchange;
mod gate;
mod known_stacks;
mod loss;
mod message;
mod producer;
mod record;
mod word;

pub use arena::{
    Arena, CALL_SLOTS, HEADER_WORDS, Introduction, MAX_ASYNC_RANGES, MAX_RINGS, RING_HEADER_WORDS,
};
pub use args::{Arg, ArgName, ArgWriter, Args, MAX_ARGS, Value};
pub use async_ranges::AsyncRangeCells;
pub use clock::{Stamp, Ticks};
pub use consumer::{Consumer, Corrupt};
pub use doorbell::Doorbell;
pub use exchange::{Exchange, ExchangeKind};
pub use gate::{Detail, Gate, GateState};
pub use known_stacks::{KnownStacks, KnownStacksWriter, StackWord};
pub use loss::{Loss, LossReader, Losses};
pub use message::{Message, OperatorLink, Status, Work};
pub use producer::Producer;
pub use record::{
    CallStart, KNOWN_TEXTS, LANES, MAX_DEPTH, MAX_DOMAINS, MAX_KNOWN_TEXT, MAX_NAME, NAME_SLOTS,
    PYTHON_PLACES, Packed, Record, STACK_WORDS, Site,
};
pub use word::Word;
