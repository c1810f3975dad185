//! The three forms in which NVTX takes text.

use super::generated::{NVTX_MESSAGE_TYPE_ASCII, NVTX_MESSAGE_TYPE_REGISTERED, NVTX_MESSAGE_TYPE_UNICODE};
use crate::intern::Interned;
use crate::sys;
use std::ffi::c_char;
use trace_ringbuf::MAX_NAME;

#[derive(Clone, Copy)]
pub enum Message {
    Narrow(*const c_char),
    Wide(*const u32),
    Registered(Interned),
}

impl Message {
    /// From the type and the bits of an `nvtxMessageValue_t`.
    pub fn new(message_type: u32, bits: usize) -> Self {
        match message_type {
            NVTX_MESSAGE_TYPE_ASCII => Self::Narrow(bits as _),
            NVTX_MESSAGE_TYPE_UNICODE => Self::Wide(bits as _),
            NVTX_MESSAGE_TYPE_REGISTERED => Self::Registered(Interned(u32::try_from(bits).unwrap_or(0))),
            _ => Self::Registered(Interned(0)),
        }
    }

    /// Its bytes, up to the limit on names. Null is the empty name.
    ///
    /// # Safety
    /// A pointer must be null or a terminated string that outlives the result.
    pub unsafe fn text(self, scratch: &mut [u8]) -> &[u8] {
        // SAFETY: the caller vouches for the string.
        unsafe { self.text_up_to(MAX_NAME, scratch) }
    }

    /// # Safety
    /// As for [`text`](Self::text).
    pub unsafe fn text_up_to(self, limit: usize, scratch: &mut [u8]) -> &[u8] {
        // SAFETY: neither read passes the terminator.
        unsafe {
            match self {
                Self::Narrow(text) if !text.is_null() => {
                    std::slice::from_raw_parts(text.cast(), sys::strnlen(text, limit))
                }
                Self::Wide(text) if !text.is_null() => utf8((0..).map(|place| *text.add(place)), scratch),
                Self::Registered(string) => &string.text()[..string.text().len().min(limit)],
                _ => &[],
            }
        }
    }
}

/// Encodes code points, up to the first 0, for as long as they fit.
pub fn utf8(points: impl Iterator<Item = u32>, buffer: &mut [u8]) -> &[u8] {
    let mut length = 0;
    for point in points.take_while(|&point| point != 0) {
        let letter = char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
        let Some(room) = buffer.get_mut(length..length + letter.len_utf8()) else { break };
        length += letter.encode_utf8(room).len();
    }
    &buffer[..length]
}

#[cfg(test)]
mod tests {
    #[test]
    fn wide_text_is_cut_between_letters_and_a_bad_one_is_replaced() {
        let encode = |points: &[u32], room| {
            String::from_utf8(super::utf8(points.iter().copied(), &mut vec![0; room]).into()).unwrap()
        };
        assert_eq!(encode(&[0x61, 0xd800, 0x62, 0, 0x63], 16), "a\u{fffd}b");
        assert_eq!(encode(&[0x61, 0x20ac], 3), "a");
    }
}
