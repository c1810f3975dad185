//! Stresses rings between real processes.

use memmap2::{MmapOptions, MmapRaw};
use std::sync::atomic::AtomicU64;
use trace_ringbuf::{Arena, Consumer, LossReader, Ticks};
use trace_vocabulary::{Api, LossCause};

const WRITERS: usize = 3;
const RECORDS: u64 = 1_000_000;
const RING_WORDS: usize = 8 * 1024;

fn shared_arena() -> Arena<'static> {
    let file = tempfile::tempfile().unwrap();
    file.set_len(8 << 20).unwrap();
    let map: &MmapRaw = Box::leak(Box::new(MmapOptions::new().map_raw(&file).unwrap()));
    // SAFETY: the mapping is leaked, page-aligned, and only ever used through atomics.
    Arena::new(unsafe { std::slice::from_raw_parts(map.as_ptr().cast::<AtomicU64>(), map.len() / 8) })
        .unwrap()
}

/// Record `n` is `n` repeated 1 to 7 times.
fn length(number: u64) -> usize {
    1 + number as usize % 7
}

fn fork_writer(arena: Arena<'static>, records: u64, wait: bool) -> libc::pid_t {
    // SAFETY: the child touches only the arena and then leaves by `_exit`, so it needs no lock of ours.
    unsafe {
        let pid = libc::fork();
        assert!(pid >= 0);
        if pid != 0 {
            return pid;
        }
        let mut producer = arena.claim(RING_WORDS, 0).unwrap();
        for number in 0..records {
            while !producer.write(length(number), |put| (0..length(number)).for_each(|_| put(number))) {
                if !wait {
                    producer.losses().add(LossCause::RingFull, Api::Nvtx, 1, Ticks(number));
                    break;
                }
                libc::sched_yield();
            }
        }
        libc::_exit(0)
    }
}

fn has_exited(pid: libc::pid_t) -> bool {
    // SAFETY: a null status pointer is allowed.
    unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WNOHANG) == pid }
}

struct Reader {
    consumer: Consumer,
    losses: LossReader,
    next: u64,
    received: u64,
    lost: u64,
}

fn readers(arena: &Arena, count: usize) -> Vec<Reader> {
    let reader = |index| Reader {
        consumer: arena.consumer(index),
        losses: LossReader::default(),
        next: 0,
        received: 0,
        lost: 0,
    };
    (0..count).map(reader).collect()
}

impl Reader {
    fn drain(&mut self, arena: &Arena) {
        let mut words = Vec::new();
        self.consumer.read(arena, self.consumer.backlog(arena).unwrap(), &mut words).unwrap();
        let mut rest = &words[..];
        while let Some(&number) = rest.first() {
            assert!(number >= self.next, "record {number} came out of order");
            let record = rest.split_off(..length(number)).expect("a whole record");
            assert!(record.iter().all(|&word| word == number), "record {number} is torn");
            (self.next, self.received) = (number + 1, self.received + 1);
        }
        self.lost += self
            .losses
            .take_new(self.consumer.losses(arena), false)
            .iter()
            .map(|loss| loss.count)
            .sum::<u64>();
        std::thread::yield_now();
    }
}

fn run(wait: bool) -> Vec<Reader> {
    let arena = shared_arena();
    let mut running: Vec<_> = (0..WRITERS).map(|_| fork_writer(arena, RECORDS, wait)).collect();
    let mut readers = readers(&arena, WRITERS);
    while !running.is_empty() {
        running.retain(|&pid| !has_exited(pid));
        readers.iter_mut().for_each(|reader| reader.drain(&arena));
    }
    readers
}

#[test]
fn received_plus_lost_equals_sent() {
    for reader in run(false) {
        assert_eq!(reader.received + reader.lost, RECORDS);
    }
}

#[test]
fn a_waiting_writer_loses_nothing() {
    for reader in run(true) {
        assert_eq!((reader.received, reader.lost), (RECORDS, 0));
    }
}

#[test]
fn a_killed_writer_leaves_whole_records_and_no_hole() {
    for _ in 0..20 {
        let arena = shared_arena();
        let pid = fork_writer(arena, u64::MAX, true);
        let mut reader = readers(&arena, 1).remove(0);
        while reader.received < 5000 {
            reader.drain(&arena);
        }
        // SAFETY: the pid is our own unreaped child.
        unsafe { libc::kill(pid, libc::SIGKILL) };
        while !has_exited(pid) {}
        reader.drain(&arena);
        assert_eq!(reader.received, reader.next);
    }
}
