//! Real programs, traced and untraced, compared on their output and exit status.

use crate::support::*;

/// Runs a shell script both ways, each in a new folder called `work`.
#[track_caller]
fn compare<'a>(scratch: &'a Scratch, script: &str) -> Recording<'a> {
    let script = format!("rm -rf work; mkdir work; cd work; exec 2>&1; {script}");
    let untraced = scratch.command("bash").args(["-c", &script]).output().unwrap();
    let recording = scratch.try_record(&["bash", "-c", &script]);
    assert_eq!((recording.status, &recording.stdout), (untraced.status.code(), &text(&untraced.stdout)));
    recording.assert_clean();
    assert_eq!(recording.untraced(), []);
    recording
}

#[test]
fn a_shell_pipeline() {
    let scratch = Scratch::new();
    let recording = compare(
        &scratch,
        "seq 200000 | sort -r | xz -1 | xz -d | head -3; echo ${PIPESTATUS[0]} ${PIPESTATUS[3]}; exit 4",
    );
    assert_eq!((recording.status, &*recording.stdout), (Some(4), "99999\n99998\n99997\n0 141\n"));
}

#[test]
fn make_with_gcc() {
    let scratch = Scratch::new();
    let rules = "app: a.o b.o c.o d.o main.o; cc -o $@ $^
main.c:; echo 'int d(void); int main(void) { return d(); }' >$@
%.c:; echo 'int $*(void) { return 5; }' >$@";
    std::fs::write(scratch.path("rules"), rules).unwrap();
    let recording = compare(&scratch, "make -s -j4 -f ../rules && cksum app && ./app");
    let compilers = recording.summary()["processes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|process| process["name"] == "cc1")
        .count();
    assert_eq!((recording.status, compilers), (Some(5), 5));
}

#[test]
fn git() {
    let date = "2020-01-01T00:00:00Z";
    let scratch = Scratch::new()
        .with("GIT_AUTHOR_DATE", date)
        .with("GIT_COMMITTER_DATE", date)
        .with("GIT_CONFIG_GLOBAL", "/dev/null");
    let script = "git init -q -b main a; cd a; seq 9999 | split -l 99; git add .; git -c user.name=a -c user.email=a commit -qm first
        git gc -q; git clone -q --no-local . ../b; git -C ../b log --format=%H; git -C ../b grep -c 77 | wc -l";
    assert_eq!(compare(&scratch, script).stdout.lines().map(str::len).collect::<Vec<_>>(), [40, 3]);
}

#[test]
fn python_with_pools_and_cleared_environments() {
    let scratch = Scratch::new();
    let recording = compare(&scratch, &format!("{} {}", python(), program("pools.py")));
    assert_eq!(recording.ranges(), counts(&[("fork", 400), ("spawn", 400), ("bare", 100), ("wrapped", 100)]));
}

#[test]
fn node() {
    let script = r#"node -e '
        new (require("worker_threads").Worker)("console.log(6 * 7)", {eval: true}).on("exit", () =>
            require("child_process").exec("echo from a child", (_, said) => { console.log(said); process.exitCode = 2 }))'"#;
    let scratch = Scratch::new();
    let recording = compare(&scratch, script);
    assert_eq!((recording.status, &*recording.stdout), (Some(2), "42\nfrom a child\n\n"));
}

#[test]
fn java() {
    let scratch = Scratch::new();
    succeed(scratch.command("javac").args(["-Xlint:all", "-Werror", "-d", ".", &program("Workers.java")]));
    let recording = compare(&scratch, "java -cp .. Workers");
    assert_eq!((recording.status, &*recording.stdout), (Some(3), "149999997\nfrom a child\n"));
}

#[test]
fn go() {
    let scratch = Scratch::new().with("GOCACHE", repository("target/test-cache/go").to_str().unwrap());
    succeed(scratch.command("go").args(["build", "-o", "workers", &program("workers.go")]));
    let recording = compare(&scratch, "../workers");
    assert_eq!(recording.calls("osrt")["usleep"], 4);
    assert_eq!(recording.report("cpu_sum")[0]["Function"], "main.add");
}

#[test]
fn a_stripped_go_program_has_names() {
    let scratch = Scratch::new().with("GOCACHE", repository("target/test-cache/go").to_str().unwrap());
    for mode in ["-buildmode=exe", "-buildmode=pie"] {
        succeed(scratch.command("go").args([
            "build",
            mode,
            "-ldflags=-s -w",
            "-o",
            "workers",
            &program("workers.go"),
        ]));
        assert_eq!(compare(&scratch, "../workers").report("cpu_sum")[0]["Function"], "main.add", "{mode}");
    }
}

#[test]
fn java_methods_have_names_when_a_duration_ends_the_jvm() {
    let scratch = Scratch::new();
    succeed(scratch.command("javac").args(["-Xlint:all", "-Werror", "-d", ".", &program("Endless.java")]));
    let flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer"];
    let recording = scratch.record(&[&["-d", "3", "java"], &flags[..], &["Endless"]].concat());
    std::fs::remove_file(format!("/tmp/perf-{}.map", recording.stdout.trim())).unwrap();
    let report = recording.stats(&["-r", "cpu_sum", "-f", "csv"]);
    assert!(report.lines().take(5).any(|row| row.contains("Endless.")), "{report}");
}

#[test]
fn an_interactive_program_with_ctrl_z_and_ctrl_c() {
    let scratch = Scratch::new();
    let typed = |prefix: &[&str]| {
        scratch.command(python()).arg(program("terminal.py")).args(prefix).output().unwrap()
    };
    let (untraced, recording) = (typed(&[]), scratch.recording(typed(&[TRACE, "record", "-o", "out"])));
    assert!(
        recording.stdout == text(&untraced.stdout) && recording.stdout.ends_with("status 130\n"),
        "{}{}",
        recording.stdout,
        recording.stderr
    );
    recording.assert_clean();
}
