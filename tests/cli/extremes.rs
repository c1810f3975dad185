//! Programs that pass a limit, outrun the recorder or move their code. The result is exact, or a warning says why not.

use crate::support::*;
use rustix::process::Signal;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

/// Records `extremes unwatched`, and wakes the recorder well after the program has exited.
fn unwatched<'a>(scratch: &'a Scratch, flags: &[&str], children: &str) -> Recording<'a> {
    let program = scratch.build("extremes.c", &[]);
    let mut command = scratch.command(TRACE);
    command.args(["record", "-f", "-o", "out"]).args(flags).args([&program, "unwatched", children]);
    let mut recorder = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(recorder.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    std::thread::sleep(Duration::from_secs(1));
    signal(recorder.id(), Signal::CONT);
    scratch.recording(recorder.wait_with_output().unwrap())
}

#[test]
fn ranges_past_the_limit_on_tracks_are_counted_as_lost() {
    const THREADS: u64 = 16_800;
    let scratch = Scratch::new();
    let (program, threads) = (scratch.build("extremes.c", &[]), THREADS.to_string());
    let flags = ["--strict", "--when-full", "wait", "-t", "nvtx", "-s", "none", "--cpuctxsw", "none"];
    let recording = scratch.try_record(&[&flags[..], &[&program, "tracks", &threads]].concat());
    let summary = recording.summary();
    let [kept, lost] = [&summary["events"]["nvtx"], &summary["lost"]].map(|count| count.as_u64().unwrap());
    assert_eq!((recording.status, kept + lost), (Some(125), THREADS * 251), "{}", recording.stderr);
    assert!(lost > 0 && recording.stderr.contains("too many tracks"));
}

#[test]
fn a_flight_recorder_keeps_the_programs_last_moments_however_late_it_notices_them() {
    let scratch = Scratch::new();
    for cpu_flags in [&[][..], &["-s", "none", "--cpuctxsw", "none"]] {
        let flags = [cpu_flags, &["--keep-last", "500ms", "--snapshot-on", "slow>10ms"]].concat();
        assert_eq!(unwatched(&scratch, &flags, "0").ranges(), counts(&[("slow", 1)]));
        assert_eq!(scratch.open("out.1.trace").ranges(), counts(&[("slow", 1)]));
    }
}

#[test]
fn a_flight_recorder_with_no_perf_events_ends_with_the_program_and_not_with_its_last_call() {
    let scratch = Scratch::new();
    let flags = ["-t", "nvtx", "-s", "none", "--cpuctxsw", "none", "--keep-last", "500ms"];
    let script = "import nvtx, time; nvtx.mark('early'); nvtx.push_range('quiet'); time.sleep(1.5)";
    let events = scratch.record(&[&flags[..], &[&python(), "-c", script]].concat()).events_of("nvtx");
    assert_eq!(events.iter().map(|event| &*event.name).collect::<Vec<_>>(), ["quiet"]);
}

#[test]
fn processes_that_find_the_recorder_stopped_and_its_queue_full_run_on_and_are_counted() {
    let scratch = Scratch::new();
    let recording = unwatched(&scratch, &["-t", "nvtx", "-s", "none", "--cpuctxsw", "none"], "5000");
    let summary = recording.summary();
    assert_eq!(summary["events"]["nvtx"].as_u64().unwrap() + summary["lost"].as_u64().unwrap(), 5002);
    assert!(recording.stderr.contains("its queue of new processes filled up"), "{}", recording.stderr);
}

#[test]
fn threads_too_brief_for_their_own_timer_are_sampled_by_cpu_or_warned_of() {
    require_root();
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("extremes.c", &[]), "brief", "2000"]);
    assert!(recording.column("cpu_sum", "Function", "Self Samples")["brief"] > 400);
    let scratch = Scratch::new().unprivileged();
    let recording = scratch.record(&[&scratch.build("extremes.c", &[]), "brief", "2000"]);
    assert!(recording.warnings().contains(&"samples-missing".into()), "{}", recording.stderr);
}

#[test]
fn code_that_is_moved_to_anonymous_memory_keeps_its_names_and_callers() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("extremes.c", &[]), "move"]);
    let samples = recording.samples();
    let whole = samples.iter().filter(|sample| sample.stack[0] == "moved" && sample.has_caller("main"));
    assert!(whole.count() * 10 > samples.len() * 8);
}

#[test]
fn generated_functions_that_take_turns_at_one_address_each_get_their_own_samples_or_a_warning() {
    let scratch = Scratch::new();
    let program = scratch.build("extremes.c", &[]);
    let recording = scratch.record(&[&program, "generate", "3"]);
    std::fs::remove_file(recording.stdout.trim()).unwrap();
    recording.assert_clean();
    // Each runs for 400 ms of CPU time.
    let samples = recording.column("cpu_sum", "Function", "Self Samples");
    assert!((0..3).all(|turn| (300..600).contains(&samples[&format!("function {turn}")])), "{samples:?}");

    let hurried = scratch.record(&[&program, "generate", "2", "fleeting"]);
    std::fs::remove_file(hurried.stdout.trim()).unwrap();
    assert_eq!(hurried.warnings(), ["ambiguous-names"]);
}

#[test]
fn cpu_events_have_the_right_times_in_a_time_namespace() {
    require_root();
    let scratch = Scratch::new();
    let program = scratch.build("extremes.c", &[]);
    let recorder = [TRACE, "record", "-o", "out", &program, "move"];
    let output = scratch.command("unshare").args(["-fT", "--monotonic", "100000"]).args(recorder).output();
    let recording = scratch.recording(output.unwrap());
    let (samples, duration) = (recording.samples(), recording.summary()["duration_ns"].as_u64().unwrap());
    let (first, last) = (samples[0].start, samples[samples.len() - 1].start);
    assert!(0 < first && last <= duration && last - first > samples.len() as u64 * 900_000);
}

#[test]
fn under_a_limit_on_address_space_it_records_or_says_why_not() {
    let scratch = Scratch::new();
    let program = scratch.build("ranges.c", &[]);
    for (kilobytes, statuses) in [(200_000, &[0][..]), (70_000, &[0, 125]), (50_000, &[0, 125])] {
        let script = format!("ulimit -v {kilobytes}; exec {TRACE} record -f -o out {program} plain 3000000");
        let recording = scratch.recording(scratch.command("sh").args(["-c", &script]).output().unwrap());
        assert!(statuses.iter().any(|&status| recording.status == Some(status)), "{}", recording.stderr);
    }
}

#[test]
fn a_recorder_under_another_or_outside_its_pid_namespace_names_the_cause() {
    require_root();
    let scratch = Scratch::new();
    let program = scratch.build("ranges.c", &[]);
    let outer = scratch.record(&[TRACE, "record", "-o", "inner", &program, "plain"]);
    assert_eq!(scratch.open("inner.trace").ranges(), counts(&[("plain", 1000)]));
    assert_eq!(outer.untraced(), [("ranges".into(), "agent-not-loaded".into())]);
    assert!(outer.stderr.contains("another `trace record` launched it"), "{}", outer.stderr);
    let refused = scratch.command("unshare").args(["-p", TRACE, "record", "true"]).output().unwrap();
    assert!(refused.status.code() == Some(125) && text(&refused.stderr).contains("unshare -pf"));
}

#[test]
fn a_jitdump_names_generated_code_as_it_is_replaced_and_moved() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("extremes.c", &[]), "jitdump"]);
    let samples = recording.column("cpu_sum", "Function", "Self Samples");
    let (first, second) = (samples["dumped 0"], samples["dumped 1"]);
    assert!((300..600).contains(&first) && (600..1100).contains(&second), "{samples:?}");

    let script = "function spin() { let x = 0; for (let i = 0; i < 1e9; i++) x ^= i; return x } spin()";
    let node = scratch.record(&["node", "--perf-prof", "-e", script]);
    assert!(node.report("cpu_sum")[0]["Function"].as_str().unwrap().contains("spin"));
}

#[test]
fn a_library_that_was_deleted_too_soon_is_not_called_stripped() {
    let scratch = Scratch::new().unprivileged();
    let library = scratch.build_as("native.so", "stacks.c", &["-shared", "-fPIC"]);
    let recording = scratch.record(&[&scratch.build("extremes.c", &[]), "unpack", &library, "burn"]);
    assert!(recording.stderr.contains("its file was deleted or unreadable"), "{}", recording.stderr);
}

#[test]
fn a_vfork_childs_blocking_call_is_counted_when_its_thread_has_no_ring() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("extremes.c", &[]), "vfork"]);
    assert!(
        recording.summary()["lost"] == 1 && recording.stderr.contains("vfork child"),
        "{}",
        recording.stderr
    );
}

#[test]
fn a_static_program_that_is_spawned_in_a_pid_namespace_is_known_by_the_recorders_pid_for_it() {
    require_root();
    let scratch = Scratch::new();
    // /proc is still the recorder's, so the link gives the pid that it knows.
    let source = r#"#include <unistd.h>
        int main(int argc, char **argv) {
            char pid[16];
            return write(1, pid, readlink("/proc/self", pid, 16)) < 0 || (argc > 1 && *argv[1] && sleep(1));
        }"#;
    std::fs::write(scratch.path("own_pid.c"), source).unwrap();
    let child = scratch.build(scratch.path("own_pid.c").to_str().unwrap(), &["-static"]);
    let spawn = [&*scratch.build("extremes.c", &[]), "spawn", &child];
    // Without CAP_SYS_ADMIN, the child can be found only while it lives.
    for (before, after) in [(&[][..], &[][..]), (&["setpriv", "--bounding-set=-sys_admin"], &["stay"])] {
        let flags = ["-s", "none", "--cpuctxsw", "none", "unshare", "-pf"];
        let recording = scratch.record(&[&flags, before, &spawn, after].concat());
        let blamed = format!("no API events from own_pid (pid {})", recording.stdout);
        assert!(recording.stderr.contains(&blamed), "{blamed}\n{}", recording.stderr);
    }
}

#[test]
fn a_sandbox_that_hides_the_agent_is_told_what_to_mount() {
    require_root();
    let scratch = Scratch::new();
    let program = scratch.path(&scratch.build("ranges.c", &[]));
    let record = |mounts: &str| {
        let system =
            "bwrap --unshare-pid --ro-bind /usr /usr --ro-bind /lib /lib --ro-bind-try /lib64 /lib64";
        let command = format!("{system} --ro-bind {} /ranges {mounts} /ranges plain", program.display());
        scratch.record(&command.split_whitespace().collect::<Vec<_>>())
    };
    let hidden = record("");
    assert_eq!(hidden.warnings(), ["agent-out-of-reach"], "{}", hidden.stderr);
    let advice = hidden.stderr.split('`').find(|quoted| quoted.starts_with("--bind")).unwrap();
    let mounted = record(advice);
    mounted.assert_clean();
    assert_eq!(mounted.ranges(), counts(&[("plain", 1000)]));
}
