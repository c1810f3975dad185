//! The agent starts, whether it is loaded late or is called before its constructor.

use crate::support::*;

#[test]
fn an_agent_that_is_loaded_into_a_running_process_records_from_when_it_is_given_a_session() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("late_start.c", &[])]);
    assert_eq!(recording.stdout, "0 1\n");
    assert_eq!(recording.calls("osrt")["usleep"], 3);
}

#[test]
fn a_constructor_that_runs_before_the_agents_is_recorded_and_so_is_its_child() {
    let scratch = Scratch::new();
    let library = scratch.build_as("libearly.so", "early_constructor.c", &["-shared", "-fPIC", "-DLIBRARY"]);
    let program = scratch.build("early_constructor.c", &["-rdynamic", "-Wl,--no-as-needed", &library]);
    let recording = scratch.record(&[&program]);
    assert_eq!((recording.ranges(), recording.untraced()), (counts(&[("early", 1)]), vec![]));
    assert!(recording.calls("osrt").keys().any(|call| call.ends_with("nanosleep")));
}
