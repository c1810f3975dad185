//! Tells from a stack that a GPU driver was working on the CPU.

use crate::stacks::{is_system, module_at};
use trace_format::{Catalog, LocationId, StackId};

/// The starts of the names of the libraries with which drivers compile kernels and shaders.
const COMPILERS: [&str; 9] = [
    "libLLVM",
    "libclang",
    "libnvidia-ptxjit",
    "libnvidia-gpucomp",
    "libnvidia-nvvm",
    "libnvrtc",
    "libamd_comgr",
    "libigc",
    "libopencl-clang",
];
/// The same for the drivers that run GPU work on the CPU.
const SOFTWARE_DRIVERS: [&str; 6] =
    ["libvulkan_lvp", "swrast_dri", "kms_swrast", "libgallium", "libpocl", "libvk_swiftshader"];

fn has_module(catalog: &Catalog, stack: StackId, starts: &[&str]) -> bool {
    catalog.unwind(stack).any(|at| starts.iter().any(|start| module_at(catalog, at).starts_with(start)))
}

pub fn is_compiling(catalog: &Catalog, stack: StackId) -> bool {
    has_module(catalog, stack, &COMPILERS)
}

pub fn has_software_driver(catalog: &Catalog) -> bool {
    let is_one = |path: &str| {
        SOFTWARE_DRIVERS.iter().any(|name| path.rsplit('/').next().is_some_and(|file| file.starts_with(name)))
    };
    catalog.modules().any(|(_, module)| is_one(&catalog[module.path]))
}

/// Whether it can be a software driver's work, in a trace that has one. A shader is generated code, and often has no callers.
pub fn may_be_shader(catalog: &Catalog, stack: StackId) -> bool {
    let is_generated = |at: LocationId| !catalog[catalog[catalog[at].module].path].starts_with('/');
    has_module(catalog, stack, &SOFTWARE_DRIVERS)
        || catalog.unwind(stack).all(|at| is_system(catalog, at) || is_generated(at))
}
