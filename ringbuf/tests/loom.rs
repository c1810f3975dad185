//! Runs the real ring code under every interleaving and reordering that loom can find.

use loom::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering;
use trace_ringbuf::{Arena, Consumer, HEADER_WORDS, RING_HEADER_WORDS, Ticks, Word};

/// Chunks of two payload words, so that a few writes wrap, splice and fill a ring.
struct Modelled(AtomicU64);

impl Word for Modelled {
    const CHUNK: usize = 3;

    fn load(&self, order: Ordering) -> u64 {
        self.0.load(order)
    }

    fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, order);
    }

    fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        self.0.fetch_add(value, order)
    }

    fn replace(&self, old: u64, new: u64) -> bool {
        self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

/// The sizes of arenas: one ring with a few spare chunks, and two rings.
const ONE_RING: usize = (HEADER_WORDS + RING_HEADER_WORDS) * 65 / 64 + 40;
const TWO_RINGS: usize = 6 * (RING_HEADER_WORDS + 2 * Modelled::CHUNK + 1);

fn model(words: usize, scenario: fn(Arena<'static, Modelled>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let memory = Vec::leak((0..words).map(|_| Modelled(AtomicU64::new(0))).collect());
        scenario(Arena::new(memory).unwrap());
    });
}

fn drain(consumer: &mut Consumer, arena: &Arena<Modelled>, out: &mut Vec<u64>) {
    consumer.read(arena, consumer.backlog(arena).unwrap(), out).unwrap();
}

fn stream_arrives_whole(arena: Arena<'static, Modelled>, max_words: usize) {
    let mut producer = arena.claim(max_words, 0).unwrap();
    let writer = loom::thread::spawn(move || {
        let mut sent = Vec::new();
        for first in [10, 20, 30, 40] {
            let record = [first, first + 1];
            if producer.try_put(record) || producer.write(2, |put| record.into_iter().for_each(put)) {
                sent.extend(record);
            }
        }
        sent
    });
    let (mut consumer, mut seen) = (arena.consumer(0), Vec::new());
    for _ in 0..2 {
        drain(&mut consumer, &arena, &mut seen);
        assert_eq!(seen.len() % 2, 0, "half a record was published");
    }
    let sent = writer.join().unwrap();
    drain(&mut consumer, &arena, &mut seen);
    assert_eq!(seen, sent);
}

#[test]
fn a_ring_that_wraps_delivers_what_it_accepted() {
    model(ONE_RING, |arena| stream_arrives_whole(arena, 6));
}

#[test]
fn a_ring_that_grows_delivers_what_it_accepted() {
    model(ONE_RING, |arena| stream_arrives_whole(arena, 9));
}

#[test]
fn every_begun_range_can_end() {
    model(ONE_RING, |arena| {
        let mut producer = arena.claim(6, 0).unwrap();
        let writer = loom::thread::spawn(move || {
            let mut begun = 0;
            for _ in 0..4 {
                if producer.try_put([1]) || producer.write(1, |put| put(1)) {
                    producer.open();
                    begun += 1;
                }
            }
            (0..begun).for_each(|_| producer.close(2));
            begun
        });
        let (mut consumer, mut seen) = (arena.consumer(0), Vec::new());
        drain(&mut consumer, &arena, &mut seen);
        drain(&mut consumer, &arena, &mut seen);
        let begun = writer.join().unwrap();
        drain(&mut consumer, &arena, &mut seen);
        assert!(begun >= 2);
        assert_eq!(seen, [vec![1; begun], vec![2; begun]].concat());
    });
}

#[test]
fn threads_never_share_a_ring() {
    model(TWO_RINGS, |arena| {
        let threads = [1, 2].map(|word| {
            loom::thread::spawn(move || {
                let mut producer = arena.claim(6, 1).unwrap();
                assert!(producer.write(1, |put| put(word)));
                producer.release();
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        let mut seen = Vec::new();
        (0..arena.rings_used()).for_each(|index| drain(&mut arena.consumer(index), &arena, &mut seen));
        seen.sort();
        assert_eq!(seen, [1, 2]);
    });
}

#[test]
fn an_async_range_ends_once() {
    model(ONE_RING, |arena| {
        let id = arena.async_ranges().open(1, 0).unwrap();
        let threads = [5, 6].map(|at| {
            loom::thread::spawn(move || {
                arena
                    .async_ranges()
                    .begin_end(id)
                    .then(|| arena.async_ranges().park(id, Ticks(at)))
                    .map(|()| Ticks(at))
            })
        });
        let early = arena.async_ranges().take_parked(id);
        let winners: Vec<_> = threads.into_iter().filter_map(|thread| thread.join().unwrap()).collect();
        let taken: Vec<_> = early.into_iter().chain(arena.async_ranges().take_parked(id)).collect();
        assert_eq!(winners.len(), 1);
        assert_eq!(taken, winners);
    });
}
