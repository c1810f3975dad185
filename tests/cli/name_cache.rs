//! The names that are remembered between runs, and the process that finds them.

use crate::support::*;
use rustix::process::Signal;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, SystemTime};

fn shell(scratch: &Scratch, script: &str) -> String {
    succeed(scratch.command("sh").args(["-ec", script]))
}

/// It has a cache of its own, and `stacks`, which is old enough to have all its DWARF converted.
fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.build("stacks.c", &["-g"]);
    shell(&scratch, "touch -d yesterday stacks");
    let cache = scratch.path("cache").display().to_string();
    scratch.with("XDG_CACHE_HOME", &cache)
}

/// Each file in the cache, with its inode, which changes when it is stored again.
fn entries(scratch: &Scratch) -> BTreeMap<PathBuf, u64> {
    let entries = fs::read_dir(scratch.path("cache/trace")).unwrap().flatten();
    entries.map(|entry| (entry.path(), entry.metadata().unwrap().ino())).collect()
}

fn entry_of_program(scratch: &Scratch) -> PathBuf {
    let build_id = shell(scratch, "readelf -n stacks | sed -n 's/.*Build ID: //p'");
    let mut paths = entries(scratch).into_keys();
    paths.find(|path| path.to_string_lossy().contains(build_id.trim())).expect("the program's table")
}

#[track_caller]
fn assert_fully_named(recording: &Recording) {
    let samples = recording.samples();
    let hot = samples.iter().find(|sample| sample.stack[0] == "inlined_loop").expect("an inlined function");
    assert_eq!(hot.stack.as_array().unwrap()[..3], ["inlined_loop", "burn", "main"]);
    assert!(hot.stack.to_string().contains("__libc_start_main"), "{}", hot.stack);
    let source = fs::read_to_string(program("stacks.c")).unwrap();
    let line = 1 + source.lines().position(|line| line.contains("The hot line")).unwrap();
    let row = &recording.report("cpu_line_sum")[0];
    assert_eq!((&row["File"], &row["Line"]), (&program("stacks.c").into(), &line.into()));
}

#[track_caller]
fn record_fully_named(scratch: &Scratch) {
    let recording = scratch.record(&["./stacks", "burn"]);
    recording.assert_clean();
    assert_fully_named(&recording);
}

fn hottest(scratch: &Scratch, args: &[&str]) -> String {
    scratch.record(args).report("cpu_sum")[0]["Function"].as_str().unwrap().into()
}

#[test]
fn a_second_run_takes_its_names_from_the_cache_even_for_new_addresses() {
    let scratch = scratch();
    record_fully_named(&scratch);
    let (entry, before) = (entry_of_program(&scratch), entries(&scratch));
    assert_eq!(scratch.path("cache/trace").metadata().unwrap().mode() & 0o777, 0o700);

    // A table that had not been found would have been stored again.
    record_fully_named(&scratch);
    let samples = scratch.record(&["./stacks", "mixed"]).samples();
    assert!(samples.iter().any(|sample| sample.stack[0] == "compare"));
    assert_eq!(entries(&scratch)[&entry], before[&entry]);
}

#[test]
fn another_file_with_the_same_build_id_size_and_time_gets_its_own_names() {
    let scratch = scratch();
    record_fully_named(&scratch);
    let rename = "sed 's/inlined_loop/INLINED_LOOP/g' stacks >new; chmod +x new; touch -r stacks new";
    shell(&scratch, rename);
    assert_eq!(hottest(&scratch, &["./new", "burn"]), "INLINED_LOOP");
    shell(&scratch, "cp -p new stacks");
    assert_eq!(hottest(&scratch, &["./stacks", "burn"]), "INLINED_LOOP");
}

#[test]
fn a_damaged_or_deleted_cache_is_made_again() {
    let scratch = scratch();
    record_fully_named(&scratch);
    let entry = entry_of_program(&scratch);
    let good = fs::read(&entry).unwrap();
    let mut flipped = good.clone();
    flipped[good.windows(12).position(|bytes| bytes == b"inlined_loop").unwrap()] ^= 1;
    let foreign = fs::read(entries(&scratch).into_keys().find(|path| *path != entry).unwrap()).unwrap();
    for damaged in [&flipped, &good[..good.len() / 2], &[], &foreign] {
        fs::write(&entry, damaged).unwrap();
        record_fully_named(&scratch);
        assert!(fs::read(&entry).unwrap() == good);
    }
    fs::remove_dir_all(scratch.path("cache")).unwrap();
    record_fully_named(&scratch);
    assert!(fs::read(&entry).unwrap() == good);
}

#[test]
fn a_cache_that_cannot_be_written_costs_no_names() {
    let scratch = scratch().unprivileged();
    shell(&scratch, "mkdir -p cache/trace; chmod 500 cache/trace");
    record_fully_named(&scratch);
    assert!(entries(&scratch).is_empty());

    // The limit is 1 MiB, which is less than libc's table.
    shell(&scratch, "chmod 700 cache/trace");
    let limited = scratch
        .command("prlimit")
        .args(["--fsize=1048576", "--"])
        .arg(trace_of(&scratch))
        .args(["record", "-f", "-o", "out", "-t", "none", "./stacks", "burn"])
        .output();
    assert_fully_named(&scratch.recording(limited.unwrap()));
    assert!(entries(&scratch).keys().all(|path| path.extension().unwrap() == "names"));

    record_fully_named(&scratch);
    shell(&scratch, "chmod 400 cache/trace/*; chmod 500 cache/trace");
    record_fully_named(&scratch);
    shell(&scratch, "chmod 700 cache/trace");
}

fn trace_of(scratch: &Scratch) -> PathBuf {
    scratch.command(TRACE).get_program().into()
}

#[test]
fn root_leaves_another_users_cache_alone() {
    require_root();
    let scratch = scratch();
    shell(&scratch, &format!("mkdir cache home; chown {NOBODY} cache"));
    let home = scratch.path("home").display().to_string();
    let scratch = scratch.with("HOME", &home);
    record_fully_named(&scratch);
    assert_eq!(shell(&scratch, "ls cache"), "");
    assert!(shell(&scratch, "ls home/.cache/trace").contains(".names"));
}

#[test]
fn a_debug_file_is_used_once_it_appears_and_no_longer_than_it_stays() {
    let scratch = scratch();
    scratch.build_as("other", "stacks.c", &["-g", "-O1"]);
    shell(&scratch, "mkdir debug; mv stacks whole; strip -p -o stacks whole; mv other debug/stacks.debug");
    let args = ["--symbol-path", "debug", "./stacks", "burn"];
    for _ in 0..2 {
        let warnings = scratch.record(&args).stderr;
        assert!(warnings.contains("[no-symbols]") && warnings.contains("[wrong-build-id]"), "{warnings}");
    }
    assert_eq!(hottest(&scratch, &["./whole", "burn"]), "inlined_loop");
    assert!(hottest(&scratch, &args).starts_with("stacks+0x"));
    shell(&scratch, "mv whole debug/stacks.debug");
    assert_fully_named(&scratch.record(&args));
    shell(&scratch, "rm debug/stacks.debug");
    assert!(hottest(&scratch, &args).starts_with("stacks+0x"));
}

#[test]
fn the_least_recently_used_tables_make_way_for_a_new_one() {
    let scratch = scratch();
    record_fully_named(&scratch);
    let days_ago = |days: u64| SystemTime::now() - Duration::from_secs(days * 86_400);
    let used = entry_of_program(&scratch);
    File::open(&used).unwrap().set_modified(days_ago(9)).unwrap();
    record_fully_named(&scratch);
    let planted = [(1, "1.names"), (2, "2.names"), (3, "3.names"), (4, "4.partial")].map(|(days, name)| {
        let path = scratch.path("cache/trace").join(name);
        let file = File::create(&path).unwrap();
        file.set_len(100 << 20).and_then(|()| file.set_modified(days_ago(days))).unwrap();
        path
    });
    assert_eq!(hottest(&scratch, &[&scratch.build_as("new", "stacks.c", &["-O1"]), "burn"]), "burn");
    assert_eq!(planted.map(|path| path.exists()), [true, true, false, false]);
    assert!(used.exists());
    assert!(entries(&scratch).keys().map(|path| path.metadata().unwrap().len()).sum::<u64>() <= 256 << 20);
}

#[test]
fn two_recorders_fill_one_cache_at_once() {
    let scratch = scratch();
    std::thread::scope(|threads| {
        for name in ["one.trace", "two.trace"] {
            let scratch = &scratch;
            threads.spawn(move || {
                succeed(scratch.command(TRACE).args(["record", "-o", name, "./stacks", "burn"]));
                assert_fully_named(&scratch.open(name));
            });
        }
    });
    let (entry, before) = (entry_of_program(&scratch), entries(&scratch));
    record_fully_named(&scratch);
    assert_eq!(entries(&scratch)[&entry], before[&entry]);
}

/// Starts recording a script that runs once it is given a line. Returns the recorder and its helper's pid.
fn start_with_helper(scratch: &Scratch, script: &str) -> (Child, u32) {
    let recorder = scratch.start_recording(&["sh", "-c", &format!("read line; {script}")]);
    let mut helper = None;
    eventually(|| {
        let found =
            scratch.command("pgrep").args(["-x", "-P", &recorder.id().to_string(), "symbolizer"]).output();
        helper = text(&found.unwrap().stdout).trim().parse().ok();
        helper.is_some_and(|pid: u32| shell(scratch, &format!("chrt -p {pid}")).contains("SCHED_IDLE"))
    });
    (recorder, helper.unwrap())
}

fn go_on(recorder: &mut Child) {
    recorder.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
}

fn has_ended(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok().is_none_or(|stat| stat.contains(") Z "))
}

#[test]
fn names_arrive_and_the_helper_ends_though_it_was_stopped_or_killed() {
    let scratch = scratch();
    for fate in [Signal::STOP, Signal::KILL] {
        let (mut recorder, helper) = start_with_helper(&scratch, "./stacks burn");
        let descriptors = shell(&scratch, &format!("readlink /proc/{helper}/fd/* || true"));
        assert!(descriptors.contains("socket:") && !descriptors.contains("pipe:"), "{descriptors}");
        signal(helper, fate);
        go_on(&mut recorder);
        assert_fully_named(&scratch.recording(recorder.wait_with_output().unwrap()));
        eventually(|| has_ended(helper));
    }
}

#[test]
fn a_crash_of_the_helper_costs_the_names_of_at_most_one_module() {
    let scratch = scratch();
    let (mut recorder, helper) = start_with_helper(&scratch, "./stacks burn; read line");
    signal(helper, Signal::STOP);
    go_on(&mut recorder);
    // The file is brought up to date when questions are asked, so by now the helper has been sent one.
    eventually(|| scratch.open("out.trace").samples().len() > 100);
    signal(helper, Signal::ABORT);
    signal(helper, Signal::CONT);
    eventually(|| has_ended(helper));
    go_on(&mut recorder);
    let recording = scratch.recording(recorder.wait_with_output().unwrap());
    assert!(recording.status == Some(0) && recording.summary()["complete"] == true);
    let later = text(&scratch.trace(&["symbolize", "out.trace"]).stderr);
    // It may have been a module that has no names anyway.
    assert!(later.matches("trace: named ").count() <= 1, "{later}");
    let stacks = recording.export(&["--format", "jsonl"]);
    assert!(stacks.contains("inlined_loop") || stacks.contains("__libc_start_main"));
}

#[test]
fn a_stopped_helper_does_not_hold_up_names_without_bound() {
    let scratch = scratch();
    let script =
        "./stacks burn; sleep 1.5; for n in $(seq 160); do cp /bin/sleep $n; ./$n 0.001; done; read line";
    let (mut recorder, helper) = start_with_helper(&scratch, script);
    signal(helper, Signal::STOP);
    go_on(&mut recorder);
    eventually(|| {
        text(&scratch.trace(&["stats", "out.trace", "-r", "cpu_sum"]).stdout).contains("inlined_loop")
    });
    go_on(&mut recorder);
    assert!(recorder.wait_with_output().unwrap().status.success());
}

#[test]
fn a_killed_recorders_trace_is_named_from_this_machines_files_of_the_same_build() {
    require_root();
    let scratch = scratch();
    let script =
        "./stacks mixed; dd if=/dev/zero of=/dev/null bs=1M count=10000; ./stacks burn; echo; read line";
    let (mut recorder, helper) = start_with_helper(&scratch, script);
    signal(helper, Signal::STOP);
    go_on(&mut recorder);
    BufReader::new(recorder.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    eventually(|| {
        let samples = scratch.open("out.trace").samples();
        samples.chunk_by(|a, b| a.pid == b.pid).filter(|of_one| of_one.len() > 20).count() >= 3
    });
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    eventually(|| has_ended(helper));
    let has =
        |file: &str, name: &str| scratch.open(file).samples().iter().any(|sample| sample.has_caller(name));
    assert!(!has("out.trace", "main") && !has("out.trace", "vfs_read"));

    let named = scratch.trace(&["symbolize", "out.trace"]);
    assert!(text(&named.stderr).contains("addresses in [vdso]"), "{}", text(&named.stderr));
    assert!(["inlined_loop", "vfs_read"].iter().all(|name| has("out-symbolized.trace", name)));
    assert!(entry_of_program(&scratch).exists());

    scratch.build_as("stacks", "stacks.c", &["-g", "-O1"]);
    succeed(scratch.command(TRACE).args(["symbolize", "-f", "out.trace"]));
    assert!(has("out-symbolized.trace", "vfs_read") && !has("out-symbolized.trace", "main"));
}
