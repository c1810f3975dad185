//! The collector's reading of an arena. Whatever is in that, the trace must be sound.

#![no_main]

mod memory;

use trace_format::{Decoder, Trace, Window};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (file, path) = memory::file();
    trace_collector::drain_arbitrary(bytes, file.try_clone().unwrap());
    let Ok(trace) = Trace::open(path) else { return assert!(bytes.is_empty()) };
    let mut decoder = Decoder::new(&trace);
    trace.parts(Window::ALL, |_| true).into_iter().for_each(|part| decoder.read(part, |_| true, |_| ()));
    assert_eq!((trace.is_truncated(), trace.damage()), (false, Vec::new()));
});
