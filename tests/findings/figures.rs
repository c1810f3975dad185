//! Holds the figures in a finding's text against its cost, its worst instance and the overview. Every finding that these
//! tests see goes through here.

use crate::analyze;
use crate::support::*;
use serde_json::Value;

/// The time at the start of some words, such as `1.20 ms`, in nanoseconds.
fn time_in(words: &[&str]) -> Option<f64> {
    let unit = words.get(1)?.trim_end_matches([',', ';', ':', ')', '.']);
    let power = ["ns", "µs", "ms", "s"].iter().position(|known| *known == unit)?;
    Some(words[0].trim_start_matches('(').replace(',', "").parse::<f64>().ok()? * 1000_f64.powi(power as i32))
}

fn time_after(text: &str, start: &str) -> Option<f64> {
    time_in(&text.split_once(start)?.1.split_whitespace().collect::<Vec<_>>())
}

fn word_before<'a>(text: &'a str, end: &str, back: usize) -> Option<Vec<&'a str>> {
    let words: Vec<_> = text.split_once(end)?.0.split_whitespace().collect();
    Some(words[words.len().checked_sub(back)?..].to_vec())
}

fn percent_before(text: &str, end: &str) -> Option<f64> {
    word_before(text, end, 1)?[0].replace(',', "").parse().ok()
}

fn is_near(shown: f64, exact: f64) -> bool {
    (shown - exact).abs() <= 0.006 * exact + 1.0
}

/// Each table of the overview adds up to 100%, and to the time in its heading.
fn check_overview(readable: &str) {
    for paragraph in readable.split("\n\n") {
        let (heading, rows) = paragraph.split_once('\n').unwrap_or_default();
        let Some(whole) = time_after(heading, "time went, in the ").or(time_after(heading, ") took ")) else {
            continue;
        };
        let rows: Vec<Vec<_>> = rows.lines().map(|row| row.split_whitespace().collect()).collect();
        let percent: u32 = rows.iter().map(|row| row[0].trim_end_matches('%').parse::<u32>().unwrap()).sum();
        let time: f64 = rows.iter().map(|row| time_in(&row[1..]).unwrap()).sum();
        assert!(percent == 100 && (time - whole).abs() <= 0.02 * whole + 5.0, "{paragraph}");
    }
}

pub fn check(scratch: &Scratch, files: &[&str], findings: &[Value]) {
    let readable = analyze(scratch, files);
    check_overview(&readable);
    let run = time_after(&readable, "time went, in the ").filter(|_| files.len() == 1);
    let steady = word_before(&readable, " of steady state", 2).and_then(|words| time_in(&words));
    let steady = steady.filter(|_| readable.matches(" of steady state").count() == 1);
    for finding in findings {
        let lines = [&finding["cause"]].into_iter().chain(finding["evidence"].as_array().unwrap());
        let text = lines.map(|line| line.as_str().unwrap()).collect::<Vec<_>>().join("\n");
        let number = |key: &str| finding[key].as_f64().unwrap();
        let (cost, worst) = (number("cost_ns"), number("end_ns") - number("start_ns"));
        let holds = |claim: &str, is_true: Option<bool>| {
            assert!(is_true != Some(false), "{claim}: {finding:#}\n{readable}")
        };
        for words in ["the worst lasted ", "of up to ", "one took ", "one took at least "] {
            holds(words, time_after(&text, words).map(|shown| is_near(shown, worst)));
        }
        // A compilation counts from its own process's steady state to the end of the run.
        let steady = steady.filter(|_| finding["rule"] != "compile");
        // This one says for how long threads competed, of which each lost only a part.
        let run = run.filter(|_| finding["rule"] != "oversubscribed");
        for (words, whole) in [("% of the run", run), ("% of the steady state", steady)] {
            let exact = whole.map(|whole| 100.0 * cost / whole);
            holds(words, percent_before(&text, words).zip(exact).map(|(shown, exact)| is_near(shown, exact)));
        }
        if let Some(count) = [" gap", " wait", " call"]
            .iter()
            .find_map(|noun| percent_before(&text, &format!("{noun}s; the worst")))
        {
            holds("the count", Some(cost <= count * worst));
        }
        for line in text.lines().filter(|line| line.contains("one took ")) {
            let took = time_after(line, "one took ").or(time_after(line, "at least "));
            holds("a part", time_after(line, ": for ").zip(took).map(|(part, took)| part <= 1.01 * took));
        }
        for line in text.lines().filter(|line| {
            line.starts_with("of its ") || line.starts_with("woken by") || line.starts_with("by time")
        }) {
            let shares = line
                .split(' ')
                .filter_map(|word| word.trim_end_matches(',').strip_suffix('%')?.parse::<u32>().ok());
            holds("the shares", Some(shares.sum::<u32>() <= 102));
        }
        if finding["rule"] == "startup" && text.contains("mostly") {
            holds("mostly", time_after(&text, "\n").map(|largest| largest >= 0.49 * cost));
        }
    }
}
