//! The collector's stages: parallel draining, known stacks, and the kernel's two ways to context switches.

use crate::support::*;
use rustix::process::Signal;
use std::io::{BufRead, BufReader, Write};
use trace_collector::RecordedRings;

#[test]
fn recorded_rings_give_the_same_events_on_any_number_of_threads() {
    const COUNT: u64 = 30_000;
    let scratch = Scratch::new();
    let program = scratch.path(&scratch.build("load.c", &[]));
    let rings =
        RecordedRings::record(AGENT, &[program.to_str().unwrap(), "nest", &COUNT.to_string()]).unwrap();
    let events = [1, 2, 4].map(|threads| {
        let file = format!("{threads}.trace");
        let (_, workers) =
            rings.replay(threads, std::fs::File::create(scratch.path(&file)).unwrap()).unwrap();
        assert_eq!(workers, threads);
        let recording = scratch.open(&file);
        recording.assert_clean();
        let threads = [("thread 0", 1), ("thread 1", 1), ("thread 2", 1), ("thread 3", 1)];
        let expected =
            [&[("outer", 10 * COUNT), ("inner", 10 * COUNT), ("handed over", 4)], &threads[..]].concat();
        assert_eq!((recording.ranges(), &recording.summary()["open"]), (counts(&expected), &0.into()));
        let mut lines: Vec<_> = recording.export(&["--format", "jsonl"]).lines().map(String::from).collect();
        lines.sort_unstable();
        lines
    });
    assert!(events[0] == events[1] && events[0] == events[2]);
}

#[test]
fn a_stack_that_was_seen_before_is_not_copied_and_is_never_taken_for_another() {
    const TURNS: usize = 600;
    let scratch = Scratch::new();
    let program = scratch.build("load.c", &[]);
    let mut recorder =
        scratch.start_recording(&["--buffer-size", "1M", "-s", "none", &program, "callers", "600"]);
    let (mut input, mut output) =
        (recorder.stdin.take().unwrap(), BufReader::new(recorder.stdout.take().unwrap()));
    let mut run = |letter: &[u8]| {
        input.write_all(letter).unwrap();
        output.read_line(&mut String::new()).unwrap();
    };
    let sleeps = || scratch.open("out.trace").calls("osrt").get("usleep").copied();
    // The first turns wait for the program's tables. The second are unwound at once, and the agent is told of them.
    for so_far in [6, 12] {
        run(b"w");
        eventually(|| sleeps() == Some(so_far));
    }
    // With nobody draining it, the ring has room for 25 copies.
    signal(recorder.id(), Signal::STOP);
    run(b"x");
    signal(recorder.id(), Signal::CONT);
    drop(input);

    let recording = scratch.recording(recorder.wait_with_output().unwrap());
    recording.assert_clean();
    let events = recording.events();
    let sleeps: Vec<_> = events.iter().filter(|event| event.name == "usleep").collect();
    assert_eq!(sleeps.len(), 12 + TURNS);
    for (turn, sleep) in sleeps.iter().enumerate() {
        let caller = if turn % 3 == 0 { "left" } else { "right" };
        assert_eq!(sleep.stack.as_array().unwrap()[..3], ["nap", "middle", caller], "turn {turn}");
        assert!(sleep.has_caller("main"), "turn {turn}");
    }
}

#[test]
fn a_fiber_survives_its_neighbours_stack_being_unmapped() {
    let scratch = Scratch::new();
    let mut recorder = scratch.start_recording(&["-s", "none", &scratch.build("bare_fiber.c", &[])]);
    let mut input = recorder.stdin.take().unwrap();
    // By the second sleep the collector has the program's tables, and could tell the agent of the stack.
    for so_far in [1, 2, 3] {
        input.write_all(b"s").unwrap();
        eventually(|| scratch.open("out.trace").calls("osrt").get("usleep") == Some(&so_far));
    }
    input.write_all(b"us").unwrap();
    drop(input);
    let recording = scratch.recording(recorder.wait_with_output().unwrap());
    assert_eq!((recording.status, recording.calls("osrt")["usleep"]), (Some(0), 4));
}

#[test]
fn without_perf_events_a_library_is_known_as_soon_as_it_is_loaded() {
    let scratch = Scratch::new();
    let [first, other] = ["first", "other"].map(|name| {
        scratch.build_as(name, "plugin.c", &["-shared", "-fPIC", &format!("-DNAME={name}"), "-DSECONDS=0.04"])
    });
    let mut command = scratch.command(scratch.build("without_perf.c", &[]));
    command.args([TRACE, "record", "-o", "out", &scratch.build("stacks.c", &[]), "plugins", &first, &other]);
    let events = scratch.recording(command.output().unwrap()).events();
    let sleepers = events.iter().filter(|event| event.name == "usleep").map(|event| &event.stack[0]);
    assert_eq!(sleepers.collect::<Vec<_>>(), ["first", "other"]);
}

/// Records as root, by way of BPF and then with that refused.
fn each_switch_source(args: &[&str], check: impl Fn(&Recording)) {
    require_root();
    let scratch = Scratch::new();
    let program = scratch.build("load.c", &[]);
    let without_bpf = scratch.build("without_perf.c", &["-DREFUSED=SYS_bpf"]);
    let first_choice = if cfg!(target_arch = "x86_64") { "BPF" } else { "perf events" };
    for (wrapper, source) in [("env", first_choice), (&*without_bpf, "perf events")] {
        let mut command = scratch.command(wrapper);
        let output = command.args([TRACE, "record", "-v", "-f", "-o", "out", &program]).args(args).output();
        let recording = scratch.recording(output.unwrap());
        assert!(
            recording.stderr.contains(&format!("context switches through {source}")),
            "{}",
            recording.stderr
        );
        recording.assert_clean();
        check(&recording);
    }
}

#[test]
fn every_switch_is_recorded_with_its_waker_and_no_other_process_is() {
    let mut stranger = std::process::Command::new("sh").args(["-c", "while :; do :; done"]).spawn().unwrap();
    let result = std::panic::catch_unwind(|| {
        each_switch_source(&["pipes", "5000"], |recording| {
            let (switches, events) = (recording.column("thread_sum", "Name", "Switches"), recording.events());
            assert!(
                switches.len() == 2 && switches.values().all(|count| (5000..10_000).contains(count)),
                "{switches:?}"
            );
            let pid = events.iter().find(|event| event.kind == "switch").unwrap().pid;
            assert!(
                events.iter().all(|event| event.pid == pid || (event.kind == "counter" && event.pid == 0))
                    && events.iter().any(|event| event.kind == "sample")
            );
            // In each round trip, at least one of the two has to sleep until the other wakes it.
            let is_by_other =
                |wait: &&Event| wait.args["waker_tid"].as_u64().is_some_and(|waker| waker != wait.tid);
            assert!(
                events.iter().filter(|event| event.name == "blocked").filter(is_by_other).count() >= 4900
            );
            let states: Vec<_> =
                events.iter().filter(|event| event.kind == "switch" && event.tid == pid).collect();
            assert!(states.windows(2).all(|pair| pair[0].end == pair[1].start || pair[0].end == pair[1].end));
        });
    });
    stranger.kill().unwrap();
    stranger.wait().unwrap();
    result.unwrap();
}

#[test]
fn a_timer_is_not_blamed_on_the_thread_that_it_interrupted() {
    each_switch_source(&["timers", "20"], |recording| {
        let events = recording.events();
        let (mut woken, mut unreported) = (0, 0);
        for sleep in events.iter().filter(|event| event.name == "nanosleep") {
            let is_inside =
                |wait: &&Event| wait.tid == sleep.tid && sleep.start <= wait.start && wait.end <= sleep.end;
            for wait in events.iter().filter(|event| event.name == "blocked").filter(is_inside) {
                // A kernel may leave out the occasional wake-up, and then the wait has no waker.
                let waker = &wait.args["woken_by"];
                assert!(waker == "an interrupt" || waker.is_null(), "{wait:?}");
                woken += u32::from(waker == "an interrupt");
                unreported += u32::from(waker.is_null());
            }
        }
        assert!(woken >= 15 && unreported <= 2, "{woken} by an interrupt, {unreported} with no waker");
    });
}

#[test]
fn switches_that_the_kernel_drops_are_counted() {
    require_root();
    let scratch = Scratch::new();
    let script = format!("read line; {} pipes 60000; touch done", scratch.build("load.c", &[]));
    let mut recorder = scratch.start_recording(&["-s", "none", "-t", "none", "sh", "-c", &script]);
    signal(recorder.id(), Signal::STOP);
    drop(recorder.stdin.take());
    eventually(|| scratch.path("done").exists());
    signal(recorder.id(), Signal::CONT);
    let recording = scratch.recording(recorder.wait_with_output().unwrap());
    let kept: u64 = recording.column("thread_sum", "Name", "Switches").values().sum();
    let lost = recording.summary()["lost"].as_u64().unwrap();
    assert!(kept < 120_000 && kept + lost >= 120_000, "{kept} {lost}");
    assert_eq!(recording.warnings(), ["no-events", "events-lost"]);
}
