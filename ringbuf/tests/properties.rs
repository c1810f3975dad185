//! Rings and records under random use, and under random damage.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{Arena, Arg, ArgName, ArgWriter, Message, Record, Stamp, Ticks, Value};
use trace_vocabulary::ArgKey;

fn memory(words: usize) -> Vec<AtomicU64> {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

#[test]
fn a_quiet_ring_stays_at_two_chunks_and_is_reused() {
    let memory = memory(1 << 20);
    let arena = Arena::new(&memory).unwrap();
    let (mut consumer, mut words) = (arena.consumer(0), Vec::new());
    for _ in 0..1000 {
        let mut producer = arena.claim(1 << 19, 0).unwrap();
        (0..500).for_each(|_| assert!(producer.write(1, |put| put(u64::MAX))));
        producer.release();
        consumer.read(&arena, consumer.backlog(&arena).unwrap(), &mut words).unwrap();
    }
    assert_eq!((words.len(), arena.rings_used()), (500_000, 1));
    assert_eq!(memory.iter().filter(|word| word.load(Relaxed) == u64::MAX).count(), 2 * 1023);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_stream_is_what_was_accepted(steps in prop::collection::vec((0..4u8, 1..1500usize), 1..60)) {
        let memory = memory(1 << 15);
        let arena = Arena::new(&memory).unwrap();
        let (mut producer, mut consumer) = (arena.claim(5 * 1024, 0).unwrap(), arena.consumer(0));
        let (mut sent, mut seen, mut open) = (Vec::new(), Vec::new(), 0);
        for (action, amount) in steps {
            match action {
                0 => for _ in 0..amount {
                    let word = sent.len() as u64;
                    if producer.try_put([word]) || producer.write(1, |put| put(word)) {
                        producer.open();
                        open += 1;
                        sent.push(word);
                    }
                },
                1 => for _ in 0..amount.min(open) {
                    producer.close(sent.len() as u64);
                    open -= 1;
                    sent.push(sent.len() as u64);
                },
                2 => {
                    let words = sent.len() as u64..(sent.len() + amount) as u64;
                    if producer.write(amount, |put| words.clone().for_each(put)) {
                        sent.extend(words);
                    }
                }
                _ => consumer.read(&arena, consumer.backlog(&arena).unwrap().min(amount), &mut seen).unwrap(),
            }
        }
        consumer.read(&arena, consumer.backlog(&arena).unwrap(), &mut seen).unwrap();
        prop_assert_eq!(seen, sent);
    }

    #[test]
    fn both_sides_survive_scribbling(scribbles in prop::collection::vec((0..8192usize, any::<u64>(), 0..64u32), 1..400)) {
        let memory = memory(8192);
        let arena = Arena::new(&memory).unwrap();
        let (mut producer, mut consumer) = (arena.claim(4096, 0).unwrap(), arena.consumer(0));
        for (place, value, shift) in scribbles {
            // Headers and links are a small part of the arena, so aim at them.
            memory[if shift % 2 == 0 { place % 256 } else { place / 1024 * 1024 }].store(value >> shift, Relaxed);
            producer.write(300, |put| (0..300).for_each(|_| put(value)));
            arena.claim(4096, 1).into_iter().for_each(|other| other.release());
            let mut words = Vec::new();
            let _ = consumer.backlog(&arena).and_then(|backlog| consumer.read(&arena, backlog, &mut words));
            prop_assert!(words.len() <= memory.len());
            let mut rest = &words[..];
            while let Ok(Some(record)) = Record::read(&mut rest) {
                if let Record::Message(packed) = record {
                    let _ = packed.unpack();
                }
            }
        }
    }

    #[test]
    fn messages_round_trip(text: Vec<u8>, name: Vec<u8>, number: i64) {
        let args = [
            Arg { name: ArgName::Given(&name), item: 2, value: Value::Signed(number) },
            Arg { name: ArgName::Known(ArgKey::Payload), item: 0, value: Value::Text(&text) },
        ];
        let mut buffer = [0; 64];
        let mut writer = ArgWriter::new(&mut buffer);
        args.into_iter().for_each(|arg| writer.push(arg));
        let packed_args = writer.finish();
        prop_assert_eq!(packed_args.iter().collect::<Result<Vec<_>, _>>().unwrap(), args);

        let message = Message::Name { api: trace_vocabulary::Api::Nvtx, slot: 1023, lane: 3, domain: &name, text: &text, args: packed_args };
        let mut words = Vec::new();
        message.put(&mut |word| words.push(word));
        prop_assert_eq!(words.len(), message.words());
        prop_assert_eq!(Record::read(&mut &words[..words.len() - 1]), Ok(None));
        let Ok(Some(Record::Message(packed))) = Record::read(&mut &words[..]) else { panic!("not a message") };
        prop_assert_eq!(packed.unpack(), Ok(message));
    }

    #[test]
    fn a_stamp_recovers_its_high_bits(now: u64, away in -(1i64 << 49)..1 << 49) {
        let then = Ticks(now.wrapping_add_signed(away));
        prop_assert_eq!(Stamp::from(then).near(Ticks(now)), then);
    }
}
