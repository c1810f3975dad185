//! Finds the launches at the end of a capture range whose GPU work never arrived.
//!
//! The agent knows what is unfinished only for APIs that it times itself. A driver that reports its own work, as CUPTI
//! does, says nothing until the work has ended. So the only sign is a launch with no work after the last that has some.

use crate::outcome::Warning;
use trace_format::{Catalog, Kind, Merge, Nanos, Order, Trace, Track, Window};
use trace_vocabulary::{Api, Role, WarningCode};

fn count_launches_without_work(source: &Trace, api: Api, window: Window, latest: Nanos) -> usize {
    let catalog: &Catalog = source.catalog();
    let is_of_api = move |track: &Track| &catalog[track.source] == api.name();
    let mut last_launch = None;
    let reach = Window { to: latest, ..window };
    let mut work = Merge::new(source, Order::Start, reach, |kind| kind == Kind::GPU, is_of_api);
    while let Some((segment, event)) = work.next_event() {
        let launch = segment.launch(&event).filter(|launch| launch.start <= window.to);
        last_launch = last_launch.max(launch.map(|launch| launch.end));
    }
    let tail = Window { from: last_launch.unwrap_or_default().max(window.from), ..window };
    let (mut calls, mut count) =
        (Merge::new(source, Order::Start, tail, |kind| kind == Kind::CALL, is_of_api), 0);
    while let Some((_, call)) = calls.next_event() {
        let role = api.row().description.role_of(&catalog[catalog[call.label].name]);
        count += usize::from(call.start > tail.from && call.end <= tail.to && role == Some(Role::Launch));
    }
    count
}

/// `latest` is when the window was written.
pub fn warnings(source: &Trace, window: Window, latest: Nanos) -> impl Iterator<Item = Warning> {
    let catalog = source.catalog();
    let has_tracks = |api: &Api| catalog.tracks().any(|(_, track)| &catalog[track.source] == api.name());
    let reported = Api::ALL.into_iter().filter(|api| api.row().advice.profiling_library.is_some());
    reported.filter(has_tracks).filter_map(move |api| {
        let count = count_launches_without_work(source, api, window, latest);
        (count > 0).then(|| Warning {
            code: WarningCode::TailMissing,
            message: format!(
                "the GPU work of the last {count} {} launches may be missing from this window\n\
                 it had not finished when the window was written, unless those launches failed or went into a graph\n\
                 wait for the GPU inside the capture range",
                api.title()
            ),
        })
    })
}
