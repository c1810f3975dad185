//! Vulkan, on lavapipe.

use crate::support::display::Display;
use crate::support::*;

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
