//! What programs do to their own process: descriptors, forks, exits, sandboxes, namespaces and sanitizers.

use crate::support::*;
use std::collections::BTreeSet;

#[test]
fn closing_every_descriptor_costs_no_event_and_no_file_is_written_to() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("habits.c", &[]), "close"]);
    assert_eq!(recording.stdout, "0 0,".repeat(50));
    assert_eq!(recording.ranges(), counts(&[("before", 100), ("after", 100_000), ("child", 100)]));
}

#[test]
fn five_hundred_forks_beside_eight_emitting_threads_are_exact() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("habits.c", &[]), "forks"]);
    recording.assert_clean();
    assert_eq!(
        recording.ranges(),
        counts(&[("child", 5000), ("thread", recording.stdout.trim().parse().unwrap())])
    );
}

#[test]
fn exit_handlers_and_destructors_are_recorded() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("habits.c", &[]), "exit"]);
    assert_eq!(
        (recording.ranges(), recording.calls("osrt")["usleep"]),
        (counts(&[("atexit", 10), ("destructor", 10)]), 2)
    );
}

#[test]
fn a_child_survives_its_seccomp_filter_and_strict_mode_with_every_event_kept_or_counted() {
    let scratch = Scratch::new();
    let program = scratch.build("habits.c", &[]);
    let recording = scratch.record(&[&program, "filter"]);
    assert_eq!((&*recording.stdout, recording.warnings()), ("survived\n", vec!["seccomp".into()]));
    assert_eq!(recording.ranges()["confined"], 100_000);

    for flags in
        [&["--when-full", "wait", "--buffer-size", "64K", &program, "filter"][..], &[&program, "strict"]]
    {
        let recording = scratch.record(flags);
        assert!(
            recording.stdout == "survived\n" && recording.warnings().contains(&"seccomp".into()),
            "{}",
            recording.stderr
        );
        let lost =
            recording.events().into_iter().filter(|event| event.kind == "gap" && event.source == "nvtx");
        let lost: u64 = lost.map(|gap| gap.args["lost"].as_u64().unwrap()).sum();
        assert_eq!(recording.ranges().get("confined").unwrap_or(&0) + lost, 100_000);
    }
}

#[test]
fn threads_and_programs_that_start_under_a_filter_survive_and_are_named() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("habits.c", &[]), "sandbox"]);
    assert_eq!((&*recording.stdout, recording.ranges()), ("from a shell\n", counts(&[("before", 10)])));
    assert!(recording.stderr.contains("1 nvtx event was lost: under seccomp"), "{}", recording.stderr);
    assert_eq!(
        recording.untraced(),
        [
            ("sh".into(), "seccomp".into()),
            ("echo".into(), "seccomp".into()),
            ("habits".into(), "seccomp".into())
        ]
    );
}

#[test]
fn programs_built_with_sanitizers_run_and_are_traced() {
    let scratch = Scratch::new();
    for sanitizer in ["-fsanitize=address", "-fsanitize=thread"] {
        // An older ThreadSanitizer cannot start under a newer kernel's random addresses.
        let recording = scratch.record(&["setarch", "-R", &scratch.build("habits.c", &[sanitizer]), "exit"]);
        assert_eq!(recording.ranges(), counts(&[("atexit", 10), ("destructor", 10)]));
        assert!(recording.warnings() == ["api-not-hooked"] && recording.stderr.contains("a sanitizer calls"));
        assert!(!recording.stderr.contains("Sanitizer"), "{}", recording.stderr);
    }
}

#[test]
fn two_children_that_are_each_pid_1_are_two_processes() {
    require_root();
    let scratch = Scratch::new();
    let events = scratch.record_cleanly(&[], &[&scratch.build("habits.c", &[]), "namespaces"]).events();
    let owners = ["first", "second"].map(|name| {
        let owners: BTreeSet<_> =
            events.iter().filter(|event| event.name == name).map(|event| (event.pid, event.tid)).collect();
        assert_eq!(owners.len(), 1);
        owners.into_iter().next().unwrap()
    });
    assert_ne!(owners[0], owners[1]);
    for owner in owners {
        assert!(
            events.iter().filter(|event| event.kind == "sample" && (event.pid, event.tid) == owner).count()
                > 100
        );
    }
}

#[test]
fn ten_million_names_meet_a_stated_limit_in_bounded_memory() {
    let scratch = Scratch::new();
    let command = [
        TRACE,
        "record",
        "-o",
        "out",
        "--when-full",
        "wait",
        "-s",
        "none",
        &scratch.build("habits.c", &[]),
        "names",
        "10000000",
    ];
    let recording = scratch
        .recording(scratch.command("time").args(["-o", "peak", "-f", "%M"]).args(command).output().unwrap());
    assert!(
        recording.stderr.contains("10,000,000 nvtx") && recording.stderr.contains("warning[limit-reached]"),
        "{}",
        recording.stderr
    );
    let peak_kb: u64 = std::fs::read_to_string(scratch.path("peak")).unwrap().trim().parse().unwrap();
    assert!(peak_kb < 600_000, "{peak_kb}");
}

#[test]
fn a_program_can_lower_its_limit_on_address_space_and_lock_its_memory() {
    require_root();
    let scratch = Scratch::new();
    let program = scratch.build("habits.c", &[]);
    assert_eq!(scratch.record_cleanly(&[], &[&program, "limit"]).ranges(), counts(&[("limited", 100_000)]));
    let locked_kb: u64 = scratch.record(&[&program, "lock"]).stdout.trim().parse().unwrap();
    assert!(locked_kb < 50_000, "{locked_kb}");
}
