//! The warnings about events that were lost, and limits that were reached.

use super::advice;
use super::warnings::{Warned, Warnings};
use crate::outcome::Warning;
use crate::output::Tally;
use trace_format::ProcessId;
use trace_vocabulary::{LossCause, Source, WarningCode};

pub fn loss(cause: LossCause, source: Source, count: u64) -> Warning {
    let by_count = |one: &'static str, many: &'static str| if count == 1 { one } else { many };
    let (code, what) = match cause {
        LossCause::Unmatched => (
            WarningCode::UnmatchedEnd,
            by_count(
                "end matched no open range, and was ignored",
                "ends matched no open range, and were ignored",
            )
            .into(),
        ),
        LossCause::UnknownRecord => {
            (WarningCode::UnknownRecords, by_count("record was skipped", "records were skipped").into())
        }
        LossCause::NoStack => (
            WarningCode::LimitReached,
            by_count("event was kept without its stack", "events were kept without their stacks").into(),
        ),
        LossCause::Shortened => (
            WarningCode::LimitReached,
            by_count("name or payload was shortened", "names or payloads were shortened").into(),
        ),
        _ => (
            if matches!(cause, LossCause::Limit | LossCause::NoTrack) {
                WarningCode::LimitReached
            } else {
                WarningCode::EventsLost
            },
            format!("{} lost: {}", by_count("event was", "events were"), cause.title()),
        ),
    };
    Warning { code, message: format!("{count} {source} {what}\n{}", advice::missing(cause, source)) }
}

/// With capture windows, each window's trace warns of its own lost events, so those are left out here.
pub fn warn(has_windows: bool, tally: &Tally, warnings: &mut Warnings) {
    for (&(cause, source), &count) in &tally.missing {
        if !(has_windows && cause.loses_events()) {
            let Warning { code, message } = loss(cause, source, count);
            warnings.add(code, ProcessId::NONE, &message.lines().collect::<Vec<_>>());
        }
    }
}

/// Each new wording adds a string to the trace. So until this `is_last`, the count is updated only when it has doubled.
pub fn warn_of_overflow(stored: &mut Option<(Warned, u64)>, is_last: bool, warnings: &mut Warnings) {
    let count = warnings.catalog.with(|catalog| catalog.over_limit());
    // A flight recorder has deleted all the events that went without.
    if let Some((warned, _)) = stored.take_if(|_| count == 0) {
        warnings.withdraw(warned);
    }
    if count > stored.map_or(0, |(_, told)| if is_last { 0 } else { 2 * told }) {
        let more = if is_last { "" } else { " or more" };
        let headline =
            format!("{count}{more} names, stacks or tracks were past the number that one recording can hold");
        let lines = [
            &*headline,
            "their events are kept under a stand-in name, unless another warning counts them as lost; put what varies in a payload rather than in the name",
        ];
        let warned = stored.map_or_else(
            || warnings.add(WarningCode::LimitReached, ProcessId::NONE, &lines),
            |(warned, _)| warned,
        );
        warnings.reword(warned, &lines);
        *stored = Some((warned, count));
    }
}
