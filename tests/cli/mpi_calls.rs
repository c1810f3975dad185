//! MPI's calls on Open MPI and on MPICH, their links, and the clocks that follow from those.

use crate::support::mpi::{BOTH, Mpi};
use crate::support::*;
use serde_json::{Value, json};

fn query(scratch: &Scratch, sql: &str) -> Vec<Value> {
    serde_json::from_str(&succeed(scratch.command(TRACE).args(["query", "out.trace", "-f", "json", sql])))
        .unwrap()
}

/// One rank's calls of these functions, in order, each as its name and these arguments.
fn calls(scratch: &Scratch, rank: u32, names: &str, keys: &[&str]) -> Value {
    let sql = format!("SELECT name, args FROM call WHERE source = 'mpi' AND rank = {rank} ORDER BY start_ns");
    let rows = query(scratch, &sql).into_iter().filter_map(|row| {
        let name = row["name"].as_str()?.strip_prefix("MPI_")?.trim_end_matches("_c");
        let args: Value = row["args"].as_str().unwrap_or("{}").parse().unwrap();
        let values = [json!(name)].into_iter().chain(keys.iter().map(|key| args[key].clone()));
        names.split(' ').any(|wanted| wanted == name).then(|| values.collect::<Value>())
    });
    rows.collect()
}

const ENDS: &str = "WITH ends AS (SELECT call.*, value ->> 'id' AS link, value ->> 'end' AS side, value ->> 'kind' AS kind \
                    FROM call, json_each(args, '$.links') WHERE source = 'mpi')";

/// How many messages have both ends, how many of those ended before they began, and how many ends have no partner.
fn messages(scratch: &Scratch) -> Value {
    let sql = format!(
        "{ENDS} SELECT sum(sent IS NOT NULL AND got IS NOT NULL) AS a, sum(got < sent) AS b, sum(sent IS NULL OR got IS NULL) AS c FROM \
         (SELECT max(iif(side = 'out', start_ns, NULL)) AS sent, min(iif(side = 'in', end_ns, NULL)) AS got \
          FROM ends WHERE kind = 'message' GROUP BY link)"
    );
    let row = query(scratch, &sql).remove(0);
    json!([row["a"], row["b"], row["c"]])
}

#[test]
fn each_call_has_its_bytes_peer_tag_and_communicator_and_each_message_both_ends() {
    for mpi in [Mpi::Open, Mpi::Mpich, Mpi::Standard] {
        let scratch = Scratch::new();
        let printed = mpi.record(&scratch, 3, &[&mpi.build(&scratch, "mpi_calls.c", &[])]);
        let recording = scratch.open("out.trace");
        assert_eq!(recording.summary()["lost"], 0);
        assert_eq!(
            calls(&scratch, 1, "Recv Mprobe Probe Sendrecv", &["bytes", "peer", "tag"]),
            json!([
                ["Recv", 12, 0, 1],
                ["Recv", 16, 0, 2],
                ["Mprobe", 24, 0, 5],
                ["Probe", null, 0, 6],
                ["Recv", 28, 0, 6],
                ["Sendrecv", 8, [2, 2], [9, 9]]
            ]),
            "{mpi:?}"
        );
        assert_eq!(
            calls(&scratch, 1, "Waitall", &["bytes", "tag"]),
            json!([["Waitall", 48, (10..22).collect::<Vec<_>>()]])
        );
        assert_eq!(
            calls(&scratch, 0, "Start", &["bytes", "peer"]),
            json!([["Start", 20, 1], ["Start", 20, 1]])
        );
        assert_eq!(messages(&scratch), json!([26, 0, 0]), "{mpi:?}");
        for rank in 0..3 {
            assert_eq!(
                calls(
                    &scratch,
                    rank,
                    "Bcast Gather Scatterv Allgatherv Alltoallv Iallreduce",
                    &["bytes", "root", "communicator"]
                ),
                json!([
                    ["Bcast", 16, 2, 0],
                    ["Gather", 8, 0, 0],
                    ["Scatterv", 4 * (rank + 1), 0, 0],
                    ["Allgatherv", 4 * (rank + 1), null, 0],
                    ["Alltoallv", 24, null, 0],
                    ["Iallreduce", 4, null, 0]
                ]),
                "{mpi:?}"
            );
        }
        // The collectives that the library itself makes, for the file, are not the program's.
        let [first, second] = [1, 2].map(|rank| {
            calls(&scratch, rank, "Reduce Barrier Allreduce", &["root", "ranks", "communicator"])
        });
        assert!(
            first == second && first.as_array().unwrap().len() == 2 && first[0][3] != first[1][3],
            "{first} {second}"
        );
        assert_eq!(json!([first[0][1], first[0][2]]), json!([2, 2]));
        let rows = recording.report("collective_sum");
        assert!(
            rows.len() == 8 && rows.iter().all(|row| row["Instances"] == 1 && row["Waiting (ns)"].is_u64()),
            "{rows:?}"
        );

        let polls: u64 = printed.trim().strip_prefix("polls ").unwrap().parse().unwrap();
        let spans = calls(&scratch, 1, "Test", &["polls", "tag"]);
        let spans = spans.as_array().unwrap();
        assert_eq!(spans.iter().map(|span| span[1].as_u64().unwrap()).sum::<u64>(), polls);
        // A loop is cut where its thread was preempted between two polls.
        assert!(
            spans.len() as u64 <= 1 + polls / 100 && spans.last().unwrap()[2] == 7,
            "{} of {polls}",
            spans.len()
        );
    }
}

#[test]
fn fortran_python_and_a_program_with_a_tool_of_its_own_give_each_call_once() {
    for mpi in BOTH {
        let scratch = Scratch::new();
        let python = if mpi == Mpi::Open { "/usr/bin/python3".into() } else { tool("mpich/bin/python") };
        for command in [vec![mpi.build(&scratch, "mpi_sum.f90", &[])], vec![python, program("mpi_sum.py")]] {
            let launcher = if command[0].contains("mpich/bin") { Mpi::Standard } else { mpi };
            launcher.record(&scratch, 2, &command.iter().map(String::as_str).collect::<Vec<_>>());
            assert_eq!(
                calls(&scratch, 1, "Allreduce", &["bytes"]),
                json!(vec![json!(["Allreduce", 20]); 6]),
                "{mpi:?} {command:?}"
            );
        }
        assert_eq!(messages(&scratch), json!([1, 0, 0]));
        let solver = mpi.build(&scratch, "solver.c", &["-fopenmp", &program("mpi_tool.c")]);
        let printed = mpi.record(&scratch, 2, &[&solver, "hides"]);
        assert_eq!(
            (
                printed.matches("the tool saw 30").count(),
                scratch.open("out.trace").calls("mpi")["MPI_Allreduce"]
            ),
            (2, 60)
        );
        for rank in scratch.open("out.trace").report("rank_sum") {
            let overlapped =
                rank["Communication (ns)"].as_f64().unwrap() * rank["Overlap (%)"].as_f64().unwrap() / 100.0;
            assert!(overlapped > 295e6, "30 steps have 10 ms of work each: {rank}");
        }
    }
}

#[test]
fn a_job_that_is_left_running_after_its_recording_finishes() {
    let scratch = Scratch::new();
    let solver = Mpi::Open.build(&scratch, "solver.c", &["-fopenmp"]);
    let printed = Mpi::Open.record(&scratch, 2, &["-d", "0.3", "--kill", "none", &solver, "sender"]);
    assert_eq!(printed.lines().count(), 2, "each rank prints a line at its end");
}

#[test]
fn two_jobs_in_one_recording_are_matched_apart() {
    let scratch = Scratch::new();
    let job = Mpi::Open.run(&scratch, 2);
    let words: Vec<_> =
        [job.get_program()].into_iter().chain(job.get_args()).map(|word| word.to_str().unwrap()).collect();
    let job = format!("{} {}", words.join(" "), Mpi::Open.build(&scratch, "mpi_sum.f90", &[]));
    let recording = scratch.record(&["sh", "-c", &format!("{job}; sleep 0.2; {job}")]);
    let row = recording.report("collective_sum").remove(0);
    assert_eq!(json!([row["Instances"], row["Ranks"], row["Avg Bytes"]]), json!([12, 2, 20]));
}

#[test]
fn ranks_whose_clocks_are_50_ms_apart_merge_with_no_receive_before_its_send() {
    require_root();
    let scratch = Scratch::new();
    let (solver, clock) = (
        Mpi::Mpich.build(&scratch, "solver.c", &["-fopenmp"]),
        scratch.build_as("clock.so", "other_clock.c", &["-shared", "-fPIC"]),
    );
    // Each recorder has a boot id of its own and rank 0's a wrong clock, so they stand in for two machines. MPI sees the true id.
    let script = format!(
        "id=/proc/sys/kernel/random/boot_id; cat /proc/sys/kernel/random/uuid >boot$PMI_RANK; mount --bind boot$PMI_RANK $id\n\
         [ $PMI_RANK = 1 ] || export LD_PRELOAD={clock}\n\
         exec {TRACE} record -o r$PMI_RANK unshare -m sh -c \"umount $id; exec {solver} sender\""
    );
    succeed(Mpi::Mpich.run(&scratch, 2).args(["unshare", "-m", "sh", "-c", &script]));
    let said = text(&scratch.trace(&["merge", "r0.trace", "r1.trace", "-o", "out"]).stderr);
    assert_eq!(messages(&scratch), json!([30, 0, 0]), "{said}");
    let moved: f64 = said
        .split("moved a clock by up to ")
        .nth(1)
        .expect(&said)
        .split(" ms")
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!((40.0..60.0).contains(&moved) && said.contains("own barriers and messages, to within"), "{said}");
    // Reports line the ranks up in the same way, with no merge.
    let apart =
        succeed(scratch.command(TRACE).args("stats r0.trace r1.trace -r rank_sum -f json".split(' ')));
    let late =
        |rows: &[Value]| rows.iter().map(|row| row["For Late Ranks (ns)"].as_f64().unwrap()).sum::<f64>();
    let [apart, merged] =
        [serde_json::from_str(&apart).unwrap(), scratch.open("out.trace").report("rank_sum")]
            .map(|rows| late(&rows));
    assert!(merged > 0.5e9 && (apart / merged - 1.0).abs() < 0.001, "{apart} {merged}");
}
