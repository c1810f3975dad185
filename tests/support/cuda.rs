//! Builds the stand-in CUDA driver and CUPTI against NVIDIA's real headers.

use super::{Scratch, tool};

pub const RELEASES: [u32; 3] = [11, 12, 13];

pub fn compiler_flags(release: u32) -> Vec<String> {
    let wheels: &[&str] = if release < 13 { &["cuda_cupti", "cuda_runtime", "cuda_nvcc"] } else { &["cu13"] };
    let folders = wheels
        .iter()
        .map(|wheel| format!("-isystem{}", tool(&format!("cuda{release}/nvidia/{wheel}/include"))));
    folders.chain(["-Wno-unused-parameter".into(), format!("-I{}", super::program("cuda"))]).collect()
}

/// Makes `lib/libnvidia-ml.so.1`, which the recorder finds if `lib` is in its `LD_LIBRARY_PATH`.
pub fn build_nvml(scratch: &Scratch) {
    std::fs::create_dir_all(scratch.path("lib")).unwrap();
    let headers = format!("-isystem{}", tool("cuda13/nvidia/cu13/include"));
    scratch.build_as(
        "lib/libnvidia-ml.so.1",
        "cuda/nvml.c",
        &["-shared", "-fPIC", "-Wno-unused-parameter", &headers],
    );
}

/// Makes `libcuda.so.1`, `lib/libcupti.so` and the program, whose path it returns.
pub fn build(scratch: &Scratch, release: u32) -> String {
    std::fs::create_dir_all(scratch.path("lib")).unwrap();
    let (flags, rpath) = (compiler_flags(release), format!("-Wl,-rpath,{}", scratch.path("").display()));
    let build = |output, source, more: &[&str]| {
        scratch.build_as(
            output,
            source,
            &flags.iter().map(String::as_str).chain(more.iter().copied()).collect::<Vec<_>>(),
        )
    };
    build("libcuda.so.1", "cuda/driver.c", &["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]);
    build("lib/libcupti.so", "cuda/cupti.c", &["-shared", "-fPIC", "libcuda.so.1", &rpath]);
    build("program", "cuda/program.c", &["libcuda.so.1", &rpath])
}
