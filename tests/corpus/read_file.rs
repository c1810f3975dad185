//! Puts any bytes through the file reader, and all that reads through it. The fuzzer and the tests both use this.

use std::io::sink;
use trace_analysis::*;

/// Puts the checksums right, or nothing would get past them.
fn seal(bytes: &mut [u8]) -> Option<()> {
    let mut at = 16;
    loop {
        let (header, rest) = bytes.get_mut(at..)?.split_first_chunk_mut::<64>()?;
        let length = (u32::from_le_bytes(*header[20..].first_chunk()?) as usize).next_multiple_of(16);
        header[28..32].copy_from_slice(&crc32fast::hash(rest.get(..length)?).to_le_bytes());
        header[56..60].copy_from_slice(&(at as u32).to_le_bytes());
        let checksum = crc32fast::hash(&header[..60]);
        header[60..].copy_from_slice(&checksum.to_le_bytes());
        at += 64 + length;
    }
}

/// `path` is where it may put the bytes. False when they do not open as a trace.
pub fn read_file(bytes: &[u8], path: &str) -> bool {
    let mut bytes = bytes.to_vec();
    seal(&mut bytes);
    std::fs::write(path, bytes).unwrap();
    let Ok(trace) = trace_format::Trace::open(path) else { return false };
    for write in [write_jsonl, write_perfetto, write_chrome] {
        write(&trace, &Selection::ALL, &|_| (), &mut sink()).unwrap();
    }
    for weight in [Weight::OnCpu, Weight::Blocked] {
        write_flame_graph(&trace, &Selection::ALL, weight, &mut sink()).unwrap();
    }
    let query = Query { reports: vec![ALL_REPORTS.into()], ..Query::overview() };
    let inputs = [Input { name: path.into(), trace }];
    write_reports(&inputs, &query, &mut sink(), &mut sink()).unwrap();
    Analysis::of(&inputs, &Selection::ALL).write_readable(&mut sink()).unwrap();
    true
}
