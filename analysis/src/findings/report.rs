//! Writes findings for people, or for programs.

use super::analysis::Analysis;
use super::finding::Finding;
use super::words::time;
use crate::text;
use serde_json::Value;
use std::io::{self, Write};

const SHOWN: usize = 10;

impl Analysis {
    /// What could not be looked at goes to `remarks`.
    pub fn write_json(&self, out: &mut dyn Write, remarks: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{:#}", self.findings.iter().map(Finding::json).collect::<Value>())?;
        self.notes.iter().try_for_each(|note| writeln!(remarks, "note: {}", text::inert(note)))
    }

    pub fn write_readable(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = self.overview.join(&String::new());
        if self.findings.is_empty() {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.push(self.verdict());
        }
        for (number, Finding { rule, cost_ns, at, cause, evidence, advice, .. }) in
            (1..).zip(&self.findings).take(SHOWN)
        {
            if !lines.is_empty() {
                lines.push(String::new());
            }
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
        if !self.notes.is_empty() {
            lines.push(String::new());
        }
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        lines.iter().try_for_each(|line| writeln!(out, "{}", text::inert(line)))
    }
}
