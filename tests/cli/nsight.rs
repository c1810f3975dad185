//! Command lines that were written for Nsight Systems.

use crate::support::*;

fn profile<'a>(scratch: &'a Scratch, flags: &str, command: &[&str]) -> Recording<'a> {
    scratch.recording(
        scratch.command(TRACE).arg("profile").args(flags.split(' ')).args(command).output().unwrap(),
    )
}

#[test]
fn flags_that_have_no_effect_get_one_line_and_misspelt_ones_a_suggestion() {
    let scratch = Scratch::new().with("SLURM_PROCID", "3");
    let program = [&*scratch.build("ranges.c", &[]), "plain"];
    let recording = profile(
        &scratch,
        "-w true -t cuda,nvtx,osrt,cudnn,cublas -s cpu -o out -f true -x true --stats=true --gpuctxsw true",
        &program,
    );
    let notices: Vec<_> = recording.stderr.lines().filter(|line| line.contains("no effect")).collect();
    assert!(
        notices.len() == 1 && notices[0].ends_with("-t cudnn, -t cublas, --gpuctxsw=true"),
        "{}",
        recording.stderr
    );
    assert!(recording.status == Some(0) && recording.stdout.contains("nvtx_sum"));

    let recording = profile(
        &scratch,
        "--sample none -t nvtx --kill none --wait all -o r_%q{SLURM_PROCID}.nsys-rep",
        &program,
    );
    assert!(recording.stderr.starts_with("trace: wrote r_3.trace"), "{}", recording.stderr);
    let trace = trace_format::Trace::open(scratch.path("r_3.trace")).unwrap();
    assert_eq!(&trace.catalog()[trace.catalog().processes().next().unwrap().1.rank], "3");

    for (flags, meant) in [
        ("--samle none", "--sample"),
        ("-t nvxt", "'nvtx'"),
        ("--kill sigfoo", "sigterm"),
        ("-e A", "NAME=VALUE"),
    ] {
        let refused = profile(&scratch, flags, &program);
        assert!(refused.status == Some(125) && refused.stderr.contains(meant), "{}", refused.stderr);
    }
}

#[test]
fn given_variables_reach_the_program_and_are_extended_like_any_other() {
    let scratch = Scratch::new();
    let recording = profile(
        &scratch,
        "-o out -e A=1,CUDA_VISIBLE_DEVICES=0,1,B=x=2,LD_PRELOAD=libm.so.6",
        &["sh", "-c", "echo $A $CUDA_VISIBLE_DEVICES $B $LD_PRELOAD"],
    );
    assert_eq!(recording.summary()["recordings"][0]["env.CUDA_VISIBLE_DEVICES"], "0,1");
    assert!(
        recording.stdout.starts_with("1 0,1 x=2 libm.so.6:/") && recording.untraced().is_empty(),
        "{}",
        recording.stdout
    );
}

#[test]
fn kill_chooses_the_signal_and_wait_primary_leaves_orphans_behind() {
    let scratch = Scratch::new();
    let script = "trap 'echo USR1; exit' USR1; while [ ! -e $0 ]; do sleep 0.05; done; echo left";
    assert_eq!(
        profile(&scratch, "-f -o out -d 1 --kill 10", &["sh", "-c", script, "never"]).stdout,
        "USR1\n"
    );
    for (flags, ending) in [(&["-d", "0.2", "--kill", "none"][..], "wait"), (&["--wait", "primary"], "true")]
    {
        let mut recorder = scratch
            .start_recording(&[flags, &["sh", "-c", &format!("({script}) & {ending}"), ending]].concat());
        assert!(recorder.wait().unwrap().success());
        std::fs::write(scratch.path(ending), "").unwrap();
        assert_eq!(text(&recorder.wait_with_output().unwrap().stdout), "left\n");
    }
}

#[test]
fn stats_writes_a_file_for_each_report_and_replaces_none_unasked() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("ranges.c", &[]), "plain"]);
    assert_eq!(recording.stats(&["-r", "nvtx_sum,thread_sum", "-o", "base"]), "");
    for report in ["nvtx_sum", "thread_sum"] {
        let written = std::fs::read_to_string(scratch.path(&format!("base_{report}.csv"))).unwrap();
        assert_eq!(written, recording.stats(&["-r", report, "-f", "csv"]));
    }
    let refused = scratch.trace(&["stats", "out.trace", "-r", "summary,nvtx_sum", "-o", "base"]);
    assert!(
        refused.status.code() == Some(2)
            && text(&refused.stderr).contains("--force-overwrite")
            && !scratch.path("base_summary.csv").exists()
    );
    recording.stats(&["-o", ".", "-f", "json"]);
    assert!(scratch.path("out_nvtx_sum.json").exists() && !scratch.path("out_frame_sum.json").exists());
}

#[test]
fn capture_lines_are_accepted_and_say_why_nothing_came() {
    let scratch = Scratch::new();
    for (flags, why) in [
        (
            "-s none -t nvtx,cuda -o out --force-overwrite true --capture-range=cudaProfilerApi --capture-range-end=stop",
            "cudaProfilerStart",
        ),
        (
            "-o out -f --trace-fork-before-exec=true --cuda-graph-trace=node --delay 30 --duration 60",
            "--delay",
        ),
        (
            "-o out -f true -t cuda,nvtx,python-gil -c cudaProfilerApi --cuda-graph-trace node -e A=1,B=2",
            "cudaProfilerStart",
        ),
    ] {
        let recording = profile(&scratch, flags, &["sh", "-c", "exit 3"]);
        assert!(recording.status == Some(3) && recording.stderr.contains(why), "{}", recording.stderr);
        assert!(recording.warnings().contains(&"trigger-never-fired".into()));
    }
}
