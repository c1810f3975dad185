//! The agent's own calls to a device. They go straight to the next layer, so none is recorded.
//!
//! Vulkan's small structs are written here as arrays of words, with two 32-bit fields to a word.

use super::{GetAddress, field};
use crate::sys;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;

const TOP_OF_PIPE: usize = 1;
const BOTTOM_OF_PIPE: usize = 0x2000;
const GRAPHICS_OR_COMPUTE: u32 = 3;

/// Each of these functions takes at most eight words, and ignores those that it does not need.
#[derive(Clone, Copy)]
struct Function(unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> i32);

impl Function {
    /// True when it returns VK_SUCCESS.
    ///
    /// # Safety
    /// The arguments must be valid for it.
    unsafe fn call<const N: usize>(self, given: [usize; N]) -> bool {
        let [a, b, c, d, e, f, g, h] = std::array::from_fn(|place| given.get(place).copied().unwrap_or(0));
        // SAFETY: the caller vouches for them.
        unsafe { self.0(a, b, c, d, e, f, g, h) == 0 }
    }
}

macro_rules! driver {
    ($($field:ident = $name:literal,)*) => {
        struct Functions { $($field: Function,)* }

        impl Functions {
            fn load(find: impl Fn(&CStr) -> Option<Function>) -> Option<Self> {
                Some(Self { $($field: find($name)?,)* })
            }
        }
    };
}

driver! {
    create_queries = c"vkCreateQueryPool", destroy_queries = c"vkDestroyQueryPool", results = c"vkGetQueryPoolResults",
    create_pool = c"vkCreateCommandPool", destroy_pool = c"vkDestroyCommandPool", allocate = c"vkAllocateCommandBuffers",
    begin = c"vkBeginCommandBuffer", end = c"vkEndCommandBuffer", reset_queries = c"vkCmdResetQueryPool",
    stamp = c"vkCmdWriteTimestamp", create_fence = c"vkCreateFence", destroy_fence = c"vkDestroyFence",
    reset_fence = c"vkResetFences", wait = c"vkWaitForFences", submit = c"vkQueueSubmit",
}

/// A query pool, and a place in it.
pub type Query = (usize, u32);

/// Its methods take only handles that it made, or that the program has just given us for this device.
pub struct Driver {
    device: usize,
    functions: Functions,
    /// The loader's `pfnSetDeviceLoaderData`.
    adopt: Function,
    pub name: Vec<u8>,
    pub nanoseconds_a_tick: f64,
    /// By queue family: the bits of its timestamps, or 0 if we cannot time it.
    masks: Vec<u64>,
    /// By queue family: our command pool.
    pools: BTreeMap<u32, usize>,
    /// All that we made, to destroy with the device.
    made: Vec<(Function, usize)>,
}

impl Driver {
    /// # Safety
    /// The handles and functions must be those of a device that has just been created.
    pub unsafe fn load(
        instance: (usize, GetAddress),
        physical: usize,
        device: (usize, GetAddress),
        adopt: usize,
    ) -> Option<Self> {
        // SAFETY: a null address is `None`, and each buffer has the size of the structs that are asked for.
        unsafe {
            let function = |address| std::mem::transmute::<usize, Option<_>>(address).map(Function);
            let find = |(object, get): (usize, GetAddress), name: &CStr| function(get(object, name.as_ptr()));
            let (mut properties, mut families, mut count) = ([0_usize; 103], [[0_u32; 6]; 32], 32_u32);
            let at = properties.as_mut_ptr() as usize;
            find(instance, c"vkGetPhysicalDeviceProperties")?.call([physical, at]);
            find(instance, c"vkGetPhysicalDeviceQueueFamilyProperties")?.call([
                physical,
                &raw mut count as _,
                families.as_mut_ptr() as _,
            ]);
            // A queue that can only copy cannot reset a query.
            let mask = |family: &[u32; 6]| {
                u64::MAX.checked_shr(64 - family[2].min(64)).filter(|_| family[0] & GRAPHICS_OR_COMPUTE != 0)
            };
            Some(Self {
                device: device.0,
                functions: Functions::load(|name| find(device, name))?,
                adopt: function(adopt)?,
                name: sys::bytes_of((at + 20) as _).to_vec(),
                nanoseconds_a_tick: field::<f32>(at, 720).into(),
                masks: families.iter().take(count as usize).map(|family| mask(family).unwrap_or(0)).collect(),
                pools: BTreeMap::new(),
                made: Vec::new(),
            })
        }
    }

    pub fn mask(&self, family: u32) -> u64 {
        self.masks.get(family as usize).copied().unwrap_or(0)
    }

    fn create(&mut self, create: Function, info: &[usize], destroy: Function) -> Option<usize> {
        let mut made = 0_usize;
        // SAFETY: the callers give the struct that the function takes.
        unsafe { create.call([self.device, info.as_ptr() as _, 0, &raw mut made as _]) }.then(|| {
            self.made.push((destroy, made));
            made
        })
    }

    pub fn query_pool(&mut self, count: u32) -> Option<usize> {
        self.create(
            self.functions.create_queries,
            &[11, 0, 2 << 32, count as usize],
            self.functions.destroy_queries,
        )
    }

    fn command_pool(&mut self, family: u32) -> Option<usize> {
        if !self.pools.contains_key(&family) {
            let info = [39, 0, (family as usize) << 32];
            let pool = self.create(self.functions.create_pool, &info, self.functions.destroy_pool)?;
            self.pools.insert(family, pool);
        }
        self.pools.get(&family).copied()
    }

    pub fn fence(&mut self) -> Option<usize> {
        self.create(self.functions.create_fence, &[8, 0, 0], self.functions.destroy_fence)
    }

    /// Records a reset of `count` queries, outside any render pass.
    pub fn reset(&self, buffer: usize, (pool, place): Query, count: u32) {
        // SAFETY: the buffer is being recorded by this thread, and the pool is ours.
        unsafe { self.functions.reset_queries.call([buffer, pool, place as usize, count as usize]) };
    }

    /// Records a stamp, into a query that will have been reset.
    pub fn stamp(&self, buffer: usize, (pool, place): Query, is_end: bool) {
        let stage = if is_end { BOTTOM_OF_PIPE } else { TOP_OF_PIPE };
        // SAFETY: the buffer is being recorded by this thread, and the pool is ours.
        unsafe { self.functions.stamp.call([buffer, stage, pool, place as usize]) };
    }

    /// A command buffer of ours, which holds what `record` puts in it.
    pub fn buffer(&mut self, family: u32, record: impl FnOnce(&Self, usize)) -> Option<usize> {
        let pool = self.command_pool(family)?;
        let (mut buffer, allocate, begin) = (0_usize, [40, 0, pool, 1 << 32], [42_usize, 0, 0, 0]);
        // SAFETY: the structs are those that the functions take, and the pool is ours.
        unsafe {
            let ready =
                self.functions.allocate.call([self.device, allocate.as_ptr() as _, &raw mut buffer as _])
                    && self.adopt.call([self.device, buffer])
                    && self.functions.begin.call([buffer, begin.as_ptr() as _]);
            ready.then(|| record(self, buffer))?;
            self.functions.end.call([buffer]).then_some(buffer)
        }
    }

    /// Submits buffers of ours, as a batch of their own.
    pub fn run(&self, queue: usize, buffers: &[usize]) -> bool {
        let batch = [4, 0, 0, 0, 0, buffers.len(), buffers.as_ptr() as _, 0, 0];
        // SAFETY: the program has lent us the queue, and the batch is a VkSubmitInfo.
        unsafe { self.functions.submit.call([queue, 1, batch.as_ptr() as _, 0]) }
    }

    /// Has `fence` signalled once all that is in `queue` has finished.
    pub fn signal(&self, queue: usize, fence: usize) -> bool {
        // SAFETY: the program has lent us the queue, and the fence is ours and not in use.
        unsafe {
            self.functions.reset_fence.call([self.device, 1, &raw const fence as _])
                && self.functions.submit.call([queue, 0, 0, fence])
        }
    }

    pub fn wait(&self, fence: usize, nanoseconds: usize) -> bool {
        // SAFETY: the fence is ours.
        unsafe { self.functions.wait.call([self.device, 1, &raw const fence as _, 1, nanoseconds]) }
    }

    /// The stamps at some `places` of a pool, all of which have been reset. One that was not written is `None`.
    pub fn read(&self, pool: usize, places: Range<u32>) -> Vec<Option<u64>> {
        const WIDE_WITH_AVAILABILITY: usize = 1 | 4;
        let mut results = vec![[0_u64; 2]; places.len()];
        let (first, count, out) = (places.start as usize, places.len(), results.as_mut_ptr() as usize);
        // SAFETY: it writes two 64-bit words for each query, and there is room for them.
        unsafe {
            self.functions.results.call([
                self.device,
                pool,
                first,
                count,
                16 * count,
                out,
                16,
                WIDE_WITH_AVAILABILITY,
            ])
        };
        results.into_iter().map(|[ticks, is_available]| (is_available != 0).then_some(ticks)).collect()
    }

    /// Just before the device is destroyed.
    pub fn destroy_all(&mut self) {
        for (destroy, object) in self.made.drain(..).rev() {
            // SAFETY: the program must have let all work finish by now.
            unsafe { destroy.call([self.device, object]) };
        }
    }
}
