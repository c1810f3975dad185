//! The agent's own calls to a device. They go straight to the next layer, so none is recorded.

use super::chain::GetAddress;
use super::generated::*;
use super::identity::Identity;
use crate::sys;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::mem::transmute;
use std::ops::Range;
use std::ptr::null;

const MAX_QUEUE_FAMILIES: usize = 32;

/// Names the function pointer inside one of the bindings' `PFN_` types, which are all `Option`s.
trait Pointer {
    type Present;
}

impl<T> Pointer for Option<T> {
    type Present = T;
}

macro_rules! functions {
    ($($field:ident: $type:ident = $name:literal,)*) => {
        struct Functions { $($field: <$type as Pointer>::Present,)* }

        impl Functions {
            /// # Safety
            /// `find` must give the function of each name.
            unsafe fn load(find: impl Fn(&CStr) -> PFN_vkVoidFunction) -> Option<Self> {
                // SAFETY: each function gets the type that the headers give it.
                Some(unsafe { Self { $($field: transmute::<PFN_vkVoidFunction, $type>(find($name))?,)* } })
            }
        }
    };
}

functions! {
    create_queries: PFN_vkCreateQueryPool = c"vkCreateQueryPool",
    destroy_queries: PFN_vkDestroyQueryPool = c"vkDestroyQueryPool",
    results: PFN_vkGetQueryPoolResults = c"vkGetQueryPoolResults",
    create_pool: PFN_vkCreateCommandPool = c"vkCreateCommandPool",
    destroy_pool: PFN_vkDestroyCommandPool = c"vkDestroyCommandPool",
    allocate: PFN_vkAllocateCommandBuffers = c"vkAllocateCommandBuffers",
    begin: PFN_vkBeginCommandBuffer = c"vkBeginCommandBuffer",
    end: PFN_vkEndCommandBuffer = c"vkEndCommandBuffer",
    reset_queries: PFN_vkCmdResetQueryPool = c"vkCmdResetQueryPool",
    stamp: PFN_vkCmdWriteTimestamp = c"vkCmdWriteTimestamp",
    create_fence: PFN_vkCreateFence = c"vkCreateFence",
    destroy_fence: PFN_vkDestroyFence = c"vkDestroyFence",
    reset_fences: PFN_vkResetFences = c"vkResetFences",
    wait: PFN_vkWaitForFences = c"vkWaitForFences",
    submit: PFN_vkQueueSubmit = c"vkQueueSubmit",
}

type Create<Info> =
    unsafe extern "C" fn(VkDevice, *const Info, *const VkAllocationCallbacks, *mut usize) -> VkResult;
type Destroy = unsafe extern "C" fn(VkDevice, usize, *const VkAllocationCallbacks);

/// A query pool, and a place in it.
pub type Query = (VkQueryPool, u32);

/// Its methods take only handles that it made, or that the program has just given us for this device.
pub struct Driver {
    device: VkDevice,
    functions: Functions,
    /// A command buffer that a layer makes must be given to the loader through this.
    set_loader_data: <PFN_vkSetDeviceLoaderData as Pointer>::Present,
    pub name: Vec<u8>,
    pub identity: Identity,
    pub nanoseconds_a_tick: f64,
    /// By queue family: the bits of its timestamps, or 0 if we cannot time it.
    masks: Vec<u64>,
    /// By queue family: our command pool.
    pools: BTreeMap<u32, VkCommandPool>,
    /// All that we made, to destroy with the device.
    made: Vec<(Destroy, usize)>,
}

fn timestamp_mask(family: &VkQueueFamilyProperties) -> u64 {
    // A queue that can only copy cannot reset a query.
    let can_reset = family.queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT) != 0;
    u64::MAX.checked_shr(64 - family.timestampValidBits.min(64)).filter(|_| can_reset).unwrap_or(0)
}

impl Driver {
    /// # Safety
    /// The handles and functions must be those of a device that has just been created.
    pub unsafe fn load(
        (instance, of_instance): (VkInstance, GetAddress),
        (physical, uuid_query): (VkPhysicalDevice, Option<&CStr>),
        (device, of_device): (VkDevice, GetAddress),
        set_loader_data: PFN_vkSetDeviceLoaderData,
    ) -> Option<Self> {
        let mut properties = VkPhysicalDeviceProperties::default();
        let (mut families, mut count) =
            ([VkQueueFamilyProperties::default(); MAX_QUEUE_FAMILIES], MAX_QUEUE_FAMILIES as u32);
        // SAFETY: each function gets the type that the headers give it, and room for what it is asked to write.
        unsafe {
            let find = |name: &CStr| of_instance(instance, name.as_ptr());
            transmute::<PFN_vkVoidFunction, PFN_vkGetPhysicalDeviceProperties>(find(
                c"vkGetPhysicalDeviceProperties",
            ))?(physical, &mut properties);
            transmute::<PFN_vkVoidFunction, PFN_vkGetPhysicalDeviceQueueFamilyProperties>(find(
                c"vkGetPhysicalDeviceQueueFamilyProperties",
            ))?(physical, &mut count, families.as_mut_ptr());
            Some(Self {
                device,
                functions: Functions::load(|name| of_device(device, name.as_ptr()))?,
                set_loader_data: set_loader_data?,
                name: sys::bytes_of(properties.deviceName.as_ptr()).to_vec(),
                identity: Identity::of(physical, (instance, of_instance), uuid_query),
                nanoseconds_a_tick: properties.limits.timestampPeriod.into(),
                masks: families.iter().take(count as usize).map(timestamp_mask).collect(),
                pools: BTreeMap::new(),
                made: Vec::new(),
            })
        }
    }

    pub fn mask(&self, family: u32) -> u64 {
        self.masks.get(family as usize).copied().unwrap_or(0)
    }

    fn create<Info>(&mut self, create: Create<Info>, info: Info, destroy: Destroy) -> Option<usize> {
        let mut made = 0;
        // SAFETY: the callers fill in the struct, and it points to nothing.
        if unsafe { create(self.device, &info, null(), &mut made) } != VK_SUCCESS {
            return None;
        }
        self.made.push((destroy, made));
        Some(made)
    }

    pub fn query_pool(&mut self, count: u32) -> Option<VkQueryPool> {
        let info = VkQueryPoolCreateInfo {
            sType: VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
            queryType: VK_QUERY_TYPE_TIMESTAMP,
            queryCount: count,
            ..Default::default()
        };
        self.create(self.functions.create_queries, info, self.functions.destroy_queries)
    }

    fn command_pool(&mut self, family: u32) -> Option<VkCommandPool> {
        if !self.pools.contains_key(&family) {
            let info = VkCommandPoolCreateInfo {
                sType: VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                queueFamilyIndex: family,
                ..Default::default()
            };
            let pool = self.create(self.functions.create_pool, info, self.functions.destroy_pool)?;
            self.pools.insert(family, pool);
        }
        self.pools.get(&family).copied()
    }

    pub fn fence(&mut self) -> Option<VkFence> {
        let info = VkFenceCreateInfo { sType: VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, ..Default::default() };
        self.create(self.functions.create_fence, info, self.functions.destroy_fence)
    }

    /// Records a reset of `count` queries, outside any render pass.
    pub fn reset(&self, buffer: VkCommandBuffer, (pool, place): Query, count: u32) {
        // SAFETY: the buffer is being recorded by this thread, and the pool is ours.
        unsafe { (self.functions.reset_queries)(buffer, pool, place, count) };
    }

    /// Records a timestamp, into a query that will have been reset.
    pub fn stamp(&self, buffer: VkCommandBuffer, (pool, place): Query, is_end: bool) {
        let stage =
            if is_end { VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT } else { VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT };
        // SAFETY: the buffer is being recorded by this thread, and the pool is ours.
        unsafe { (self.functions.stamp)(buffer, stage, pool, place) };
    }

    /// A command buffer of ours, which holds what `record` puts in it.
    pub fn buffer(
        &mut self,
        family: u32,
        record: impl FnOnce(&Self, VkCommandBuffer),
    ) -> Option<VkCommandBuffer> {
        let allocate = VkCommandBufferAllocateInfo {
            sType: VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
            commandPool: self.command_pool(family)?,
            level: VK_COMMAND_BUFFER_LEVEL_PRIMARY,
            commandBufferCount: 1,
            ..Default::default()
        };
        let begin = VkCommandBufferBeginInfo {
            sType: VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
            ..Default::default()
        };
        let mut buffer = 0;
        // SAFETY: the pool is ours, and so is the buffer.
        unsafe {
            let is_ready = (self.functions.allocate)(self.device, &allocate, &mut buffer) == VK_SUCCESS
                && (self.set_loader_data)(self.device, buffer as _) == VK_SUCCESS
                && (self.functions.begin)(buffer, &begin) == VK_SUCCESS;
            if !is_ready {
                return None;
            }
            record(self, buffer);
            ((self.functions.end)(buffer) == VK_SUCCESS).then_some(buffer)
        }
    }

    /// Submits buffers of ours, as a batch of their own.
    pub fn run(&self, queue: VkQueue, buffers: &[VkCommandBuffer]) -> bool {
        let batch = VkSubmitInfo {
            sType: VK_STRUCTURE_TYPE_SUBMIT_INFO,
            commandBufferCount: buffers.len() as u32,
            pCommandBuffers: buffers.as_ptr(),
            ..Default::default()
        };
        // SAFETY: the program is in a call on this queue, so no other thread is using it.
        unsafe { (self.functions.submit)(queue, 1, &batch, 0) == VK_SUCCESS }
    }

    /// Has `fence` signalled once all that is in `queue` has finished.
    pub fn signal(&self, queue: VkQueue, fence: VkFence) -> bool {
        // SAFETY: as in `run`. The fence is ours and not in use.
        unsafe {
            (self.functions.reset_fences)(self.device, 1, &fence) == VK_SUCCESS
                && (self.functions.submit)(queue, 0, null(), fence) == VK_SUCCESS
        }
    }

    pub fn wait(&self, fence: VkFence, timeout_ns: u64) -> bool {
        // SAFETY: the fence is ours.
        unsafe { (self.functions.wait)(self.device, 1, &fence, VK_TRUE, timeout_ns) == VK_SUCCESS }
    }

    /// The timestamps at some `places` of a pool, all of which have been reset. One that was not written is `None`.
    pub fn read(&self, pool: VkQueryPool, places: Range<u32>) -> Vec<Option<u64>> {
        let mut results = vec![[0_u64; 2]; places.len()];
        let (count, bytes, stride) =
            (places.len() as u32, size_of_val(&results[..]), size_of::<[u64; 2]>() as u64);
        let flags = VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT;
        // SAFETY: with those flags it writes two 64-bit words for each query, and there is room for them.
        unsafe {
            (self.functions.results)(
                self.device,
                pool,
                places.start,
                count,
                bytes,
                results.as_mut_ptr().cast(),
                stride,
                flags,
            )
        };
        results.into_iter().map(|[ticks, is_available]| (is_available != 0).then_some(ticks)).collect()
    }

    /// Call it just before the device is destroyed.
    pub fn destroy_all(&mut self) {
        for (destroy, object) in self.made.drain(..).rev() {
            // SAFETY: the program must have let all work finish by now.
            unsafe { destroy(self.device, object, null()) };
        }
    }
}
