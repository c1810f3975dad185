//! Sorts a segment's durations by label into batches, since a distribution takes many at once far more cheaply.

use trace_format::Durations;

pub const MAX_LABELS: usize = 256;
const BATCH: usize = 128;
/// Spans are placed this many at a time, so a label's buffer can run this far past a whole batch.
const GROUP: usize = 4;
/// From one label's buffer to the next. It is whole batches, so that a cursor's low bits show when its buffer is full.
const STRIDE: usize = 2 * BATCH;

/// A buffer for each label of a segment.
pub struct Batches {
    /// Any 16-bit cursor is within it, which spares a bounds check. Only the pages that are used take memory.
    buffers: Box<[u64; 1 << 16]>,
}

const _: () = assert!(MAX_LABELS * STRIDE <= 1 << 16 && BATCH + GROUP <= STRIDE);

impl Batches {
    pub fn new() -> Self {
        Self { buffers: vec![0; 1 << 16].try_into().expect("it has that length") }
    }

    /// Gives `visit` each batch of durations, with its place among the labels, of which there are at most [`MAX_LABELS`].
    #[inline(always)]
    pub fn for_each(&mut self, spans: &Durations, mut visit: impl FnMut(usize, &[u64])) {
        let buffers = &mut *self.buffers;
        let mut cursors: [u16; MAX_LABELS] = std::array::from_fn(|place| (place * STRIDE) as u16);
        let (groups, rest) = spans.by_place::<GROUP>();
        for group in groups {
            // All the cursors are read before any duration is stored. A store whose address came from a load just
            // before it would hold up the loads after it.
            let (mut slots, mut changed_bits) = ([0; GROUP], 0);
            for (slot, (place, _)) in slots.iter_mut().zip(group) {
                let cursor = &mut cursors[place % MAX_LABELS];
                *slot = *cursor;
                *cursor += 1;
                changed_bits |= *slot ^ *cursor;
            }
            for (slot, (_, duration)) in slots.into_iter().zip(group) {
                buffers[usize::from(slot)] = duration;
            }
            if usize::from(changed_bits) < BATCH {
                continue;
            }
            for (slot, (place, _)) in slots.into_iter().zip(group) {
                if usize::from(slot) % BATCH == BATCH - 1 {
                    let buffer = &mut buffers[place * STRIDE..][..BATCH + GROUP];
                    visit(place, &buffer[..BATCH]);
                    buffer.copy_within(BATCH.., 0);
                    cursors[place] -= BATCH as u16;
                }
            }
        }
        for (place, duration) in rest {
            buffers[usize::from(cursors[place])] = duration;
            cursors[place] += 1;
        }
        for (place, &cursor) in cursors[..spans.label_count()].iter().enumerate() {
            let batch = &buffers[place * STRIDE..cursor.into()];
            if !batch.is_empty() {
                visit(place, batch);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use trace_format::*;

    #[test]
    fn every_duration_is_given_once_under_its_label() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = Writer::new(FileSink::new(file.as_file(), Compression::Zstd).unwrap());
        let track = writer.catalog.add_track(Track { kind: Kind::RANGE, ..Track::default() });
        let labels: Vec<_> = (0..MAX_LABELS)
            .map(|name| writer.catalog.label(&name.to_string(), "", Class::PUSH_POP, &[]))
            .collect();
        let (mut expected, mut now) = (Vec::new(), 0);
        // First the labels take turns, so that several fill up in one group. Then one runs on past a whole batch.
        let turns = (0..MAX_LABELS).chain((0..1000).map(|number| number % 3)).chain([MAX_LABELS - 1; 1001]);
        for (duration, place) in (1..).zip(turns) {
            writer.begin(track, labels[place], Nanos(now), &[]);
            now += duration;
            writer.end(track, Nanos(now), &[]);
            expected.push((duration, labels[place]));
        }
        writer.finish(Nanos(now)).close().unwrap();

        let (trace, mut batches, mut found) = (Trace::open(file.path()).unwrap(), Batches::new(), Vec::new());
        for part in trace.parts(Window::ALL, |_| true) {
            Decoder::new(&trace).skim(part, &|_| true, &|_| true, &mut |decoded| {
                let Decoded::Durations(spans) = decoded else {
                    panic!("plain ranges were decoded as events")
                };
                batches.for_each(spans, |place, durations| {
                    found.extend(durations.iter().map(|&duration| (duration, spans.label(place))));
                });
            });
        }
        found.sort_unstable();
        assert_eq!(found, expected);
    }
}
