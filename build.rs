//! Compiles the agent into a shared library, which the binary carries.
//!
//! Cargo cannot make one package's library an input of another's on stable Rust, and `cargo install`
//! installs binaries only. The agent and the three crates that it uses need no others, so rustc alone will do. The agent
//! is always optimised, since the tests should run the code that ships.

use std::env;
use std::process::Command;

fn compile(name: &str, kind: &str, extra: &[&str]) {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let source = variable(&format!("DEP_{}_SOURCE", name.to_uppercase()));
    println!("cargo::rerun-if-changed={source}");
    let root = &format!("{source}/lib.rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--crate-name", name, "--crate-type", kind, root, "--cap-lints=allow"]);
    rustc.args([
        "--target",
        &variable("TARGET"),
        "--out-dir",
        &variable("OUT_DIR"),
        "-L",
        &variable("OUT_DIR"),
    ]);
    // With `panic=abort`, a C++ exception or a thread's cancellation that crossed a wrapper would kill the program.
    rustc
        .args(["-Copt-level=3", "-Ccodegen-units=1", "-Cpanic=unwind", "-Cforce-frame-pointers=yes"])
        .args(extra);
    rustc.arg(format!("--remap-path-prefix={source}={name}"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().is_ok_and(|status| status.success()), "cannot compile {root}");
}

fn main() {
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system != "linux") {
        return;
    }
    // Clippy runs this a second time, for a binary that it never links.
    if cfg!(clippy) {
        let library =
            std::path::Path::new(&env::var("OUT_DIR").expect("cargo sets it")).join("libtrace_agent.so");
        return std::fs::write(library, []).expect("the folder is ours to write");
    }
    compile("trace_vocabulary", "rlib", &[]);
    compile("trace_protocol", "rlib", &["--extern=trace_vocabulary"]);
    compile("trace_ringbuf", "rlib", &["--extern=trace_vocabulary"]);
    let crates = ["--extern=trace_vocabulary", "--extern=trace_protocol", "--extern=trace_ringbuf"];
    // NVTX closes the library again when it finds no recorder, while other users still point into it.
    let linking = ["-Clto=fat", "-Cstrip=debuginfo", "-Clink-arg=-Wl,-z,nodelete"];
    compile("trace_agent", "cdylib", &[crates, linking].concat());
}
