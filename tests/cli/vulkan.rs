//! Vulkan, on lavapipe.

use crate::support::display::Display;
use crate::support::*;
use serde_json::json;

const VALIDATION: (&str, &str) = ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");

#[test]
fn awkward_command_buffers_on_two_devices_are_timed_and_validation_says_nothing_new() {
    for scratch in [Scratch::new(), Scratch::new().with(VALIDATION.0, VALIDATION.1)] {
        let program = scratch.build("vulkan.c", &["-lvulkan"]);
        let recording = scratch.record_cleanly(&["--gpu-detail", "commands"], &[&program]);
        assert_eq!(recording.stdout, "(nil)\n");
        let calls = recording.calls("vulkan");
        assert_eq!(
            ["vkCreateDevice", "vkQueueSubmit", "vkQueueSubmit2", "vkCmdDispatch", "vkBeginCommandBuffer"]
                .map(|name| calls[name]),
            [2, 20, 20, 4, 6]
        );
        let work = [
            ("shared", 20),
            ("[Vulkan submit]", 20),
            ("[Vulkan render pass]", 80),
            ("effects", 40),
            ("blur", 40),
        ];
        assert_eq!(recording.column("gpu_sum", "Operation", "Instances"), counts(&work));
        assert_eq!(recording.column("vulkan_marker_sum", "Range", "Instances"), counts(&[("effects", 4)]));
        assert_eq!(
            recording.column("vulkan_gpu_marker_sum", "Range", "Instances"),
            counts(&[("effects", 40)])
        );
        assert_between_launch_and_wait(&recording.events(), &["vkQueueWaitIdle"]);
        let twice = scratch.record(&["--gpu-detail", "commands", &program, "twice"]);
        let summary = twice.summary();
        assert_eq!(
            (twice.stdout.as_str(), &summary["events"]["gpu"], &summary["lost"]),
            ("(nil)\n", &220.into(), &80.into())
        );
        let coarse = scratch.record_cleanly(&["--gpu-detail", "frames"], &[&program]);
        assert_eq!(coarse.column("gpu_sum", "Operation", "Instances"), counts(&work[..2]));
    }
}

#[test]
fn vkcube_has_a_frame_for_each_present_whatever_its_environment() {
    let settings = [
        ("UNRELATED", "1"),
        ("XDG_DATA_DIRS", ""),
        ("XDG_DATA_DIRS", "/opt:/usr/share"),
        ("VK_LAYER_PATH", "/nonexistent"),
        VALIDATION,
    ];
    for (name, value) in settings {
        let (_display, scratch) = Display::start();
        let scratch = scratch.with(name, value);
        let recording =
            scratch.record_cleanly(&[], &["vkcube", "--c", "100", "--width", "64", "--height", "64"]);
        assert_eq!(
            (recording.calls("vulkan")["vkQueuePresentKHR"], &recording.report("frame_sum")[0]["Frames"]),
            (100, &100.into()),
            "{name}"
        );
        let events = recording.events();
        let named = |name: &'static str| events.iter().filter(move |event| event.name == name);
        assert_eq!(named("[Vulkan render pass]").count(), 100);
        // On lavapipe a present waits for its rendering. The first frame begins only with its present.
        for (frame, pass) in named("frame").zip(named("[Vulkan render pass]")).skip(1) {
            assert!(frame.start <= pass.start && pass.end <= frame.end, "{frame:?} {pass:?}");
        }
    }
}

#[test]
fn a_layer_that_was_switched_off_is_explained() {
    let scratch = Scratch::new().with("VK_LOADER_LAYERS_DISABLE", "~implicit~");
    let recording = scratch.record(&[&scratch.build("vulkan.c", &["-lvulkan"])]);
    assert!(
        recording.warnings() == ["api-not-hooked"] && recording.stderr.contains("VK_LOADER_LAYERS_DISABLE"),
        "{}",
        recording.stderr
    );
}

/// A folder in which `vulkan_stand_in.c` is beneath our layer.
fn on_the_stand_in() -> Scratch {
    let scratch = Scratch::new();
    scratch.build_as("stand_in.so", "vulkan_stand_in.c", &["-shared", "-fPIC"]);
    let manifest = json!({"file_format_version": "1.1.2", "layer": {
        "name": "VK_LAYER_stand_in", "type": "GLOBAL", "library_path": "./stand_in.so", "api_version": "1.3.0",
        "implementation_version": "1", "description": "Stands in for other hardware"}});
    std::fs::write(scratch.path("stand_in.json"), manifest.to_string()).unwrap();
    let folder = scratch.path("").display().to_string();
    scratch.with("VK_LAYER_PATH", &folder).with("VK_INSTANCE_LAYERS", "VK_LAYER_stand_in")
}

#[test]
fn labels_are_timed_across_submits_in_passes_and_in_secondary_buffers_or_else_counted() {
    let scratch = Scratch::new().with(VALIDATION.0, VALIDATION.1);
    let program = scratch.build("vulkan_labels.c", &["-lvulkan"]);
    let recording = scratch.record_cleanly(&[], &[&program]);
    assert_eq!(recording.stdout, "");
    let labels = [
        ("across", 1),
        ("within", 1),
        ("inline", 110),
        ("multiview", 4),
        ("secondary", 1),
        ("secondary in a pass", 2),
    ];
    let on_gpu = counts(&labels.map(|(name, count)| (name, 3 * count)));
    assert_eq!(recording.column("vulkan_marker_sum", "Range", "Instances"), counts(&labels));
    assert_eq!(recording.column("vulkan_gpu_marker_sum", "Range", "Instances"), on_gpu);
    // The last of them is suspended in one buffer and resumed in the next.
    assert_eq!(recording.column("gpu_sum", "Operation", "Instances")["[Vulkan render pass]"], 3 * 7 + 1);
    assert_between_launch_and_wait(&recording.events(), &["vkQueueWaitIdle"]);

    let awkward = scratch.record(&[&program, "awkward"]);
    assert_eq!(awkward.column("vulkan_gpu_marker_sum", "Range", "Instances"), on_gpu);
    assert_eq!((awkward.stdout.as_str(), &awkward.summary()["lost"]), ("", &8.into()));
}

#[test]
fn several_queues_are_timed_on_a_clock_that_wraps_and_drifts_and_one_without_timestamps_says_so() {
    let scratch = on_the_stand_in();
    let recording = scratch.record(&[&scratch.build("vulkan_queues.c", &["-lvulkan"])]);
    assert_eq!(
        json!([
            recording.warnings(),
            recording.summary()["lost"],
            recording.calls("vulkan")["vkQueueSubmit"]
        ]),
        json!([["no-timestamps"], 0, 30])
    );
    assert!(recording.stderr.contains("queue family 1"), "{}", recording.stderr);
    assert_eq!(
        recording.column("gpu_sum", "Operation", "Instances"),
        counts(&[("[Vulkan submit]", 20), ("whole", 2)])
    );
    let (wholes, rest): (Vec<_>, Vec<_>) =
        recording.events().into_iter().partition(|event| event.kind == "gpu" && event.name == "whole");
    assert_between_launch_and_wait(&rest, &["vkWaitForFences"]);
    assert_ne!(wholes[0].args["queue"], wholes[1].args["queue"]);
    // Each spans nine sleeps of 20 ms.
    assert!(wholes.iter().all(|whole| whole.end - whole.start >= 180_000_000), "{wholes:?}");
}

#[test]
fn finding_no_driver_or_no_device_is_explained() {
    let no_driver = Scratch::new().with("VK_ICD_FILENAMES", "/nonexistent.json");
    // Mesa's layer for choosing a device crashes when there is none, traced or not.
    let no_device = on_the_stand_in().with("NO_DEVICES", "1").with("NODEVICE_SELECT", "1");
    let linked = no_driver.build("vulkan_queues.c", &["-lvulkan"]);
    no_device.build("vulkan_queues.c", &["-lvulkan"]);
    // vulkaninfo opens the loader itself.
    for (scratch, program, why) in [
        (&no_driver, linked.as_str(), "no compatible driver"),
        (&no_driver, "vulkaninfo", "no compatible driver"),
        (&no_device, &linked, "no physical device"),
    ] {
        let recording = scratch.try_record(&[program]);
        assert_eq!(recording.status, scratch.command(program).output().unwrap().status.code());
        assert!(
            recording.warnings() == ["gpu-init-failed"] && recording.stderr.contains(why),
            "{program}: {}",
            recording.stderr
        );
    }
}

#[test]
fn a_buffer_that_is_recorded_again_before_a_later_batch_has_run_loses_none_of_its_times() {
    let scratch = Scratch::new();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("vulkan_batches.c", &["-lvulkan"])]);
    assert_eq!(recording.column("vulkan_gpu_marker_sum", "Range", "Instances"), counts(&[("work", 20)]));
}

#[test]
fn the_layer_is_found_when_a_variable_replaces_the_loaders_search() {
    let scratch = Scratch::new().with("LD_LIBRARY_PATH", &tool("vulkan/lib"));
    let program = scratch.build("vulkan_gpus.c", &["-lvulkan"]);
    let overridden = scratch.record(&["sh", "-c", &format!("VK_IMPLICIT_LAYER_PATH=/nonexistent {program}")]);
    assert_eq!(overridden.calls("vulkan")["vkQueueSubmit"], 1);
    let mut scratch = scratch;
    for folder in ["/nonexistent", ""] {
        scratch = scratch.with("VK_IMPLICIT_LAYER_PATH", folder);
        assert_eq!(scratch.record_cleanly(&[], &[&program]).calls("vulkan")["vkQueueSubmit"], 1, "{folder}");
    }
    let scratch = scratch.with("TRACE_NO_VULKAN", "1");
    assert_eq!(scratch.record(&[&program]).warnings(), ["api-not-hooked"]);
}

#[test]
fn a_pass_that_ends_in_the_newest_way_is_timed() {
    let scratch = on_the_stand_in();
    let recording = scratch.record_cleanly(&[], &[&scratch.build("vulkan_gpus.c", &["-lvulkan"])]);
    assert_eq!(recording.calls("vulkan")["vkCmdEndRendering2KHR"], 1);
    assert_eq!(recording.column("gpu_sum", "Operation", "Instances")["[Vulkan render pass]"], 1);
}

#[test]
fn two_devices_of_one_name_are_two_gpus_in_every_process() {
    let scratch = Scratch::new();
    let manifests = ["first", "second"].map(|name| {
        let [library, manifest] = ["so", "json"].map(|ending| scratch.path(&format!("{name}.{ending}")));
        std::fs::copy(format!("/usr/lib/{}-linux-gnu/libvulkan_lvp.so", std::env::consts::ARCH), &library)
            .unwrap();
        let driver =
            json!({"file_format_version": "1.0.0", "ICD": {"api_version": "1.3.0", "library_path": library}});
        std::fs::write(&manifest, driver.to_string()).unwrap();
        manifest.display().to_string()
    });
    let scratch = scratch.with("VK_ICD_FILENAMES", &manifests.join(":"));
    let program = scratch.build("vulkan_gpus.c", &["-lvulkan"]);
    let events = scratch.record_cleanly(&[], &["sh", "-c", "$0; $0", &program]).events();
    let passes: Vec<_> = events.iter().filter(|event| event.name == "[Vulkan render pass]").collect();
    assert_eq!(
        json!(Vec::from_iter(passes.iter().map(|pass| &pass.args["device"]))),
        json!([0, 1, 1, 0, 1, 1])
    );
    assert_eq!(passes[0].args["device_name"], passes[1].args["device_name"]);
}
