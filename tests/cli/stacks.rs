//! Unwinding, and the reports and exports of stacks.

use crate::support::*;

#[test]
fn stacks_are_whole_without_frame_pointers_through_libc_the_vdso_and_signal_frames() {
    let scratch = Scratch::new().unprivileged();
    let recording =
        scratch.record_cleanly(&[], &[&scratch.build("stacks.c", &["-fomit-frame-pointer"]), "mixed"]);
    std::fs::remove_file(scratch.path("stacks")).unwrap();
    let samples = recording.samples();
    let whole: Vec<_> = samples.iter().filter(|sample| sample.has_caller("main")).collect();
    assert!(
        samples.len() > 300 && 100 * whole.len() >= 98 * samples.len(),
        "{} of {}",
        whole.len(),
        samples.len()
    );
    let count = |leaf: &str, caller| {
        whole.iter().filter(|sample| sample.stack[0] == leaf && sample.has_caller(caller)).count()
    };
    assert!(count("compare", "through_libc") > 30 && count("burn", "in_handler") > 50);
    let depth =
        |sample: &Event| sample.stack.as_array().unwrap().iter().filter(|name| *name == "recurse").count();
    assert!(whole.iter().filter(|sample| depth(sample) == 101).count() > 50);
    assert!(recording.column("cpu_module_sum", "Module", "Self Samples")["[vdso]"] > 50);
}

#[test]
fn a_stack_that_was_not_copied_whole_says_so() {
    let scratch = Scratch::new();
    let program = scratch.build("stacks.c", &["-fno-omit-frame-pointer"]);
    let totals = |flags: &[&str]| {
        scratch.record(&[flags, &[&program, "deep"]].concat()).column("cpu_sum", "Function", "Total Samples")
    };
    let short = totals(&[]);
    assert!(short["[truncated]"] >= short["burn"] && short.get("main") < Some(&10), "{short:?}");
    for flags in [["--stack-size", "64K"], ["-b", "fp"]] {
        assert!(totals(&flags)["main"] > 50, "{flags:?}");
    }
    let leaves = totals(&["-b", "none"]);
    assert!(
        leaves["burn"] > 50 && leaves.get("main") < Some(&10) && !leaves.contains_key("[truncated]"),
        "{leaves:?}"
    );
}

#[test]
fn root_sees_the_kernels_frames_above_the_programs() {
    require_root();
    let scratch = Scratch::new();
    let recording = scratch.record(&["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"]);
    assert!(recording.column("cpu_module_sum", "Module", "Self Samples")["[kernel]"] > 20);
    assert!(
        recording
            .samples()
            .iter()
            .any(|sample| sample.has_caller("vfs_read") && sample.has_caller("__libc_start_main"))
    );
}

#[test]
fn trees_folded_stacks_and_flame_graphs_add_up_to_the_samples() {
    let scratch = Scratch::new();
    scratch.build_as("a<b>&;c", "stacks.c", &[]);
    let recording = scratch.record(&["sh", "-c", "./a* burn; ./a* mixed"]);
    let samples = recording.samples();
    let within = |name| samples.iter().filter(|sample| sample.has_caller(name)).count() as u64;
    let sum = |rows: &mut dyn Iterator<Item = &serde_json::Value>| {
        rows.map(|row| row["Total Samples"].as_u64().unwrap()).sum::<u64>()
    };

    let down = recording.report("cpu_top_down");
    let at = down.iter().position(|row| row["Function"] == "through_libc").unwrap();
    let parent = down[..at].iter().rfind(|row| row["Depth"].as_u64() < down[at]["Depth"].as_u64()).unwrap();
    assert_eq!(
        (&parent["Function"], &down[at]["Total Samples"]),
        (&"main".into(), &within("through_libc").into())
    );
    let up = recording.report("cpu_bottom_up");
    let callers: Vec<_> =
        up[1..].iter().take_while(|row| row["Depth"] != 0).filter(|row| row["Depth"] == 1).collect();
    assert_eq!(
        (&up[0]["Function"], &callers[0]["Function"], callers.len()),
        (&"burn".into(), &"main".into(), 3)
    );
    assert_eq!(
        sum(&mut callers.into_iter()),
        recording.column("cpu_sum", "Function", "Self Samples")["burn"]
    );
    assert_eq!(sum(&mut recording.report("cpu_thread_sum").iter()), samples.len() as u64);

    let folded = |filters: &[&str]| {
        let lines = recording.export(&[&["--format", "folded"], filters].concat());
        assert!(lines.lines().any(|line| line.starts_with("a<b>&:c;_start;")), "{lines}");
        lines.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<usize>().unwrap()).sum::<usize>()
    };
    assert_eq!(folded(&[]), samples.len());
    let chosen = samples.iter().find(|sample| sample.has_caller("through_libc")).unwrap();
    for flag in ["--pid", "--tid"] {
        assert_eq!(
            folded(&[flag, &chosen.pid.to_string()]),
            samples.iter().filter(|sample| sample.pid == chosen.pid).count()
        );
        assert!(!recording.stats(&["-r", "cpu_thread_sum", flag, &chosen.pid.to_string()]).contains(" sh"));
        assert!(
            text(&scratch.trace(&["stats", "out.trace", flag, "7"]).stderr).contains("id 7 was recorded")
        );
    }
    assert_eq!(
        folded(&["--from", &format!("{}ns", chosen.start)]),
        samples.iter().filter(|sample| sample.start >= chosen.start).count()
    );

    recording.export(&["--format", "flamegraph", "-o", "out.svg"]);
    let script = "import xml.dom.minidom as d; [print(t.firstChild.data) for t in d.parse('out.svg').getElementsByTagName('title')]";
    let titles = succeed(scratch.command(python()).args(["-c", script]));
    assert!(
        titles.contains(&format!("through_libc in a<b>&\u{37e}c ({} samples", within("through_libc"))),
        "{titles}"
    );
}
