//! Writes the shapes of an operator's inputs, from each tensor's `c10::TensorImpl`.
//!
//! That has a count of dimensions, room for five sizes and five strides, an offset, and the count of elements. Where they
//! begin differs between releases. So sizes are believed only if their product is the count of elements.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TENSOR_TAG: u32 = 1;
/// The words at which the count of dimensions has been seen to be.
const PLACES: [usize; 3] = [6, 7, 8];
const INLINE_DIMENSIONS: u64 = 5;
const MAX_DIMENSIONS: u64 = 64;
/// From the count of dimensions to the count of elements.
const TO_ELEMENTS: usize = 12;

/// This release's place, once a tensor has left no doubt of it.
static PLACE: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// `tensor` must be a live `TensorImpl`.
unsafe fn sizes_at<'a>(tensor: *const u64, place: usize, is_sure: bool) -> Option<&'a [u64]> {
    // SAFETY: every release's `TensorImpl` reaches past the last place's count of elements. A tensor with more
    // dimensions keeps a pointer to its sizes, which is followed only once the place is sure.
    let (sizes, elements) = unsafe {
        let (dimensions, inline) = (*tensor.add(place), tensor.add(place + 1));
        let sizes = match dimensions {
            0..=INLINE_DIMENSIONS => inline,
            ..=MAX_DIMENSIONS if is_sure => *inline as *const u64,
            _ => return None,
        };
        (std::slice::from_raw_parts(sizes, dimensions as usize), *tensor.add(place + TO_ELEMENTS))
    };
    (sizes.iter().try_fold(1_u64, |product, &size| product.checked_mul(size)) == Some(elements))
        .then_some(sizes)
}

/// It is empty for a tensor that has no plain shape, such as an undefined or a nested one.
///
/// # Safety
/// As for [`sizes_at`].
unsafe fn sizes<'a>(tensor: *const u64) -> &'a [u64] {
    // SAFETY: the caller vouches for the tensor.
    unsafe {
        if let place @ 1.. = PLACE.load(Relaxed) {
            return sizes_at(tensor, place, true).filter(|sizes| *sizes != [0]).unwrap_or_default();
        }
        for place in PLACES {
            if let Some(sizes) =
                sizes_at(tensor, place, false).filter(|sizes| !sizes.is_empty() && !sizes.contains(&0))
            {
                if sizes.iter().any(|&size| size > 1) {
                    PLACE.store(place, Relaxed);
                }
                return sizes;
            }
        }
    }
    &[]
}

fn write_number(number: u64, out: &mut &mut [u8]) {
    let (mut digits, mut start, mut rest) = ([0; 20], 20, number);
    while rest > 0 || start == digits.len() {
        start -= 1;
        (digits[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
    }
    let _ = out.write(&digits[start..]);
}

/// Such as `[[32, 64], [64], []]`. An input that is no tensor has an empty shape. What does not fit is left out.
///
/// # Safety
/// The inputs must be live.
pub unsafe fn describe<'b>(inputs: &[[u64; 2]], room: &'b mut [u8]) -> &'b [u8] {
    let mut out = &mut *room;
    let _ = out.write(b"[");
    for (index, &[payload, tag]) in inputs.iter().enumerate() {
        let _ = out.write(if index == 0 { b"[" } else { b", [" });
        // SAFETY: a tensor's payload is its `TensorImpl`.
        let sizes = if tag as u32 == TENSOR_TAG { unsafe { sizes(payload as *const u64) } } else { &[] };
        for (axis, &size) in sizes.iter().enumerate() {
            let _ = out.write(if axis == 0 { b"" } else { b", " });
            write_number(size, &mut out);
        }
        let _ = out.write(b"]");
    }
    let _ = out.write(b"]");
    let left = out.len();
    &room[..room.len() - left]
}
