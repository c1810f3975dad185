//! OpenGL, on llvmpipe under Xvfb.

use crate::support::display::Display;
use crate::support::*;
use serde_json::json;

#[track_caller]
fn check_scene(recording: &Recording, way: &str) {
    let calls = recording.calls("opengl");
    let swaps = calls.get("glXSwapBuffers").or(calls.get("eglSwapBuffers")).unwrap();
    let frames = recording.report("frame_sum").remove(0);
    // GLFW clears and swaps once as it makes a window.
    assert!(
        (20..=21).contains(swaps) && frames["Frames"] == *swaps && calls["glClear"] == *swaps,
        "{way}: {calls:?}"
    );
    assert_eq!(
        ["glClearColor", "glPushDebugGroup", "glPopDebugGroup"].map(|name| calls[name]),
        [100, 20, 20],
        "{way}"
    );
    assert!(!calls.keys().any(|name| name.contains("Quer") && name.starts_with("glG")), "{way}: {calls:?}");
    assert_eq!(recording.column("opengl_khr_range_sum", "Range", "Instances"), counts(&[("scene", 20)]));
    assert_eq!(
        recording.column("gpu_sum", "Operation", "Instances"),
        counts(&[("scene", 20), ("[OpenGL frame]", *swaps)]),
        "{way}"
    );
    assert_eq!(recording.column("opengl_khr_gpu_range_sum", "Range", "Instances"), counts(&[("scene", 20)]));
}

#[test]
fn counts_are_exact_however_gl_is_reached() {
    let (_display, scratch) = Display::start();
    let ways = [
        "-Wl,-z,lazy -lglfw -lGL",
        "-Wl,-z,now,-z,relro -lglfw -lGL",
        "-fno-plt -lglfw -lOpenGL",
        "-DUSE_GET_PROC -lglfw",
        "-DUSE_GET_PROC -DUSE_EGL -lglfw",
        "-DUSE_DLOPEN -lglfw",
        "-DUSE_GLEW -lglfw -lGLEW -lGL",
        "-DUSE_EPOXY -lglfw -lepoxy",
        "-DUSE_SDL -lSDL2",
    ];
    for way in ways {
        let program = scratch.build("gl_toolkits.c", &way.split(' ').collect::<Vec<_>>());
        check_scene(&scratch.record_cleanly(&[], &[&program]), way);
    }
    let plugin = scratch.build_as("plugin.so", "gl_toolkits.c", &["-shared", "-fPIC", "-lglfw", "-lGL"]);
    let recording = scratch.record_cleanly(&[], &[&scratch.build("gl_plugin_host.c", &[]), &plugin]);
    assert!(recording.stdout.starts_with("GL is visible: 0"));
    check_scene(&recording, "a plug-in");
    let events = recording.events();
    for work in events.iter().filter(|event| event.kind == "gpu") {
        assert!(events.iter().any(|call| call.kind == "call"
            && call.correlation == work.correlation
            && call.start <= work.start));
    }
}

#[test]
fn a_program_that_only_makes_a_window_survives_every_time() {
    let (_display, scratch) = Display::start();
    let program = scratch.build("gl_toolkits.c", &["-DUSE_GET_PROC", "-lglfw"]);
    let recording = scratch.record(&["sh", "-ec", "for run in $(seq 100); do $0 window; done", &program]);
    assert_eq!(recording.calls("opengl")["glXSwapBuffers"], 100);
}

#[test]
fn our_queries_stay_out_of_the_way_in_shared_contexts_on_several_threads() {
    let scratch = Scratch::new().with("LIBGL_ALWAYS_SOFTWARE", "1");
    let program = scratch.build("gl_headless.c", &["-lEGL", "-lOpenGL"]);
    let recording = scratch.record_cleanly(&["--gpu-detail", "commands"], &[&program]);
    assert_eq!(recording.column("gpu_sum", "Operation", "Instances"), counts(&[("glDrawArrays", 40)]));
    assert_eq!(recording.calls("opengl")["glDrawArrays"], 44);
    assert_between_launch_and_wait(&recording.events(), &["glFinish"]);
}

#[test]
fn contexts_made_on_several_threads_at_once_survive_every_time() {
    let scratch = Scratch::new().with("LIBGL_ALWAYS_SOFTWARE", "1");
    let program = scratch.build("gl_headless.c", &["-lEGL", "-lOpenGL"]);
    let repeat = "for run in $(seq 100); do $0 contexts; done";
    let recording = scratch.record(&["-s", "none", "sh", "-ec", repeat, &program]);
    let calls = recording.calls("opengl");
    assert_eq!(
        ["eglCreateContext", "eglMakeCurrent", "eglReleaseThread"].map(|name| calls[name]),
        [500, 400, 400]
    );
    recording.assert_clean();
}

#[track_caller]
fn check_es(scratch: Scratch, version: &str) {
    let scratch = scratch
        .with("LIBGL_ALWAYS_SOFTWARE", "1")
        .with("MESA_GLES_VERSION_OVERRIDE", &format!("{version}.0"));
    let recording =
        scratch.record_cleanly(&[], &[&scratch.build("gl_es.c", &["-lEGL", "-lGLESv2"]), version]);
    assert_eq!(
        (recording.stdout.trim(), recording.calls("opengl")["glClear"]),
        (&*format!("OpenGL ES {version}"), 10)
    );
    assert_eq!(
        recording.column("gpu_sum", "Operation", "Instances"),
        counts(&[("whole", 1), ("scene", 10), ("last", 1), ("[OpenGL frame]", 10)])
    );
    let mut events = recording.events();
    // It spans the first nine sleeps of 20 ms at least.
    assert!(
        events
            .iter()
            .any(|work| work.kind == "gpu" && work.name == "whole" && work.end - work.start >= 180_000_000)
    );
    events.retain(|event| event.kind != "gpu" || event.name == "scene");
    assert_between_launch_and_wait(&events, &["glFinish"]);
}

#[test]
fn gles_contexts_are_timed() {
    check_es(Scratch::new(), "2");
    check_es(Scratch::new(), "3");
}

#[test]
fn a_clock_that_wraps_and_drifts_keeps_work_between_launch_and_wait() {
    for version in ["2", "3"] {
        let scratch = Scratch::new().with("__EGL_VENDOR_LIBRARY_FILENAMES", "stand_in.json");
        scratch.build_as("stand_in.so", "gl_stand_in.c", &["-shared", "-fPIC"]);
        let manifest =
            json!({"file_format_version": "1.0.0", "ICD": {"library_path": scratch.path("stand_in.so")}});
        std::fs::write(scratch.path("stand_in.json"), manifest.to_string()).unwrap();
        check_es(scratch, version);
    }
}

#[test]
fn groups_that_are_open_at_exit_are_counted() {
    let scratch = Scratch::new().with("LIBGL_ALWAYS_SOFTWARE", "1");
    let recording = scratch.record(&[&scratch.build("gl_es.c", &["-lEGL", "-lGLESv2"]), "3", "open"]);
    // Each of the two has a range on the CPU and a span on the GPU.
    assert!(
        recording.summary()["lost"] == 4 && recording.stderr.contains("debug groups"),
        "{}",
        recording.stderr
    );
}

#[test]
fn finding_no_driver_is_explained() {
    let no_vendor = Scratch::new().with("__EGL_VENDOR_LIBRARY_FILENAMES", "/nonexistent.json");
    let no_driver = Scratch::new().with("LIBGL_DRIVERS_PATH", "/nonexistent");
    let (_display, no_glx) = Display::start_with(&["-extension", "GLX"]);
    let [egl, _] = [&no_vendor, &no_driver].map(|scratch| scratch.build("gl_es.c", &["-lEGL", "-lGLESv2"]));
    for (scratch, command, why) in [
        (&no_vendor, &[&egl, "3"][..], "eglGetPlatformDisplay failed"),
        (&no_driver, &[&egl, "3"], "eglInitialize failed"),
        (&no_glx, &["glxgears"], "glXChooseVisual failed"),
    ] {
        let recording = scratch.try_record(command);
        assert!(
            recording.status == Some(1)
                && recording.warnings() == ["gpu-init-failed"]
                && recording.stderr.contains(why),
            "{}",
            recording.stderr
        );
    }
}

#[test]
fn a_context_without_timestamps_gives_calls_and_frames_and_says_so() {
    let (_display, scratch) = Display::start();
    let scratch = scratch
        .with("MESA_GL_VERSION_OVERRIDE", "2.1")
        .with("MESA_EXTENSION_OVERRIDE", "-GL_ARB_timer_query");
    let recording = scratch.record(&[&scratch.build("gl_toolkits.c", &["-DUSE_GET_PROC", "-lglfw"])]);
    let events = recording.summary()["events"].take();
    assert_eq!(
        json!([recording.warnings(), events["frames"], events["gpu"]]),
        json!([["no-timestamps"], 21, null])
    );
    assert_eq!(recording.stdout.matches("error 0\n").count(), 20);
    let frames: serde_json::Value =
        serde_json::from_str(&recording.stats(&["-r", "frame_sum", "-f", "json", "--frame-budget", "1ns"]))
            .unwrap();
    assert_eq!(frames[0]["Hitches"], 21);
}

#[test]
fn glmark2_and_glxgears_run_with_a_frame_for_every_swap() {
    let (_display, scratch) = Display::start();
    for command in [&["glmark2", "-s", "64x64", "-b", "build:nframes=20"][..], &["-d", "3", "glxgears"]] {
        let recording = scratch.record(command);
        let (swaps, frames) = (
            recording.calls("opengl")["glXSwapBuffers"],
            recording.report("frame_sum").remove(0)["Frames"].as_u64().unwrap(),
        );
        // glxgears may be stopped between a swap and its frame.
        assert!(frames > 1 && swaps - frames <= 1, "{swaps} {frames}");
        assert!(recording.column("gpu_sum", "Operation", "Instances")["[OpenGL frame]"] + 3 >= frames);
    }
}

#[test]
fn python_bindings_and_a_qt_widget_run_as_they_do_untraced() {
    let (_display, scratch) = Display::start();
    for binding in ["moderngl", "pyopengl"] {
        let recording = scratch.record_cleanly(&[], &[&python(), &program("gl_python.py"), binding]);
        assert_eq!(
            (recording.stdout.as_str(), recording.calls("opengl")["glClear"]),
            ("ff00ff\n", 20),
            "{binding}"
        );
    }
    let recording = scratch.record(&["/usr/bin/python3", &program("gl_python.py"), "qt"]);
    let frames = recording.report("frame_sum").remove(0)["Frames"].as_u64().unwrap();
    assert!(
        recording.stdout == "True\n" && frames >= 19 && frames == recording.calls("opengl")["glXSwapBuffers"],
        "{}",
        recording.stderr
    );
}

#[test]
fn one_gpu_that_two_apis_use_is_one_device() {
    let scratch = Scratch::new().with("LIBGL_ALWAYS_SOFTWARE", "1");
    let programs =
        [scratch.build("gl_es.c", &["-lEGL", "-lGLESv2"]), scratch.build("vulkan_gpus.c", &["-lvulkan"])];
    let recording = scratch.record_cleanly(&[], &["sh", "-c", "$0 3; $1", &programs[0], &programs[1]]);
    let sources: std::collections::BTreeSet<_> = recording
        .events()
        .into_iter()
        .filter(|event| event.kind == "gpu")
        .map(|event| event.source)
        .collect();
    assert_eq!((sources.len(), recording.summary()["devices"].as_array().unwrap().len()), (2, 1));
}
