//! Drains an arena that was filled from arbitrary bytes, for the fuzzer and for a seeded test.

use crate::agents::SharedMemory;
use crate::clock::Clock;
use crate::replay::Replay;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use trace_format::Compression;

const ARENA_BYTES: usize = 1 << 20;

/// The first byte gives a number of word pairs. Each pair is an index into the arena and a value to overwrite it with.
/// The remaining words are written to a ring, in two halves. The trace goes to `out`.
pub fn drain_arbitrary(bytes: &[u8], out: File) {
    let Some((&scribbles, bytes)) = bytes.split_first() else { return };
    let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    let (scribbles, records) = words.split_at(words.len().min(usize::from(scribbles % 8) * 2));

    let [memory, programs] = SharedMemory::pair(ARENA_BYTES).expect("there is memory");
    let mut replay = Replay::start(Arc::new(memory), Clock::start(false), 1, out, Compression::None)
        .expect("it can be written");
    let mut producer = programs.arena().claim(ARENA_BYTES / 8, 0).expect("the arena is new");
    let (first, second) = records.split_at(records.len() / 2);
    producer.write(first.len(), |put| first.iter().copied().for_each(put));
    replay.round();
    producer.write(second.len(), |put| second.iter().copied().for_each(put));
    for &[place, value] in scribbles.as_chunks().0 {
        programs.words()[place as usize % (ARENA_BYTES / 8)].store(value, Relaxed);
    }
    replay.round();
    replay.finish().expect("it can be written");
}

#[cfg(test)]
mod tests {
    use trace_format::{Decoder, Trace, Window};

    #[test]
    fn whatever_a_program_writes_the_trace_is_sound() {
        let mut state = 1_u64;
        let mut next = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            state >> 33
        };
        for _ in 0..300 {
            let mut bytes = vec![next() as u8 % 2];
            // Messages of every kind, whose fields are mostly small enough to be believed.
            for _ in 0..8 {
                let fields = (0..24)
                    .map(|_| [0, 0, 0, 0, 1, 3, next(), u64::MAX][next() as usize % 8])
                    .collect::<Vec<_>>();
                let words = [24 << 13 | (next() % 22) << 3 | 6].into_iter().chain(fields);
                bytes.extend(words.flat_map(u64::to_le_bytes));
            }
            assert_sound(&bytes);
        }
    }

    #[test]
    fn every_ring_in_the_fuzzers_corpus_gives_a_sound_trace() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/corpus/ring");
        let inputs: Vec<_> = std::fs::read_dir(folder).unwrap().collect();
        assert!(inputs.len() >= 20);
        for input in inputs {
            assert_sound(&std::fs::read(input.unwrap().path()).unwrap());
        }
    }

    fn assert_sound(bytes: &[u8]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        super::drain_arbitrary(bytes, file.reopen().unwrap());
        let trace = Trace::open(file.path()).unwrap();
        for part in trace.parts(Window::ALL, |_| true) {
            Decoder::new(&trace).read(part, |_| true, |_| ());
        }
        assert!(!trace.is_truncated() && trace.damage().is_empty(), "{bytes:?}");
    }
}
