//! Numbers and names, for people to read.

use std::borrow::Cow;
use trace_format::Overhead;
use trace_vocabulary::Unit;
use unicode_width::UnicodeWidthChar;

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = match value.abs() {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, &["ns", "µs", "ms", "s"])
}

/// In powers of 1000.
pub fn size(bytes: f64) -> String {
    scaled(bytes, &["B", "kB", "MB", "GB", "TB"])
}

/// A counter's reading. Bytes, times and frequencies get a scale, and anything else is a bare number.
pub fn quantity(value: f64, unit: &str) -> String {
    match Unit::from_name(unit) {
        Some(Unit::Bytes) => size(value),
        Some(Unit::BytesPerSecond) => format!("{}/s", size(value)),
        Some(Unit::Nanoseconds) => duration(value),
        Some(Unit::Hertz) => scaled(value, &["Hz", "kHz", "MHz", "GHz"]),
        _ if value.abs() < 1.0 && value != 0.0 => format!("{value:.3}"),
        _ => format!("{value:.1}"),
    }
}

/// With commas between thousands.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// Such as `1,000 nvtx, 20 samples`.
pub fn event_counts<'a>(counts: impl Iterator<Item = (&'a str, u64)>) -> String {
    let counts: Vec<_> = counts.map(|(source, number)| format!("{} {source}", count(number))).collect();
    if counts.is_empty() { "none".into() } else { counts.join(", ") }
}

/// What a recording cost, as lines on the recorder and on what it added to the program, each with its heading.
pub fn overhead(overhead: &Overhead) -> Vec<(&'static str, String)> {
    /// The recorder's start-up and shutdown take less than this, unless it had to look up function names.
    const NOTABLE_NS: u64 = 100_000_000;
    let Overhead {
        recorder_cpu_ns: recorder,
        competing_cpu_ns: competing,
        program_cpu_ns: program,
        added_ns,
    } = overhead;
    let time = |nanoseconds: u64| duration(nanoseconds as f64);
    // A percentage of 100 or more only means that the program hardly ran, so it is left out.
    let share = |part: u64| match 100.0 * part as f64 / *program as f64 {
        percent if percent < 100.0 => format!(" ({percent:.1}%)"),
        _ => String::new(),
    };
    let beside = if *program > 0 {
        format!(", beside the program's {}{}", time(*program), share(*recorder))
    } else {
        String::new()
    };
    let mut lines = vec![("recorder", format!("{} of CPU time in the whole run{beside}", time(*recorder)))];
    if let aside @ NOTABLE_NS.. = recorder.saturating_sub(*competing) {
        let why =
            "it ran on an idle CPU, or before or after the program (a first run looks up function names)";
        lines.push(("", format!("{} of that did not slow the program: {why}", time(aside))));
    }
    let mut sources: Vec<_> = added_ns.iter().collect();
    sources.sort_by_key(|&(_, &added)| std::cmp::Reverse(added));
    let total = added_ns.values().copied().fold(0, u64::saturating_add);
    let worth_naming = sources.iter().filter(|&&(_, &added)| added >= total / 100);
    let parts: Vec<_> = worth_naming.map(|&(source, &added)| format!("{source} {}", time(added))).collect();
    if total > 0 {
        lines.push((
            "added",
            format!("about {} to the program{}: {}", time(total), share(total), parts.join(", ")),
        ));
    }
    lines
}

/// Escapes the characters that a terminal would act on, so that a traced program's text is safe to print.
pub fn inert(text: &str) -> Cow<'_, str> {
    let acts = |letter: char| {
        letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    text.chars()
        .map(|letter| if acts(letter) { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}

/// A warning as it is printed, without a final newline.
pub fn warning(code: &str, message: &str) -> String {
    let lines: Vec<_> = message.lines().map(inert).collect();
    format!("warning[{}]: {}", inert(code), lines.join("\n  "))
}

pub(crate) fn width(text: &str) -> usize {
    text.chars().map(|letter| letter.width().unwrap_or(0)).sum()
}

/// Cuts text to `max_width` columns.
pub(crate) fn clip(text: &str, max_width: usize) -> Cow<'_, str> {
    if width(text) <= max_width {
        return text.into();
    }
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0);
        used < max_width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_figures_and_a_unit() {
        let shown = [12.0, 999.4, 999.5, 12_345.0, 1_234_567.0, 7.2e12].map(duration);
        assert_eq!(shown, ["12 ns", "999 ns", "1.00 µs", "12.3 µs", "1.23 ms", "7200 s"]);
        assert_eq!([count(999), count(1_002_003)], ["999", "1,002,003"]);
    }

    #[test]
    fn escape_codes_are_spelt_out() {
        assert_eq!(inert("a\x1b[2J\n\u{9b}é\u{202e}"), r"a\u{1b}[2J\n\u{9b}é\u{202e}");
    }
}
