//! Reads Vulkan's structs: their chains of extensions, and their counted arrays.

use super::generated::{PFN_vkVoidFunction, VkBaseInStructure, VkStructureType};

/// `vkGetInstanceProcAddr` or `vkGetDeviceProcAddr`.
pub type GetAddress =
    unsafe extern "C" fn(object: usize, name: *const std::ffi::c_char) -> PFN_vkVoidFunction;

/// The structs of one type in the `pNext` chain that starts at `next`.
///
/// # Safety
/// `next` must be null or a valid chain that outlives the iterator, and `T` must be the struct of that type.
pub unsafe fn find_all<T>(
    next: *const std::ffi::c_void,
    kind: VkStructureType,
) -> impl Iterator<Item = *mut T> {
    let link = |at: *const VkBaseInStructure| Some(at).filter(|at| !at.is_null());
    // SAFETY: each struct in a chain starts with its type and a pointer to the next.
    unsafe {
        let chain = std::iter::successors(link(next.cast()), move |&at| link((*at).pNext));
        chain.filter(move |&at| (*at).sType == kind).map(|at| at.cast_mut().cast())
    }
}

/// The first of them.
///
/// # Safety
/// As for [`find_all`].
pub unsafe fn find<'a, T: 'a>(next: *const std::ffi::c_void, kind: VkStructureType) -> Option<&'a T> {
    // SAFETY: the caller vouches for the chain.
    unsafe { find_all::<T>(next, kind).next().map(|found| &*found) }
}

/// Vulkan lets the pointer be anything when the count is 0.
///
/// # Safety
/// There must be that many items, which outlive the result.
pub unsafe fn array<'a, T>(first: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller vouches for them.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}

/// The same for every object of one instance, or of one device. The loader starts each with a pointer to its table.
///
/// # Safety
/// `object` must be a live dispatchable handle.
pub unsafe fn dispatch_key(object: usize) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe { *(object as *const usize) }
}
