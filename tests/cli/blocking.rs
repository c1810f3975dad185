//! Blocking calls in libc.

use crate::support::*;

fn calls_in(events: &[Event], name: &str) -> Vec<Event> {
    events.iter().filter(|event| event.source == "osrt" && event.name == name).cloned().collect()
}

#[test]
fn slow_calls_are_kept_with_their_callers_and_free_locks_are_not() {
    let scratch = Scratch::new().unprivileged();
    let program = scratch.build("blocking.cpp", &["-D_FORTIFY_SOURCE=2"]);
    // Stacks do not depend on sampling, nor on perf events at all.
    for flags in [&[][..], &["-s", "none"], &["-s", "none", "--cpuctxsw", "none"]] {
        let recording = scratch.record_cleanly(flags, &[&program, "each"]);
        let (calls, events) = (recording.calls("osrt"), recording.events());
        let expected =
            [("usleep", 10), ("poll", 2), ("sem_timedwait", 1), ("futex", 1), ("pthread_mutex_lock", 1)];
        assert_eq!(expected.map(|(name, _)| (name, calls[name])), expected);
        assert!(events.iter().all(|call| call.source != "osrt" || call.end - call.start >= 990));
        for sleep in calls_in(&events, "usleep") {
            assert!(
                sleep.end - sleep.start >= 2_000_000 && sleep.stack[0] == "nap" && sleep.has_caller("main"),
                "{sleep:?}"
            );
        }
        assert_eq!(only(&events, "pthread_mutex_lock").stack[0], "wait_for_holder");
        let folded = recording.export(&["--format", "folded", "--blocked"]);
        let line = folded.lines().find(|line| line.contains(";nap;usleep ")).unwrap();
        assert!(
            line.starts_with("blocking;_start;")
                && line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap() >= 20_000
        );
    }
    assert!(scratch.record(&["--osrt-threshold", "1m", &program, "each"]).calls("osrt").is_empty());
    assert!(!scratch.record(&["--osrt-threshold", "1e6", &program, "each"]).calls("osrt").is_empty());
    assert!(scratch.record(&["-t", "nvtx", &program, "each"]).calls("osrt").is_empty());
    let events = scratch.record(&["-b", "none", &program, "each"]).events_of("osrt");
    assert!(events.len() >= 15 && events.iter().all(|call| call.stack.is_null()));
}

#[test]
fn a_users_own_wrapper_fires_once_a_call() {
    let scratch = Scratch::new();
    let preload = scratch.path(&scratch.build("count_reads.c", &["-shared", "-fPIC"]));
    let scratch = scratch.with("LD_PRELOAD", preload.to_str().unwrap());
    let command = ["dd", "if=/dev/zero", "bs=1", "count=50", "status=none"];
    let recording = scratch.record_cleanly(&["--osrt-threshold", "0"], &command);
    assert_eq!((recording.stdout.matches('r').count(), recording.calls("osrt")["read"]), (50, 50));
}

#[test]
fn allocators_that_lock_and_map_do_not_deadlock() {
    let scratch = Scratch::new();
    for flags in [program("locked_malloc.c"), "-l:libjemalloc.so.2".into()] {
        let compiled = flags.ends_with(".c").then(|| scratch.object(&flags, &["-fno-builtin"]));
        let program = scratch.build("blocking.cpp", &[&compiled.unwrap_or(flags)]);
        assert!(
            scratch.record_cleanly(&["--osrt-threshold", "0"], &[&program, "malloc"]).calls("osrt")["pthread_join"]
                == 64
        );
    }
}

#[test]
fn each_version_of_a_condition_variable_reaches_its_own_code() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("blocking.cpp", &[]), "conditions"]);
    assert_eq!(recording.calls("osrt")["pthread_cond_timedwait"], 2);
}

#[test]
fn sampling_interrupts_nothing_and_errno_is_kept() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("blocking.cpp", &[]), "undisturbed"]);
    assert_eq!(recording.calls("osrt")["poll"], 50);
}

#[test]
fn a_call_may_be_left_by_any_means_or_made_from_any_stack() {
    let scratch = Scratch::new();
    let program = scratch.build("blocking.cpp", &["-fnon-call-exceptions", "-Wl,-z,now"]);
    let recording = scratch.record_cleanly(&[], &[&program, "leaving"]);
    assert_eq!(recording.stdout, "caught 7\ncleaned up\ncancelled: 1\n-1\ndone\n");
    let events = recording.events();
    assert_eq!(calls_in(&events, "read").iter().map(|read| read.open).collect::<Vec<_>>(), [true; 3]);
    let ([handler, fiber, last], pause) =
        (&calls_in(&events, "usleep")[..].as_array().unwrap().clone(), only(&events, "pause"));
    assert!(!pause.open && pause.start < handler.start && handler.end < pause.end);
    assert!(fiber.stack[0] == "nap" && !fiber.open, "{fiber:?}");
    let range = only(&events, "afterwards");
    assert!(range.start <= last.start && last.end <= range.end && last.has_caller("main"));
}

#[test]
fn a_call_may_be_cancelled_or_jumped_out_of_at_any_instruction() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("blocking.cpp", &[]), "random"]);
    assert_eq!((&*recording.stdout, recording.calls("osrt")["poll"]), ("done\n", 10));
}

#[test]
fn a_deadlock_shows_as_two_open_locks_with_their_stacks() {
    let scratch = Scratch::new().unprivileged();
    let program = scratch.build("blocking.cpp", &[]);
    // In the second, the program is dead before the recording ends.
    for command in [
        &["-d", "1", &program, "deadlock"][..],
        &["timeout", "-s", "KILL", "--foreground", "1.5", &program, "deadlock"],
    ] {
        let recording = scratch.try_record(command);
        let locks = calls_in(&recording.events(), "pthread_mutex_lock");
        assert!(locks.len() == 2 && locks[0].tid != locks[1].tid, "{locks:?}");
        assert!(locks.iter().all(|lock| lock.open && lock.stack[0] == "take_both"), "{locks:?}");
        assert!(recording.stats(&["-r", "osrt_sum"]).contains("2 still open at the end: pthread_mutex_lock"));
    }
}
