//! What must hold for every recording: the recorder's closing lines give the same counts as the file.

use super::Scratch;
use serde_json::{Value, json};

fn number(text: &str) -> u64 {
    text.trim().replace(',', "").parse().unwrap()
}

/// The rest of the line that has this heading.
fn after<'a>(heading: &str, lines: &'a str) -> Option<&'a str> {
    lines.lines().find_map(|line| line.strip_prefix("  ")?.strip_prefix(heading)).map(str::trim)
}

/// `stderr` may hold several recorders' lines, or none. Only a file's last recording can still be checked.
pub fn check(scratch: &Scratch, stderr: &str) {
    let mut checked = Vec::new();
    for lines in stderr.rsplit("trace: wrote ") {
        let file = lines.lines().next().and_then(|line| line.rsplit_once(" (")).map(|(file, _)| file);
        let (Some(file), Some(events), Some(lost)) = (file, after("events ", lines), after("lost ", lines))
        else {
            continue;
        };
        // A script may have recorded in another folder, or on a disk that only it could see.
        if checked.contains(&file) || !scratch.path(file).metadata().is_ok_and(|file| file.len() > 0) {
            continue;
        }
        checked.push(file);
        let counts = events.split(", ").filter_map(|count| count.split_once(' '));
        let events: Value = counts.map(|(count, source)| (source, number(count))).collect();
        let summary = scratch.open(file).summary();
        assert_eq!((&summary["events"], &summary["lost"]), (&events, &json!(number(lost))), "{stderr}");
    }
}
