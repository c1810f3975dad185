//! An old kernel, by a stand-in, and the wheel. `tests/packages` tries the real packages on an old glibc.

use crate::support::*;

#[test]
fn a_kernel_without_the_calls_and_attributes_since_4_4_still_gives_everything() {
    let scratch = Scratch::new();
    let (old, library) = (
        scratch.build("old_kernel.c", &[]),
        scratch.build_as("libold.so", "old_kernel.c", &["-shared", "-fPIC", "-DLIBRARY"]),
    );
    let script = "import nvtx, os, time\n\
        def work(name):\n  with nvtx.annotate(name): time.sleep(0.01); sum(range(3_000_000))\n\
        work('before')\n\
        if not os.fork(): work('child'); os._exit(0)\n\
        work('parent'); os.wait()";
    for backtrace in ["auto", "none"] {
        let mut command = scratch.command(&old);
        command.env("LD_PRELOAD", &library).args([
            TRACE,
            "record",
            "-f",
            "-o",
            "out",
            "-b",
            backtrace,
            &python(),
            "-c",
            script,
        ]);
        let recording = scratch.recording(command.output().unwrap());
        let ranges = recording.events_of("nvtx");
        assert_eq!(
            recording.ranges(),
            counts(&[("before", 1), ("child", 1), ("parent", 1)]),
            "{}",
            recording.stderr
        );
        assert!(
            only(&ranges, "child").pid != only(&ranges, "parent").pid && recording.summary()["lost"] == 0
        );
        assert!(
            ["samples", "switches", "osrt"]
                .iter()
                .all(|source| recording.summary()["events"][source].is_u64()),
            "{}",
            recording.stderr
        );
    }
}

#[test]
fn the_wheel_installs_with_no_compiler_and_records() {
    let scratch = Scratch::new();
    let wheel = succeed(scratch.command(python()).arg(repository("tools/make_wheel.py")).args([
        TRACE,
        std::env::consts::ARCH,
        ".",
    ]));
    succeed(scratch.command(python()).args(["-m", "venv", "fresh"]));
    succeed(
        scratch
            .command(scratch.path("fresh/bin/pip"))
            .args(["install", "-q", "--no-index", wheel.trim()])
            .env("PATH", ""),
    );
    succeed(scratch.command(scratch.path("fresh/bin/trace")).args(["record", "-o", "out", "sleep", "0.01"]));
    assert!(!scratch.open("out.trace").calls("osrt").is_empty());
}
