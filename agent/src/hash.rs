//! A quick hash of text, for the agent's tables.

#[inline(always)]
pub fn mix(left: u64, right: u64) -> u64 {
    let product = u128::from(left ^ 0x243f_6a88_85a3_08d3) * u128::from(right ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}

/// The hash of `text` together with two more words. It is never 0, so a table can use 0 for an empty place.
pub fn hash(text: &[u8], variant: [u64; 2]) -> u64 {
    let (words, tail) = text.as_chunks();
    let seed = mix(mix(variant[0], 0), variant[1]) ^ text.len() as u64;
    let body = words.iter().fold(seed, |hash, &word| mix(hash ^ u64::from_ne_bytes(word), 0));
    mix(body, tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))).max(1)
}
