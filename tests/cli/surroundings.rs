//! Machines that are short of something, and programs that the agent cannot enter.

use crate::support::*;

/// Runs a script in which `$0` is trace.
fn script<'a>(scratch: &'a Scratch, prefix: &[&str], script: &str) -> Recording<'a> {
    let words = [prefix, &["sh", "-ec", script, TRACE]].concat();
    scratch.recording(scratch.command(words[0]).args(&words[1..]).output().unwrap())
}

#[test]
fn low_limits_cost_no_api_event() {
    let scratch = Scratch::new().unprivileged();
    scratch.build("ranges.c", &[]);
    let trace = if scratch.path("trace").exists() { "./trace" } else { "$0" };
    for limit in ["-f 8192", "-l 0", "-n 24", "-v 2000000", "-s 256"] {
        let recording =
            script(&scratch, &[], &format!("ulimit {limit}; {trace} record -f -o out ./ranges children"));
        assert_eq!(
            (recording.status, recording.ranges()),
            (Some(0), counts(&[("plain", 130)])),
            "{limit}: {}",
            recording.stderr
        );
    }
}

#[test]
fn a_full_shared_memory_and_awkward_temporary_folders_cost_no_api_event() {
    require_root();
    let scratch = Scratch::new();
    scratch.build_as("a program", "ranges.c", &[]);
    // The working folder stays in reach under the mounts.
    let all =
        |options| format!("for place in /tmp /var/tmp; do mount -t tmpfs -o {options} none $place; done");
    let full = "mount -t tmpfs -o size=4k none /dev/shm; head -c 4096 /dev/zero >/dev/shm/full";
    let bare = "env -u XDG_RUNTIME_DIR -u XDG_CACHE_HOME -u HOME";
    for (setup, said) in [
        (format!("{}; {full}; mkdir '/tmp/a b'; TMPDIR='/tmp/a b'", all("rw")), ""),
        (format!("{}; mount -t tmpfs none /dev/shm;", all("ro")), ""),
        (
            format!("{}; {full}; chmod 777 .; setpriv --reuid=65534", all("noexec")),
            "served from the recorder's memory",
        ),
    ] {
        let recording = script(
            &scratch,
            &["unshare", "-m"],
            &format!("rm -f out.trace; cp $0 own; {setup} {bare} ./own record -f -o out './a program' plain"),
        );
        assert!(
            recording.status == Some(0) && recording.stderr.contains(said),
            "{setup}: {}",
            recording.stderr
        );
        assert_eq!((recording.ranges(), recording.warnings()), (counts(&[("plain", 1000)]), vec![]));
    }
    let recording = script(
        &scratch,
        &["unshare", "-m"],
        &format!("{}; {full}; {bare} ./own record -f -o out './a program' footprint", all("ro")),
    );
    assert!(
        recording.stdout.contains("threads") && recording.stderr.contains("no folder to unpack the agent"),
        "{}",
        recording.stderr
    );
}

#[test]
fn the_program_carries_on_when_the_disk_fills() {
    require_root();
    let scratch = Scratch::new();
    scratch.build("ranges.c", &[]);
    let record = "$0 record -o small/out --compress none --when-full wait ./ranges footprint 2000000";
    let recording = script(
        &scratch,
        &["unshare", "-m"],
        &format!("mkdir small; mount -t tmpfs -o size=1m none small; {record} || cp small/out.trace ."),
    );
    assert!(
        recording.stdout.contains("threads") && recording.stderr.contains("No space left"),
        "{}",
        recording.stderr
    );
    assert!(recording.warnings() == ["truncated"] && recording.ranges()["plain"] > 0);
}

/// It runs as it does untraced, as the command and as a child, and is listed with the reason.
fn assert_named(scratch: &Scratch, name: &str, code: &str) {
    let program = format!("./{name}");
    for command in
        [&[&*program][..], &["sh", "-c", "$0; true", &program], &["bash", "-c", "$0; true", &program]]
    {
        let recording = scratch.record(command);
        assert!(
            recording.stdout == "hello\n" && recording.stderr.starts_with("trace: wrote"),
            "{}",
            recording.stderr
        );
        assert_eq!(
            (recording.warnings(), recording.untraced()),
            (vec![code.into()], vec![(name.into(), code.into())]),
            "{command:?}"
        );
    }
    let finding = doctor(scratch, &[&program]).into_iter().find(|check| check["check"] == "program").unwrap();
    assert!(finding["status"] == "limited" && finding["fix"].is_string(), "{finding}");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_32_bit_a_musl_and_an_old_glibc_program_run_and_are_named() {
    let scratch = Scratch::new();
    scratch.build_as("narrow", "hello.c", &["-m32"]);
    assert_named(&scratch, "narrow", "wrong-arch");
    succeed(scratch.command("musl-gcc").args(["-o", "musl", &program("hello.c")]));
    assert_named(&scratch, "musl", "wrong-arch");

    // A stand-in for an old glibc: ours, with its newer versions renamed.
    let copy = "mkdir old; cp /lib64/ld-linux-x86-64.so.2 old; LC_ALL=C sed 's/GLIBC_2\\.3\\([0-9]\\)/GLIBC_1.3\\1/g' /lib/x86_64-linux-gnu/libc.so.6 >old/libc.so.6";
    succeed(scratch.command("sh").args(["-ec", copy]));
    let loader = format!("-Wl,--dynamic-linker={}", scratch.path("old/ld-linux-x86-64.so.2").display());
    scratch.build_as("aged", "bare.c", &["-nostartfiles", &loader]);
    assert_named(&scratch, "aged", "old-libc");
}

#[test]
fn a_program_that_outlives_the_recording_can_still_start_a_musl_child() {
    let scratch = Scratch::new();
    succeed(scratch.command("musl-gcc").args(["-o", "musl", &program("hello.c")]));
    let wait = "while [ -e ${TRACE_SESSION##*,} ]; do sleep 0.05; done; exec ./musl";
    let mut recorder = scratch.start_recording(&["sh", "-c", "sh -c \"$0\" &", wait]);
    // Any sooner, the signal would be for the program.
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(recorder.stderr.as_mut().unwrap()));
    assert!(said.next().unwrap().unwrap().contains("the program has ended"));
    signal(recorder.id(), rustix::process::Signal::INT);

    assert_eq!(text(&recorder.wait_with_output().unwrap().stdout), "hello\n");
}

#[test]
fn sudo_as_the_command_is_named_for_a_user_and_followed_for_root() {
    require_root();
    let scratch = Scratch::new().unprivileged();
    assert_eq!(scratch.record(&["sudo", "--version"]).warnings(), ["setuid"]);
    let scratch = Scratch::new();
    assert_eq!(scratch.record(&["sudo", &scratch.build("habits.c", &[]), "exit"]).ranges()["atexit"], 10);
}

#[test]
fn a_setuid_program_runs_and_is_named() {
    require_root();
    let scratch = Scratch::new().unprivileged();
    scratch.build("hello.c", &[]);
    std::fs::set_permissions(scratch.path("hello"), std::os::unix::fs::PermissionsExt::from_mode(0o4755))
        .unwrap();
    assert_named(&scratch, "hello", "setuid");
}

#[test]
fn a_command_that_runs_its_program_elsewhere_says_so() {
    let scratch = Scratch::new();
    // Stand-ins, which reach nothing.
    for name in ["ssh", "docker"] {
        let recording = scratch.record(&[&scratch.build_as(name, "hello.c", &[]), "run", "app"]);
        assert!(
            recording.warnings() == ["runs-elsewhere"]
                && recording.stderr.contains("run trace where the program runs")
        );
    }
}

fn doctor(scratch: &Scratch, args: &[&str]) -> Vec<serde_json::Value> {
    serde_json::from_slice(&scratch.trace(&[&["doctor", "-f", "json"], args].concat()).stdout).unwrap()
}

fn statuses(checks: &[serde_json::Value], name: &str) -> Vec<String> {
    checks
        .iter()
        .filter(|check| check["check"] == name)
        .map(|check| format!("{}: {}", check["status"].as_str().unwrap(), check["finding"]))
        .collect()
}

#[test]
fn doctor_finds_a_healthy_machine_healthy_by_recording() {
    let scratch = Scratch::new().unprivileged();
    let checks = doctor(&scratch, &[&scratch.build("hello.c", &["-g"])]);
    for name in [
        "agent",
        "perf events",
        "OpenCL",
        "OpenGL",
        "Vulkan",
        "other tools",
        "program",
        "symbols",
        "recording",
    ] {
        assert!(statuses(&checks, name)[0].starts_with("ok"), "{checks:#?}");
    }
    assert!(
        statuses(&checks, "OpenCL")[0].contains("pocl")
            && statuses(&checks, "recording")[0].contains(" osrt")
    );
    let screen = succeed(scratch.command(TRACE).arg("doctor"));
    assert!(screen.lines().count() <= 24 && screen.contains("perf_event_paranoid"), "{screen}");
}

#[test]
fn doctor_names_what_is_in_the_way() {
    let scratch = Scratch::new();
    let data = scratch.path("data");
    std::fs::create_dir_all(data.join("vulkan/implicit_layer.d")).unwrap();
    let layer = r#"{"layer": {"name": "VK_LAYER_left_behind", "library_path": "/gone/liblayer.so"}}"#;
    std::fs::write(data.join("vulkan/implicit_layer.d/stale.json"), layer).unwrap();
    let scratch = scratch
        .with("XDG_DATA_HOME", data.to_str().unwrap())
        .with("NVTX_INJECTION64_PATH", "/theirs.so")
        .with("OCL_ICD_VENDORS", "/gone");
    let mut command = scratch.command(scratch.build("without_perf.c", &[]));
    let output = succeed(command.args([TRACE, "doctor", "-f", "json", &scratch.build("hello.c", &["-s"])]));
    let checks: Vec<_> = serde_json::from_str(&output).unwrap();
    for (name, words) in [
        ("other tools", "NVTX_INJECTION64_PATH"),
        ("other tools", "left_behind is stale"),
        ("OpenCL", "no driver"),
        ("perf events", "seccomp"),
        ("symbols", "stripped"),
    ] {
        assert!(
            statuses(&checks, name).iter().any(|line| line.starts_with("limited") && line.contains(words)),
            "{words}: {checks:#?}"
        );
    }
    let missing = scratch.trace(&["doctor", "./missing"]);
    assert!(missing.status.code() == Some(1) && text(&missing.stdout).contains("no such file"));
}
