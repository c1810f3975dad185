//! Counts a process's seccomp filters, without allocating.

/// Reads `/proc/PID/status` a piece at a time.
#[derive(Default)]
pub struct FilterCount {
    /// The start of the current line.
    line: [u8; 24],
    length: usize,
    count: u32,
}

impl FilterCount {
    pub fn read(&mut self, piece: &[u8]) {
        for &byte in piece {
            if byte != b'\n' {
                self.line.get_mut(self.length).into_iter().for_each(|place| *place = byte);
                self.length += 1;
                continue;
            }
            let line = self.line.get(..std::mem::take(&mut self.length)).unwrap_or_default();
            let number =
                |key: &[u8]| str::from_utf8(line.strip_prefix(key)?).ok()?.trim().parse::<u32>().ok();
            // Before Linux 5.9 there is only the mode, which comes first.
            let mode = number(b"Seccomp:").map(|mode| mode.min(1));
            self.count = number(b"Seccomp_filters:").or(mode).unwrap_or(self.count);
        }
    }

    pub fn get(&self) -> u32 {
        self.count
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_count_is_found_wherever_the_pieces_end() {
        let long = "Groups:\t1 2 3 4 5 6 7 8 9 10 11 12 13 14 15\n";
        for (text, expected) in
            [("Seccomp:\t2\nSeccomp_filters:\t13\n", 13), ("Seccomp:\t2\n", 1), ("Seccomp:\t0\n", 0)]
        {
            for size in 1..40 {
                let mut count = super::FilterCount::default();
                format!("{long}{text}{long}").as_bytes().chunks(size).for_each(|piece| count.read(piece));
                assert_eq!(count.get(), expected);
            }
        }
    }
}
