//! The cost of reading the CPU's counter, and of writing a range to a ring with no agent or recorder around it.

use crate::figures::{Bench, Figure, TICKS_A_RANGE};
use crate::timing::Timing;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use trace_ringbuf::{Arena, Record, Ticks};

const COUNT: u64 = 10_000_000;

pub fn run(bench: &mut Bench) {
    bench.measure("bare counter read", [Figure::Cost("ticks"), Figure::Reference("ns a tick")], || {
        let timing = Timing::of(|| (0..COUNT).for_each(|_| _ = black_box(Ticks::counter())));
        [timing.ticks_each(COUNT), timing.seconds_per_tick * 1e9]
    });
    bench.measure("ring, a range", [TICKS_A_RANGE], || {
        let memory: Vec<_> = (0..1 << 23).map(|_| AtomicU64::new(0)).collect();
        let (arena, done) = (Arena::new(&memory).unwrap(), AtomicBool::new(false));
        let mut producer = arena.claim(memory.len(), 0).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let (mut consumer, mut words) = (arena.consumer(0), Vec::new());
                while !done.load(Relaxed) {
                    std::thread::sleep(Duration::from_millis(1));
                    words.clear();
                    consumer.read(&arena, consumer.backlog(&arena).unwrap(), &mut words).unwrap();
                }
            });
            let timing = Timing::of(|| {
                for _ in 0..COUNT {
                    let begin = Record::begin(1, Ticks::counter().into());
                    while !producer.try_put([begin]) && !producer.write(1, |put| put(begin)) {}
                    producer.open();
                    producer.close(Record::end(0, Ticks::counter().into()));
                }
            });
            done.store(true, Relaxed);
            [timing.ticks_each(COUNT)]
        })
    });
}
