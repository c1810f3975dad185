//! Debug files from a server, which here is Python's own web server on loopback.

use crate::support::*;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn a_debuginfod_server_is_asked_only_if_it_is_named_and_only_once_for_each_file() {
    let scratch = Scratch::new().with("DEBUGINFOD_CACHE_PATH", "downloads");
    scratch.build_as("whole", "stacks.c", &["-g"]);
    let publish = "strip -o stacks whole; id=$(readelf -n whole | sed -n 's/.*Build ID: //p')
                   install -D whole served/buildid/$id/debuginfo; install -D /etc/passwd served/junk/buildid/$id/debuginfo; rm whole; echo $id";
    let id = succeed(scratch.command("sh").args(["-ec", publish]));
    let mut server = scratch.command(python());
    server.args(["-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", "served"]);
    let mut server = server.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let url = greeting.split(['(', ')']).nth(1).unwrap();

    let record = |urls: &str| {
        let mut command = scratch.command(TRACE);
        command.env("DEBUGINFOD_URLS", urls).env("NO_PROXY", "*");
        let output = command.args(["record", "-f", "-o", "out", "./stacks", "burn"]).output();
        let recording = scratch.recording(output.unwrap());
        (recording.report("cpu_sum")[0]["Function"].as_str().unwrap().to_owned(), recording.stderr)
    };
    let unasked = record("");
    let unanswered = record(&format!("{url}elsewhere"));
    let fooled = record(&format!("{url}junk"));
    let has_kept_junk = scratch.path(&format!("downloads/{}/debuginfo", id.trim())).exists();
    let answered = [(); 2].map(|()| record(&format!("{url}elsewhere {url}junk {url}")).0);
    server.kill().unwrap();
    let log = text(&server.wait_with_output().unwrap().stderr);

    assert!(unasked.0.starts_with("stacks+0x") && !unasked.1.contains("DEBUGINFOD_URLS"));
    assert!(unanswered.1.contains("no server in DEBUGINFOD_URLS gave its debug file"), "{}", unanswered.1);
    assert!(fooled.1.contains("warning[debuginfod-failed]") && !has_kept_junk, "{}", fooled.1);
    assert_eq!(answered, ["inlined_loop"; 2]);
    assert_eq!(log.matches(&format!("GET /buildid/{}/debuginfo", id.trim())).count(), 1, "{log}");
}
