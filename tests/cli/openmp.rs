//! OpenMP's regions, on GCC's runtime and on LLVM's.

use crate::support::*;
use serde_json::json;

/// With GCC's runtime, with LLVM's in its place as conda has it, and built by Clang.
fn builds(scratch: &Scratch) -> [String; 3] {
    let object = scratch.object("regions.c", &["-g", "-fopenmp"]);
    succeed(scratch.command("cc").args([&object, "-o", "gcc", "-fopenmp"]));
    succeed(scratch.command("cc").args([&object, "-o", "mixed", "-l:libomp.so.5"]));
    succeed(scratch.command("clang").args(["-O2", "-g", "-fopenmp", &program("regions.c"), "-o", "clang"]));
    ["./gcc", "./mixed", "./clang"].map(String::from)
}

#[test]
fn a_region_has_its_function_each_threads_work_and_their_waits() {
    let scratch = Scratch::new();
    for program in builds(&scratch) {
        let recording = scratch.record_cleanly(&[], &[&program, "uneven"]);
        assert_eq!(
            recording.calls("openmp"),
            counts(&[("omp_parallel", 5), ("omp_work", 10), ("omp_barrier", 20)]),
            "{program}"
        );
        let rows = recording.report("openmp_sum");
        let [row] = &rows[..] else { panic!("{rows:?}") };
        assert_eq!(
            json!([row["Region"], row["Instances"], row["Threads"]]),
            json!(["uneven", 5, 2]),
            "{program}"
        );
        assert!(
            row["Line"].as_u64().unwrap().abs_diff(line_of("regions.c", "line of the uneven region")) <= 1,
            "{row}"
        );
        let [work, wait, total] =
            ["Work (ns)", "Barrier Wait (ns)", "Total Time (ns)"].map(|column| row[column].as_u64().unwrap());
        assert!(work >= 350_000_000 && wait >= 50_000_000 && work + wait <= 2 * total, "{row}");
        assert!(
            row["Busiest TID"] != row["PID"]
                && (10.0..45.0).contains(&row["Imbalance (%)"].as_f64().unwrap()),
            "{row}"
        );
    }
}

#[test]
fn loops_sections_reductions_and_nested_regions_give_the_same_results() {
    let scratch = Scratch::new();
    for program in builds(&scratch) {
        let recording = scratch.record(&[&program, "kinds"]);
        assert_eq!(
            (&*recording.stdout, recording.calls("openmp")["omp_parallel"]),
            ("25790\n", 25),
            "{program}"
        );
        assert!(recording.events_of("openmp").iter().all(|call| !call.open), "{program}");
    }
}

#[test]
fn another_tool_keeps_the_runtime_and_a_warning_says_so() {
    let scratch = Scratch::new().with("OMP_TOOL_LIBRARIES", "./tool.so");
    std::fs::write(
        scratch.path("tool.c"),
        "int puts(const char *); void *ompt_start_tool() { puts(\"asked\"); return 0; }",
    )
    .unwrap();
    succeed(scratch.command("cc").args("-shared -fPIC -o tool.so tool.c".split(' ')));
    let recording = scratch.record(&[&builds(&scratch)[2], "kinds"]);
    assert!(
        recording.stdout.starts_with("asked") && recording.stderr.contains("takes one tool"),
        "{}",
        recording.stderr
    );
}
