//! OpenCL, on PoCL.

use crate::support::*;
use serde_json::json;

#[test]
fn commands_have_their_sizes_and_launches_however_the_program_is_linked() {
    let scratch = Scratch::new();
    for linking in [&["-Wl,-z,lazy"][..], &["-Wl,-z,now,-z,relro"], &["-fno-plt"], &["-no-pie", "-fno-pic"]] {
        let program = scratch.build("opencl.c", &[linking, &["-lOpenCL"]].concat());
        let recording = scratch.record_cleanly(&[], &[&program, "commands"]);
        let calls = recording.calls("opencl");
        assert_eq!(
            (calls.len(), calls.values().sum::<u64>(), calls["clCreateBuffer"]),
            (18, 19, 2),
            "{calls:?}"
        );
        let events = recording.events_of("opencl");
        assert_between_launch_and_wait(&events, &["clFinish"]);
        let work: Vec<_> = events
            .iter()
            .filter(|event| event.kind == "gpu")
            .map(|event| json!([event.name, event.args["bytes"]]))
            .collect();
        let expected = json!([
            ["[OpenCL memcpy Host-to-Device]", 4096],
            ["[OpenCL fill]", 1024],
            ["twice", null],
            ["[OpenCL memcpy Device-to-Device]", 512],
            ["[OpenCL memcpy Device-to-Host]", 128],
            ["[OpenCL map]", 256],
            ["[OpenCL unmap]", null]
        ]);
        assert_eq!(json!(work), expected);
        let args = &only(&events, "twice").args;
        assert_eq!(
            json!([args["global_size"], args["local_size"], args["queue"]]),
            json!([[64, 1, 1], [16, 1, 1], 1])
        );
        assert_eq!(recording.column("gpu_mem_time_sum", "Operation", "Count").len(), 6);
    }
}

#[test]
fn the_program_cannot_tell_that_profiling_is_on() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("opencl.c", &["-lOpenCL"]), "observe"]);
    assert_eq!(recording.stdout.matches("profiling -7 1").count(), 4, "{}", recording.stdout);
    assert_eq!(recording.column("gpu_kern_sum", "Name", "Instances"), counts(&[("twice", 10)]));
}

#[test]
fn calls_through_dlopen_and_extension_pointers_are_exact() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("opencl_loaded.c", &[])]);
    assert!(recording.stdout.starts_with("visible before loading: 0"));
    let expected = [
        ("clRetainEvent", 300),
        ("clGetPlatformIDs", 1),
        ("clGetExtensionFunctionAddressForPlatform", 2),
        ("clIcdGetPlatformIDsKHR", 1),
    ];
    assert_eq!(recording.calls("opencl"), counts(&expected));
}

#[test]
fn forked_workers_that_exit_straight_after_their_wait_keep_every_kernel() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("opencl.c", &["-lOpenCL"]), "workers"]);
    assert_eq!(recording.column("gpu_kern_sum", "Name", "Instances"), counts(&[("twice", 400)]));
    assert_between_launch_and_wait(&recording.events(), &["clFinish"]);
}

#[test]
fn a_wait_that_never_returns_is_open_and_its_kernel_is_counted() {
    let scratch = Scratch::new();
    let recording = scratch.try_record(&[&scratch.build("opencl.c", &["-lOpenCL"]), "stuck"]);
    let waits: Vec<_> = recording
        .events()
        .into_iter()
        .filter(|event| event.name == "clFinish")
        .map(|event| event.open)
        .collect();
    assert_eq!((recording.status, waits), (Some(128 + 14), vec![false, true]));
    let summary = recording.summary();
    assert_eq!(
        json!([summary["events"]["gpu"], summary["lost"], recording.warnings()]),
        json!([1, 1, ["events-lost"]])
    );
}

#[test]
fn pyopencl_and_python_nvtx_are_exact() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&python(), &program("pyopencl_steps.py")]);
    assert_eq!(recording.ranges(), counts(&[("model:training", 1), ("step", 50), ("launch", 50)]));
    assert_eq!(recording.column("gpu_kern_sum", "Name", "Instances"), counts(&[("add", 100)]));
    assert_eq!(recording.calls("opencl")["clEnqueueNDRangeKernel"], 100);
    let events = recording.events();
    assert_between_launch_and_wait(&events, &["clFinish", "clEnqueueReadBuffer", "clEnqueueWriteBuffer"]);
    let last_step = &events.iter().rfind(|event| event.name == "step").unwrap().args;
    assert_eq!(
        json!([last_step["payload"], last_step["category_name"], only(&events, "done").args["float64"]]),
        json!([49, "loop", [1.5, 2.5]])
    );
}

#[test]
fn clpeak_has_a_kernel_for_every_launch() {
    let scratch = Scratch::new();
    let recording = scratch.record(&["clpeak", "--kernel-latency"]);
    recording.assert_clean();
    let kernels: u64 = recording.column("gpu_kern_sum", "Name", "Instances").values().sum();
    assert!(kernels > 1000 && kernels == recording.calls("opencl")["clEnqueueNDRangeKernel"]);
    assert_between_launch_and_wait(&recording.events(), &["clFinish"]);
    let overview = recording.stats(&[]);
    assert!(
        ["opencl_api_sum", "gpu_kern_sum", "cpu_sum", "thread_sum"]
            .iter()
            .all(|report| overview.contains(report))
    );
    assert!(!overview.contains("nvtx_sum"));
}

#[test]
fn an_event_callback_may_call_opencl_and_unwaited_work_is_collected_at_exit() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("opencl.c", &["-lOpenCL"]), "callback"]);
    assert_eq!(recording.stdout, "-7\n");
    assert_eq!(recording.column("gpu_kern_sum", "Name", "Instances"), counts(&[("twice", 1)]));
}

#[test]
fn work_that_fails_or_is_still_queued_at_exit_is_counted_and_not_invented() {
    let scratch = Scratch::new();
    let recording = scratch.record(&[&scratch.build("opencl.c", &["-lOpenCL"]), "failed"]);
    let summary = recording.summary();
    assert_eq!((&summary["events"]["gpu"], &summary["lost"]), (&1.into(), &2.into()), "{}", recording.stderr);
}
