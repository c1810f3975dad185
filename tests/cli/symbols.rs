//! Where the names of functions come from.

use crate::support::*;
use std::collections::BTreeMap;

fn shell(scratch: &Scratch, script: &str) -> String {
    succeed(scratch.command("sh").args(["-ec", script]))
}

fn hottest(recording: &Recording) -> String {
    recording.report("cpu_sum")[0]["Function"].as_str().unwrap().into()
}

/// Builds `stacks`, stripped, and `whole`, as it was before.
fn stripped(flags: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.build_as("whole", "stacks.c", &[&["-g"], flags].concat());
    shell(&scratch, "strip -o stacks whole");
    scratch
}

#[test]
fn dwarf_gives_inlined_functions_files_and_lines() {
    let scratch = Scratch::new();
    let recording =
        scratch.record_cleanly(&[], &[&scratch.build("stacks.c", &["-g", "-gz", "-no-pie"]), "burn"]);
    let sample = recording.samples().into_iter().find(|sample| sample.stack[0] == "inlined_loop").unwrap();
    assert_eq!(sample.stack.as_array().unwrap()[..3], ["inlined_loop", "burn", "main"]);
    let source = std::fs::read_to_string(program("stacks.c")).unwrap();
    let (line, row) = (
        1 + source.lines().position(|line| line.contains("The hot line")).unwrap(),
        &recording.report("cpu_line_sum")[0],
    );
    assert_eq!((&row["File"], &row["Line"]), (&program("stacks.c").into(), &line.into()));
}

#[test]
fn debug_files_are_found_by_link_by_build_id_in_any_folder_and_inside_the_program() {
    let mini = "objcopy --only-keep-debug whole mini; strip -g mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz stacks";
    let link =
        "objcopy --only-keep-debug whole .debug/other; objcopy --add-gnu-debuglink=.debug/other stacks";
    let by_id = "id=$(readelf -n whole | sed -n 's/.*Build ID: \\(..\\)/\\1\\//p'); install -D whole dir/.build-id/$id.debug";
    let downloaded = "install -D whole downloads/$(readelf -n whole | sed -n 's/.*Build ID: //p')/debuginfo";
    for (flag, script, name) in [
        ("-Wl,--build-id", downloaded, "inlined_loop"),
        ("-Wl,--build-id", link, "inlined_loop"),
        ("-Wl,--build-id=none", link, "inlined_loop"),
        ("-Wl,--build-id", by_id, "inlined_loop"),
        ("-Wl,--build-id", "install -D whole dir/some/where/else", "inlined_loop"),
        ("-Wl,--build-id", mini, "burn"),
    ] {
        let scratch = stripped(&[flag]).with("DEBUGINFOD_CACHE_PATH", "downloads");
        shell(&scratch, &format!("mkdir .debug dir; {script}; rm whole"));
        assert_eq!(
            hottest(&scratch.record_cleanly(&["--symbol-path", "dir"], &["./stacks", "burn"])),
            name,
            "{script}"
        );
    }
}

#[test]
fn a_stripped_program_shows_offsets_until_it_is_symbolized() {
    let scratch = stripped(&["-no-pie"]);
    scratch.build_as("other", "stacks.c", &["-g", "-O1"]);
    shell(
        &scratch,
        "mkdir right wrong; objcopy --only-keep-debug whole right/x; mv other wrong/stacks.debug",
    );
    let recording = scratch.record(&["--symbol-path", "wrong", "./stacks", "burn"]);
    let address = shell(&scratch, "nm whole | sed -n 's/^0*\\(.*\\) t burn$/\\1/p'; rm whole stacks");
    assert_eq!(hottest(&recording), format!("stacks+0x{}", address.trim()));
    assert!(recording.stderr.contains("warning[no-symbols]") && recording.stderr.contains("trace symbolize"));
    assert!(recording.stderr.contains("wrong/stacks.debug was not used"), "{}", recording.stderr);

    let refused = scratch.trace(&["symbolize", "out.trace", "--symbol-path", "wrong"]);
    assert!(
        refused.status.code() == Some(2) && text(&refused.stderr).contains("wrong/stacks.debug was not used")
    );
    assert!(!scratch.path("out-symbolized.trace").exists());

    let before = recording.events();
    succeed(scratch.command(TRACE).args(["symbolize", "out.trace", "--symbol-path", "right"]));
    std::fs::rename(scratch.path("out-symbolized.trace"), scratch.path("out.trace")).unwrap();
    assert_eq!(hottest(&recording), "inlined_loop");
    assert!(
        recording
            .events()
            .iter()
            .map(|event| (event.start, event.end))
            .eq(before.iter().map(|event| (event.start, event.end)))
    );
    assert!(recording.summary()["complete"] == true && !recording.stats(&[]).contains("no-symbols"));
}

#[test]
fn split_dwarf_gives_inlined_functions_unless_its_files_are_of_another_build() {
    let scratch = Scratch::new();
    let build =
        |flags: &str| format!("cc -D_GNU_SOURCE -O2 -gsplit-dwarf {flags} -c {}", program("stacks.c"));
    // The date is old enough for the file's names to be cached.
    let link = "cc -pthread stacks.o -o stacks; touch -d 2020-01-01 stacks";
    for (script, name) in [
        (format!("{}; {link}", build("-gdwarf-5")), "inlined_loop"),
        (build("-gdwarf-5 -Dinlined_loop=other"), "burn"),
        (format!("{}; {link}; dwp -e stacks; rm stacks.dwo", build("-gdwarf-4")), "inlined_loop"),
    ] {
        shell(&scratch, &script);
        assert_eq!(hottest(&scratch.record(&["./stacks", "burn"])), name, "{script}");
    }
}

#[test]
fn symbolizing_one_of_two_stripped_programs_leaves_the_warning_about_the_other() {
    let scratch = stripped(&[]);
    scratch.build_as("second", "stacks.c", &["-O1", "-Wl,-s"]);
    let recording = scratch.record(&["sh", "-c", "./stacks burn; ./second burn"]);
    let warned_of = || {
        let summary = recording.summary();
        let warnings =
            summary["warnings"].as_array().unwrap().iter().filter(|warning| warning["code"] == "no-symbols");
        let messages: Vec<_> = warnings.map(|warning| warning["message"].to_string()).collect();
        ["/stacks has", "/second has"]
            .map(|name| messages.iter().filter(|message| message.contains(name)).count())
    };
    assert_eq!(warned_of(), [1, 1]);
    succeed(scratch.command(TRACE).args(["symbolize", "out.trace", "--symbol-path", "."]));
    std::fs::rename(scratch.path("out-symbolized.trace"), scratch.path("out.trace")).unwrap();
    assert_eq!(warned_of(), [0, 1]);
}

#[test]
fn a_corrupt_file_costs_only_its_own_names() {
    let scratch = stripped(&[]);
    let whole = std::fs::read(scratch.path("whole")).unwrap();
    // The loader reads neither the section table nor anything else after the code and data.
    let loaded = std::fs::metadata(scratch.path("stacks")).unwrap().len() as usize - 2048;
    for seed in 1..4_usize {
        let noisy = (0..)
            .zip(&whole)
            .map(|(at, &byte)| if at > loaded && (at * 7919) % (seed * 20) == 0 { !byte } else { byte });
        std::fs::write(scratch.path("noisy"), noisy.collect::<Vec<_>>()).unwrap();
        shell(&scratch, "install noisy corrupt");
        let totals = scratch.record(&["./corrupt", "burn"]).column("cpu_sum", "Function", "Total Samples");
        assert!(totals.values().any(|&samples| samples > 100), "{totals:?}");
    }
}

#[test]
fn a_program_has_its_own_names_when_deleted_or_rebuilt_as_it_is_recorded() {
    let scratch = Scratch::new();
    scratch.build("stacks.c", &[]);
    scratch.build_as("renamed", "stacks.c", &["-Dburn=scorch"]);
    let script = "cp stacks app; ./app unlink; cp stacks app; ./app burn; cat renamed >app; ./app burn";
    let mut runs = Vec::<(u64, BTreeMap<String, u64>)>::new();
    for sample in scratch.record(&["sh", "-c", script]).samples() {
        if runs.last().is_none_or(|(pid, _)| *pid != sample.pid) {
            runs.push((sample.pid, BTreeMap::new()));
        }
        *runs.last_mut().unwrap().1.entry(sample.stack[0].as_str().unwrap().into()).or_default() += 1;
    }
    runs.retain(|(_, names)| names.values().sum::<u64>() > 100);
    // A file that is written over before it has been read loses its names, and never takes the new ones.
    assert!(
        runs[0].1["burn"] > 100 && !runs[1].1.contains_key("scorch") && runs[2].1["scorch"] > 100,
        "{runs:?}"
    );
}

#[test]
fn a_program_in_another_mount_namespace_has_names() {
    require_root();
    let scratch = Scratch::new();
    scratch.build("stacks.c", &[]);
    let script = "mkdir hidden; mount -t tmpfs none hidden; cp stacks hidden; hidden/stacks burn";
    assert_eq!(hottest(&scratch.record(&["unshare", "-m", "sh", "-ec", script])), "burn");
}

#[test]
fn plugins_loaded_in_turn_at_one_address_keep_their_own_names() {
    let scratch = Scratch::new();
    let [first, other] = ["first", "other"]
        .map(|name| scratch.build_as(name, "plugin.c", &["-shared", "-fPIC", &format!("-DNAME={name}")]));
    let recording = scratch.record(&[&scratch.build("stacks.c", &[]), "plugins", &first, &other]);
    let addresses: Vec<_> = recording.stdout.lines().collect();
    assert_eq!(addresses[0], addresses[1]);
    let events = recording.events();
    let sleeps: Vec<_> = events.iter().filter(|event| event.name == "usleep").collect();
    assert_eq!([&sleeps[0].stack[0], &sleeps[1].stack[0]], ["first", "other"]);
    let mut seen = BTreeMap::new();
    for sample in events.iter().filter(|event| event.kind == "sample") {
        for name in ["first", "other"].into_iter().filter(|name| sample.has_caller(name)) {
            assert!(if name == "first" {
                sample.start < sleeps[1].start - 90_000_000
            } else {
                sample.start > sleeps[0].end
            });
            *seen.entry(name).or_insert(0) += 1;
        }
    }
    assert!(seen["first"] > 50 && seen["other"] > 50, "{seen:?}");
}

#[test]
fn generated_code_is_named_from_a_map_with_bad_lines_in_it_or_else_explained() {
    let scratch = Scratch::new();
    let program = scratch.build("stacks.c", &[]);
    let recording = scratch.record(&[&program, "generated", "zz\n1 ffffffffffffffff overflow\n\n12"]);
    std::fs::remove_file(recording.stdout.trim()).unwrap();
    assert_eq!(hottest(&recording), "count down");
    assert!(scratch.record(&[&program, "generated"]).stderr.contains("whatever compiled it"));
}

#[test]
fn a_program_with_only_debug_frame_has_its_callers() {
    let scratch = Scratch::new();
    let split =
        "objcopy --only-keep-debug stacks stacks.debug; objcopy -S --add-gnu-debuglink=stacks.debug stacks";
    for (compression, script) in [("-gz=none", ""), ("-gz", ""), ("-gz=none", split)] {
        let flags = ["-g", compression, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"];
        let program = scratch.build("stacks.c", &flags);
        shell(&scratch, script);
        let samples = scratch.record_cleanly(&[], &[&program, "burn"]).samples();
        let mut hot = samples.iter().filter(|sample| sample.has_caller("burn")).peekable();
        assert!(hot.peek().is_some() && hot.all(|sample| sample.has_caller("__libc_start_main")));
    }
}

#[test]
fn stubs_are_named_after_the_functions_that_they_call() {
    let scratch = Scratch::new();
    for flag in ["-Wl,-z,lazy", "-Wl,-z,now", "-no-pie"] {
        let recording = scratch.record(&[&scratch.build("stub.c", &[flag, "-Wl,-z,norelro"])]);
        assert_eq!(hottest(&recording), "toascii@plt", "{flag}");
    }
}

#[test]
fn javascript_functions_have_names() {
    let scratch = Scratch::new();
    let script = "function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) }
        fibonacci(37); console.log(process.pid)";
    let recording = scratch.record(&["node", "--perf-basic-prof", "-e", script]);
    std::fs::remove_file(format!("/tmp/perf-{}.map", recording.stdout.trim())).unwrap();
    assert!(hottest(&recording).contains("fibonacci"), "{}", recording.stats(&["-r", "cpu_sum"]));
    assert!(
        recording.samples().iter().any(|sample| sample.stack[0].to_string().contains("fibonacci")
            && sample.has_caller("__libc_start_main"))
    );
    let advice = scratch.record(&["node", "-e", script]).stderr;
    assert!(advice.contains("node --perf-basic-prof") && !advice.contains("java"), "{advice}");
}
