//! What to try, for each way in which a thread can hold a GPU up.

use super::survey::Survey;
use crate::activity::Activity;
use trace_vocabulary::Role;

pub const GIL_ADVICE: &str =
    "move the holder's work to another process, or into code that releases the GIL, as NumPy's does";

/// One thing to try, for a thread that held the GPU up in this way.
pub fn advice(activity: Activity, survey: &Survey) -> &'static str {
    let role = activity.call().and_then(|call| survey.role(call));
    match (activity, role) {
        (Activity::Running, _) => {
            "make that code quicker, or do it ahead on another thread while the GPU works"
        }
        (Activity::WaitingForGil, _) => GIL_ADVICE,
        (Activity::Preempted, _) => {
            "give this thread a core of its own: run fewer threads or processes beside it, or pin it"
        }
        (Activity::Queued, _) => {
            "keep more work queued, so that the driver's delay and waits for other queues are hidden"
        }
        (Activity::UnknownState, _) => "analyze this trace with the newer version that recorded it",
        (Activity::LaunchNotTraced, _) => {
            "record from before these launches, or leave this time out with --from"
        }
        (Activity::PageMigration, _) => {
            "move the data in one piece before it is needed, as with cudaMemPrefetchAsync, or keep it on one side"
        }
        (Activity::WaitingForRanks(..), _) => {
            "give `trace analyze` every rank's trace, to find the one that is late"
        }
        (_, Some(Role::Sleep)) => "take the sleep out, or wait for the event that it stands for",
        (_, Some(Role::Lock)) => "hold that lock for less time elsewhere, or launch without taking it",
        (_, Some(Role::Await | Role::Join)) => {
            "speed up or add to the threads that it waits for, and let them work further ahead"
        }
        (Activity::Blocked(..), _) => "do this on another thread, ahead of when the GPU needs it",
        (_, Some(Role::Present)) => {
            "if the frame rate is the display's, nothing is wrong; otherwise keep another frame in flight"
        }
        (_, Some(Role::Sync)) => "launch the next work before waiting for the last",
        (_, Some(Role::Allocate)) => "make these once, and reuse them",
        (_, Some(Role::Compile)) => "compile at start-up or on another thread, and keep the result",
        _ => "call it less often, with more work in each call",
    }
}
