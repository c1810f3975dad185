//! NVIDIA's real driver, libraries and tools, on a machine with no GPU.
//!
//! They run as an ordinary user, since as root the driver makes device files.

use crate::support::*;
use serde_json::json;
use std::path::Path;
use std::process::Command;

fn with_cupy() -> Scratch {
    let scratch = Scratch::new().unprivileged().with("PYTHONPATH", &tool("cuda13"));
    let home = scratch.path("").display().to_string();
    scratch.with("HOME", &home).with("LD_LIBRARY_PATH", &tool("driver/cuda-compat"))
}

const CUPY: &str =
    "import cupy, os\ntry: cupy.ones(4)\nexcept Exception as error: print(error, flush=True)\n";

#[test]
fn cupy_with_no_device_is_told_so_and_the_cupti_beside_it_is_found() {
    let scratch = with_cupy();
    let recording = scratch.record(&["-vv", &conda_python("3.13"), "-c", CUPY]);
    assert!(recording.stdout.contains("cudaErrorNoDevice"), "{}", recording.stdout);
    assert_eq!(recording.warnings(), ["gpu-init-failed"], "{}", recording.stderr);
    for words in ["CUDA found no device;", "error 100", "--gpus all", "nvidia/cu13/lib/libcupti.so.13"] {
        assert!(recording.stderr.contains(words), "{}", recording.stderr);
    }
    let abrupt = scratch.record(&[&conda_python("3.13"), "-c", &format!("{CUPY}os._exit(0)")]);
    assert_eq!(abrupt.warnings(), ["gpu-init-failed"], "{}", abrupt.stderr);
}

#[test]
fn nvidias_opencl_driver_causes_no_warning_about_cuda() {
    let libraries = nvidia("usr/lib/x86_64-linux-gnu/nvidia/current");
    let scratch = Scratch::new().unprivileged();
    std::fs::create_dir(scratch.path("vendors")).unwrap();
    std::fs::write(scratch.path("vendors/nvidia.icd"), format!("{libraries}/libnvidia-opencl.so.1")).unwrap();
    std::fs::copy("/etc/OpenCL/vendors/pocl.icd", scratch.path("vendors/pocl.icd")).unwrap();
    let [vendors, cache] = ["vendors", "cache"].map(|name| scratch.path(name).display().to_string());
    let scratch = scratch.with("OCL_ICD_VENDORS", &vendors).with("POCL_CACHE_DIR", &cache);
    let program = scratch.build("opencl.c", &["-lOpenCL"]);
    // The recorder loads the real NVML from there too, and that finds no driver.
    let scratch = scratch.with("LD_LIBRARY_PATH", &format!("{libraries}:{}", tool("driver/cuda-compat")));
    let recording = scratch.record_cleanly(&[], &[&program, "workers"]);
    assert_eq!(recording.column("gpu_kern_sum", "Name", "Instances"), counts(&[("twice", 400)]));
    scratch.record_cleanly(&[], &["clpeak", "--global-bandwidth", "-p", "9"]);
    let loaded = scratch.command(&program).arg("workers").env("LD_DEBUG", "files").output().unwrap();
    assert!(text(&loaded.stderr).contains("libnvidia-opencl"));
}

#[test]
fn the_nvtx_package_that_asks_whether_its_domain_is_enabled_gives_ranges() {
    let scratch = Scratch::new().with("PYTHONPATH", &tool("nvtx-3.2"));
    let script = "import nvtx\nwith nvtx.annotate('step'): print(nvtx.__file__)";
    let recording = scratch.record(&[&python(), "-c", script]);
    assert!(recording.stdout.contains("nvtx-3.2"));
    assert_eq!(recording.ranges(), counts(&[("step", 1)]));
}

fn with_nsys<'a>(command: &'a mut Command, scratch: &Scratch) -> &'a mut Command {
    command.env("HOME", scratch.path("")).env("TMPDIR", scratch.path(""));
    command.env("LD_LIBRARY_PATH", nvidia("usr/lib/x86_64-linux-gnu"))
}

fn nsys(scratch: &Scratch, args: &str) -> String {
    let mut command = scratch.command(nvidia("usr/bin/nsys"));
    let output = with_nsys(&mut command, scratch).args(args.split(' ')).output().unwrap();
    let said = text(&output.stdout) + &text(&output.stderr);
    assert!(output.status.success() && !said.contains("ERROR"), "{said}");
    said
}

#[test]
fn nsight_systems_reads_our_export() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["--cupti", "lib", &cuda::build(&scratch, 13), "all"]);
    recording.export(&["--format", "sqlite", "-o", "ours.sqlite"]);
    assert!(nsys(&scratch, "stats ours.sqlite").contains("[CUDA memcpy Host-to-Device]"));
    let listing =
        nsys(&scratch, "stats -r cuda_gpu_trace,cuda_kern_exec_sum,nvtx_gpu_proj_sum -f csv ours.sqlite");
    assert!(listing.contains(",80,2,1,128,1,3,32,") && listing.contains("step"), "{listing}");
    assert!(nsys(&scratch, "analyze ours.sqlite").contains("use PAGEABLE memory"));
}

#[test]
fn a_real_capture_of_nsight_systems_imports_with_its_threads_states() {
    require_root();
    let scratch = Scratch::new();
    // On one CPU, each of two spinning threads waits for the other half of the time.
    let script = "import hashlib, os, threading, time\n\
                  os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n\
                  def spin():\n    \
                      while time.thread_time() < 0.4: hashlib.sha256(bytes(1 << 24))\n    \
                      time.sleep(0.01)\n\
                  threads = [threading.Thread(target=work) for work in [spin, spin, lambda: time.sleep(0.7)]]\n\
                  [thread.start() for thread in threads]\n\
                  print('tids', *[thread.native_id for thread in threads])\n";
    std::fs::write(scratch.path("states.py"), script).unwrap();
    let said = nsys(
        &scratch,
        "profile -t osrt -s none --cpuctxsw process-tree --export sqlite -o real /usr/bin/python3 states.py",
    );
    let tids = said.lines().find_map(|line| line.strip_prefix("tids ")).expect(&said);
    succeed(scratch.command(TRACE).args(["import", "real.sqlite"]));
    let imported = scratch.open("real.trace");
    let threads = imported.report("thread_sum");
    let states = tids.split(' ').map(|tid| {
        let thread =
            threads.iter().find(|thread| thread["TID"] == json!(tid.parse::<u64>().unwrap())).unwrap();
        ["Preempted (ns)", "Blocked (ns)"].map(|state| thread[state].as_u64().unwrap() > 250_000_000)
    });
    assert_eq!(states.collect::<Vec<_>>(), [[true, false], [true, false], [false, true]], "{threads:?}");
    assert!(!imported.calls("osrt").keys().any(|name| name.is_empty() || name.contains(' ')));
    assert!(!imported.warnings().contains(&"not-imported".into()), "{}", imported.summary());

    // The report itself is known by its content, and goes through the user's own nsys.
    std::fs::rename(scratch.path("real.nsys-rep"), scratch.path("report")).unwrap();
    let mut import = scratch.command(TRACE);
    let path = format!("{}:/usr/bin:/bin", Path::new(&nvidia("usr/bin/nsys")).parent().unwrap().display());
    succeed(with_nsys(&mut import, &scratch).env("PATH", path).args(["import", "report"]));
    assert_eq!(scratch.open("report.trace").calls("osrt"), imported.calls("osrt"));
}
