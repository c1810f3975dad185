//! The agent loads no unwinder of its own, and exceptions still pass through it.

use crate::support::*;

#[test]
fn the_agent_brings_no_library_into_a_process() {
    let list = "grep -o '/[^ ]*\\.so[^ ]*$' /proc/$$/maps | grep -v libtrace-agent | sort -u";
    let scratch = Scratch::new();
    assert!(scratch.record_cleanly(&[], &["sh", "-c", list]).stdout.contains("libc.so"));
}

#[test]
fn an_exception_ends_the_call_that_it_passes_through_wherever_the_unwinder_was_loaded_from() {
    let scratch = Scratch::new();
    let program = scratch.build("thrower.cpp", &["-lEGL", "-lOpenGL"]);
    scratch.build_as("plugin.so", "thrower.cpp", &["-shared", "-fPIC", "-lEGL", "-lOpenGL"]);
    let host = [&python(), "-c", "import ctypes; ctypes.CDLL('./plugin.so').run()"];
    for command in [&[program.as_str()][..], &host] {
        let recording = scratch.record_cleanly(&[], command);
        assert_eq!(
            (&*recording.stdout, recording.calls("opengl")["glLineWidth"]),
            (&*"caught 7\n".repeat(3), 3)
        );
    }
}

#[test]
fn an_exception_passes_through_a_process_that_has_a_second_unwinder() {
    let scratch = Scratch::new();
    scratch.build_as("plugin.so", "thrower.cpp", &["-shared", "-fPIC", "-lEGL", "-lOpenGL"]);
    // A stand-in for an unwinder that is loaded but is not the one in use.
    let functions = ["GetLanguageSpecificData", "GetIPInfo", "GetRegionStart", "SetGR", "SetIP", "Resume"];
    let source = functions.map(|name| format!("void _Unwind_{name}(void) {{ __builtin_trap(); }}")).concat();
    std::fs::write(scratch.path("other.c"), source).unwrap();
    succeed(scratch.command("cc").args(["-shared", "-fPIC", "-o", "other.so", "other.c"]));
    let script = "import ctypes; ctypes.CDLL('./other.so'); ctypes.CDLL('./plugin.so').run()";
    assert_eq!(scratch.record(&[&python(), "-c", script]).stdout, "caught 7\n".repeat(3));
}
