//! The findings of `trace analyze`, each with the rows and the moments that show it.

use super::layout::RowKind;
use super::model::Timeline;
use crate::findings::analysis::Analysis;
use crate::findings::finding::{Finding, Instance};
use crate::selection::Selection;
use serde_json::{Value, json};
use trace_format::DeviceId;

const MAX_FINDINGS: usize = 100;

impl Timeline {
    fn describe_finding(&self, finding: &Finding) -> Value {
        let one = self.trace(finding.input);
        let strip_of = |thread| one.layout.row_of_thread(thread).map(|row| one.first_strip(row).number());
        let worst = Instance { cost_ns: 0, at: finding.at, thread: finding.thread };
        let describe = |&Instance { at, thread, .. }: &Instance| {
            let strip = strip_of(thread);
            json!({"from": at.from.0, "to": at.to.0, "strip": strip})
        };
        let instances = std::iter::once(&worst).chain(&finding.runners_up).map(describe);
        // A group's queues are in order of how busy they are.
        let queues = one.layout.groups.iter().flat_map(|group| one.layout.rows(group)).filter(|row| {
            matches!(row.kind, RowKind::Queue(track) if finding.device != DeviceId::NONE && one.catalog[track].device == finding.device)
        });
        let mut object = finding.json();
        object["strip"] = strip_of(finding.thread).into();
        object["queue"] =
            queues.max_by_key(|row| row.busyness).map(|row| one.first_strip(row).number()).into();
        object["trace"] = finding.input.into();
        object["instances"] = instances.collect();
        object
    }

    pub(super) fn findings(&self, selection: &Selection) -> Value {
        let analysis = Analysis::of(&self.inputs, selection);
        let findings =
            analysis.findings.iter().take(MAX_FINDINGS).map(|finding| self.describe_finding(finding));
        json!({
            "overview": analysis.overview, "findings": findings.collect::<Value>(), "verdict": analysis.verdict(),
            "notes": analysis.notes,
        })
    }
}
