//! Finds the `nn.Module`s that an operator runs in, from the Python stack.
//!
//! Each call of a module goes through `Module._call_impl(self, *args, **kwargs)`. PyTorch's hooks for modules would say
//! the same, but they break the graphs of `torch.compile`.

use crate::hash::mix;
use crate::python::OwnMemory;
use crate::thread::{MAX_MODULE_DEPTH, ModuleCall, Operators};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_protocol::python::{Field, Frame, Layout, Memory};

const SELF: u64 = 0;
const KEYWORDS: u64 = 2;

/// What sets an operator's label apart from those of the same name.
#[derive(Clone, Copy, Default)]
pub struct ModulePath {
    pub depth: usize,
    /// How many of the modules, from the innermost, have been called since the previous operator.
    pub entered: usize,
    pub digest: u64,
}

#[inline(always)]
fn is_module_call(frame: &Frame, layout: &Layout, memory: &mut OwnMemory) -> bool {
    /// The address of its code, once that has been seen. Other classes have methods of the same name.
    static CODE: AtomicU64 = AtomicU64::new(0);
    if CODE.load(Relaxed) == 0
        && layout.ends_with(frame.code, Field::CodeName, b"_call_impl", memory)
        && !layout.ends_with(frame.code, Field::CodeName, b"wrapped_call_impl", memory)
        && layout.ends_with(frame.code, Field::CodeFile, b"nn/modules/module.py", memory)
    {
        CODE.store(frame.code, Relaxed);
    }
    frame.code == CODE.load(Relaxed)
}

/// `None` for a frame that has no `self`.
#[inline(always)]
fn describe_call(frame: &Frame, layout: &Layout, memory: &mut OwnMemory) -> Option<ModuleCall> {
    let module = layout.argument(frame, SELF, memory)?;
    let mut identity = mix(frame.address, module);
    if layout.has(Field::DictVersion)
        && let Some(keywords) = layout.argument(frame, KEYWORDS, memory)
        && layout.is_a(keywords, b"dict\0", memory)
    {
        identity = mix(identity, memory.word(layout.at(keywords, Field::DictVersion))?);
    }
    Some(ModuleCall { class: layout.type_name(module, memory)?, identity, first_operator: 0 })
}

/// Brings `operators.modules` up to date. `frames` are innermost first, and `operator` stands for the operator's name.
///
/// Calls in a loop have their frames at the same addresses. Each has a new dict of keywords, whose version tells them
/// apart. Python 3.14 has no such version, so there a call is taken to be new when its first operator comes again.
#[inline]
pub fn update(
    operators: &mut Operators,
    operator: u64,
    frames: &[Frame],
    layout: &Layout,
    memory: &mut OwnMemory,
) -> ModulePath {
    let (mut path, has_versions) = (ModulePath::default(), layout.has(Field::DictVersion));
    let place = if has_versions { 0 } else { digest_of_place(operator, frames, layout, memory) };
    for frame in frames.iter().rev() {
        if path.depth == MAX_MODULE_DEPTH || !is_module_call(frame, layout, memory) {
            continue;
        }
        let Some(call) = describe_call(frame, layout, memory) else { continue };
        let known = &mut operators.modules[path.depth];
        let is_same = path.entered == 0
            && path.depth < operators.module_depth
            && known.identity == call.identity
            && (has_versions || known.first_operator != place);
        if !is_same {
            *known = ModuleCall { first_operator: place, ..call };
            path.entered += 1;
        }
        path.digest = mix(path.digest, call.class);
        path.depth += 1;
    }
    operators.module_depth = path.depth;
    ModulePath { digest: mix(path.digest, path.entered as u64), ..path }
}

/// Stands for where an operator was called. The modules count too, since layers of one class run the same instructions.
fn digest_of_place(operator: u64, frames: &[Frame], layout: &Layout, memory: &mut OwnMemory) -> u64 {
    let mut digest = operator;
    for frame in frames {
        digest = mix(digest, frame.position);
        if is_module_call(frame, layout, memory) {
            digest = mix(digest, layout.argument(frame, SELF, memory).unwrap_or(0));
        }
    }
    digest
}
