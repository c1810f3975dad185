//! Late ranks, late senders, hangs and unbalanced regions.

use crate::support::mpi::{BOTH, Mpi};
use crate::support::*;
use crate::{BusyMachine, findings, take_turn};
use serde_json::Value;

const RANKS: [&str; 2] = ["r0.trace", "r1.trace"];

#[track_caller]
fn assert_says(finding: &Value, rule: &str, wanted: &[&str]) {
    let cause = finding["cause"].as_str().unwrap_or_default();
    assert!(
        finding["rule"] == rule && wanted.iter().all(|words| cause.contains(words)),
        "{wanted:?}: {finding}"
    );
}

#[test]
fn a_slow_thread_of_a_slow_rank_is_named_and_the_waits_are_those_that_the_program_measured() {
    let _turn = take_turn();
    for (mpi, is_busy) in BOTH.into_iter().flat_map(|mpi| [(mpi, false), (mpi, true)]) {
        let scratch = Scratch::new();
        let (solver, load) =
            (mpi.build(&scratch, "solver.c", &["-fopenmp"]), is_busy.then(BusyMachine::start));
        let printed = mpi.record(&scratch, 2, &[&solver, "planted"]);
        drop(load);
        let measured: f64 =
            printed.lines().find_map(|line| line.strip_prefix("0 ")).unwrap().parse().unwrap();
        let recorded =
            scratch.open("r0.trace").column("mpi_api_sum", "Name", "Total Time (ns)")["MPI_Allreduce"];
        assert!((recorded as f64 / measured - 1.0).abs() < 0.02, "{mpi:?}: {recorded} for {measured}");
        let job = scratch.open("out.trace");
        let row = job.report("collective_sum").remove(0);
        assert!(row["Last Rank"] == 1 && row["Waiting (ns)"].as_f64().unwrap() > 0.7 * measured, "{row}");
        let regions = job.report("openmp_sum");
        let thread =
            format!("(tid {})", regions.iter().find(|region| region["Rank"] == 1).unwrap()["Busiest TID"]);
        for files in [&RANKS[..], &["out.trace"]] {
            let found = findings(&scratch, files);
            assert_says(
                &found[0],
                "straggler",
                &["rank 1 on", "in MPI_Allreduce", &thread, "running refine_mesh"],
            );
            let region =
                found.iter().find(|finding| finding["rule"] == "unbalanced-region").expect("a region");
            assert_says(
                region,
                "unbalanced-region",
                &["region in relax (solver.c:", &thread, "of rank 1", "refine_mesh"],
            );
        }
    }
}

#[test]
fn a_late_sender_is_named_and_an_even_job_has_no_finding() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let solver = Mpi::Open.build(&scratch, "solver.c", &["-fopenmp"]);
    Mpi::Open.record(&scratch, 2, &[&solver, "sender"]);
    assert_says(
        &findings(&scratch, &RANKS)[0],
        "straggler",
        &["rank 0 waited in MPI_Recv for rank 1", "running pack_halo"],
    );
    Mpi::Open.record(&scratch, 2, &[&solver, "turns"]);
    assert_says(&findings(&scratch, &RANKS)[0], "uneven-ranks", &[]);
    for mode in ["even", "hides"] {
        Mpi::Open.record(&scratch, 2, &[&solver, mode]);
        assert_eq!(findings(&scratch, &RANKS), [Value::Null; 0]);
    }
}

#[test]
fn a_hung_job_says_which_rank_never_entered_which_collective() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    for (mpi, mode, words) in [
        (
            Mpi::Open,
            "hangs",
            &[
                "rank 1 never entered the MPI_Allreduce on the communicator world",
                "called from wait_for_input",
            ][..],
        ),
        (Mpi::Open, "deadlocks", &["still blocked in MPI_Recv"]),
        (Mpi::Mpich, "differs", &["rank 0 in MPI_Allreduce", "rank 1 in MPI_Bcast"]),
    ] {
        let (solver, job) = (mpi.build(&scratch, "solver.c", &["-fopenmp"]), mpi.run(&scratch, 2));
        let launcher =
            [job.get_program()].into_iter().chain(job.get_args()).map(|word| word.to_str().unwrap());
        scratch
            .try_record(&["-d", "2"].into_iter().chain(launcher).chain([&*solver, mode]).collect::<Vec<_>>());
        assert_says(
            &findings(&scratch, &["out.trace"])[0],
            if mode == "deadlocks" { "blocked-at-end" } else { "hung-collective" },
            words,
        );
    }
}

#[test]
fn threads_that_take_tasks_at_a_barrier_are_not_idle() {
    let (_turn, scratch) = (take_turn(), Scratch::new());
    let recording = scratch.record(&[&scratch.build("regions.c", &["-fopenmp"]), "tasks"]);
    assert!(recording.report("openmp_sum")[0]["Imbalance (%)"].as_f64().unwrap() > 30.0);
    assert_eq!(recording.findings("unbalanced-region"), [Value::Null; 0]);
}
