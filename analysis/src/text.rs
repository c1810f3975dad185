//! Numbers and names, for people to read.

use std::borrow::Cow;
use trace_format::Overhead;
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

/// Replaces what is inside brackets, from `depth` levels in, with an ellipsis.
fn collapse_brackets(name: &str, [open, close]: [char; 2], depth: usize) -> String {
    let (mut short, mut level) = (String::new(), 0_usize);
    for letter in name.chars() {
        level = level.saturating_sub((letter == close).into());
        if level < depth {
            short.push(letter);
        } else if !short.ends_with('…') {
            short.push('…');
        }
        level += usize::from(letter == open);
    }
    short
}

/// Fits a C++ function's name into `max_width` columns, giving up the parts that say least first: the return
/// type and parameters, then namespaces, then template arguments from the inside out.
pub(crate) fn shorten_function(name: &str, max_width: usize) -> Cow<'_, str> {
    if width(name) <= max_width {
        return name.into();
    }
    let bare = name.strip_prefix("void ").unwrap_or(name).replace("(anonymous namespace)::", "");
    let bare = collapse_brackets(&bare, ['(', ')'], 1);
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let pieces = bare.split_inclusive("::").map(|piece| match piece.strip_suffix("::") {
        Some(scope) if scope.ends_with(is_word) => scope.trim_end_matches(is_word),
        _ => piece,
    });
    let unscoped: String = pieces.collect();
    let collapsed = (2..=4).rev().map(|depth| collapse_brackets(&unscoped, ['<', '>'], depth));
    // Template arguments are often what tells two kernels apart, so some are better than none.
    let fitting = [bare].into_iter().chain(collapsed).find(|candidate| width(candidate) <= max_width);
    fitting
        .unwrap_or_else(|| clip(&collapse_brackets(&unscoped, ['<', '>'], 2), max_width).into_owned())
        .into()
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

    #[test]
    fn a_long_kernel_name_keeps_what_sets_it_apart() {
        let name = "void at::native::(anonymous namespace)::elementwise_kernel<4, at::native::FillFunctor<float>, \
                    std::array<char*, 1ul> >(int, at::native::FillFunctor<float>, std::array<char*, 1ul>)";
        assert_eq!(
            shorten_function(name, 70),
            "elementwise_kernel<4, FillFunctor<float>, array<char*, 1ul> >(…)"
        );
        assert_eq!(shorten_function(name, 55), "elementwise_kernel<4, FillFunctor<…>, array<…> >(…)");
        assert_eq!(shorten_function(name, 30), "elementwise_kernel<4, FillFun…");
        assert_eq!(shorten_function("void add(int)", 30), "void add(int)");
    }
}
