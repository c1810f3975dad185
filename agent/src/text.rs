//! Text that needs no allocator.

use std::ffi::CStr;
use std::fmt;

/// Text on the stack, always followed by a NUL. What does not fit is left out.
pub struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
    pub overflowed: bool,
}

impl<const N: usize> Text<N> {
    pub const fn new() -> Self {
        Self { bytes: [0; N], length: 0, overflowed: false }
    }

    pub fn of(pieces: &[&[u8]]) -> Self {
        let mut text = Self::new();
        pieces.iter().for_each(|piece| text.push(piece));
        text
    }

    pub fn format(arguments: fmt::Arguments) -> Self {
        let mut text = Self::new();
        let _ = fmt::write(&mut text, arguments);
        text
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let taken = bytes.len().min(N - 1 - self.length);
        self.bytes[self.length..][..taken].copy_from_slice(&bytes[..taken]);
        self.length += taken;
        self.overflowed |= taken < bytes.len();
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub fn c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

impl<const N: usize> fmt::Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
