//! Writes findings for people, or for programs.

use super::words::time;
use super::{Analysis, Finding};
use crate::text;
use serde_json::{Value, json};
use std::io::{self, Write};

const SHOWN: usize = 10;

impl Finding {
    pub fn json(&self) -> Value {
        json!({
            "rule": self.rule, "cost_ns": self.cost_ns, "start_ns": self.at.from.0, "end_ns": self.at.to.0,
            "cause": self.cause, "advice": self.advice, "evidence": self.evidence,
        })
    }
}

impl Analysis {
    /// The line for when there are no findings.
    pub(crate) fn verdict(&self) -> String {
        match () {
            _ if self.is_empty => "There are no events to analyze.".into(),
            _ if self.overview.is_empty() => {
                "Nothing stands out; `trace stats` says where the CPU's time went.".into()
            }
            _ => format!("Nothing stands out: {}.", self.overview.join("; ")),
        }
    }

    /// What could not be looked at goes to `remarks`.
    pub fn write_json(&self, out: &mut dyn Write, remarks: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{:#}", self.findings.iter().map(Finding::json).collect::<Value>())?;
        self.notes.iter().try_for_each(|note| writeln!(remarks, "note: {}", text::inert(note)))
    }

    pub fn write_readable(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = Vec::new();
        match self.findings.is_empty() {
            true => lines.push(self.verdict()),
            false => lines.extend(self.overview.iter().map(|clause| format!("{clause}."))),
        }
        for (number, Finding { rule, cost_ns, at, cause, evidence, advice, .. }) in
            (1..).zip(&self.findings).take(SHOWN)
        {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(format!("{number}. [{rule}] {}: {cause}", time(*cost_ns)));
            lines.extend(evidence.iter().map(|line| format!("   {line}")));
            lines.push(format!(
                "   worst: --from {:.6} --to {:.6}",
                at.from.0 as f64 / 1e9,
                at.to.0 as f64 / 1e9
            ));
            lines.push(format!("   try: {advice}"));
        }
        if self.findings.len() > SHOWN {
            lines.extend([
                String::new(),
                format!("There are {} more, which `-f json` lists.", self.findings.len() - SHOWN),
            ]);
        }
        lines.extend((!self.notes.is_empty()).then(String::new));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines.iter().try_for_each(|line| writeln!(out, "{}", text::inert(line)))
    }
}
