//! What a call is for, by its name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It waits for the GPU.
    Sync,
    /// It shows a frame, and may wait for the GPU or the display.
    Present,
    Compile,
    /// It makes or frees memory or objects.
    Allocate,
    Lock,
    /// It waits for a thread or a process to end.
    Join,
    /// It waits for a word from another thread or process.
    Await,
    Sleep,
    Other,
}

/// Each name stands for all that start with it.
const ROLES: [(Role, &str); 8] = [
    (
        Role::Sync,
        "cudaDeviceSync cudaStreamSync cudaEventSync cudaThreadSync cuCtxSync cuStreamSync cuEventSync clFinish \
         clWaitForEvents glFinish glClientWaitSync glReadPixels glGetQueryObject glGetBufferSubData glGetTexImage \
         vkQueueWaitIdle vkDeviceWaitIdle vkWaitForFences vkWaitSemaphores vkGetQueryPoolResults",
    ),
    (Role::Present, "glXSwapBuffers eglSwapBuffers vkQueuePresent vkAcquireNextImage vkWaitForPresent"),
    (
        Role::Compile,
        "clBuildProgram clCompileProgram clLinkProgram glCompileShader glLinkProgram glCreateShaderProgram \
         glSpecializeShader glProgramBinary vkCreateGraphicsPipelines vkCreateComputePipelines vkCreateRayTracingPipelines \
         vkCreateShaders cuModuleLoad cuLibraryLoad cuLink cudaLibraryLoad cudaGraphInstantiate cuGraphInstantiate",
    ),
    (
        Role::Allocate,
        "cudaMalloc cudaFree cudaHostAlloc cudaHostRegister cuMemAlloc cuMemFree cuMemHostAlloc clCreate clRelease \
         vkAllocate vkFree vkCreate vkDestroy glBufferData glTexImage",
    ),
    (Role::Lock, "pthread_mutex_ pthread_rwlock_ pthread_spin_ mtx_ flock lockf"),
    (Role::Join, "pthread_join pthread_timedjoin pthread_clockjoin thrd_join wait system pclose"),
    (Role::Await, "pthread_cond_ pthread_barrier_ cnd_ sem_ futex syscall poll ppoll select pselect epoll_"),
    (Role::Sleep, "sleep usleep nanosleep clock_nanosleep thrd_sleep"),
];

impl Role {
    pub fn of(name: &str) -> Self {
        let has = |names: &str| names.split(' ').any(|start| name.starts_with(start));
        ROLES.iter().find(|(_, names)| has(names)).map_or(Self::Other, |(role, _)| *role)
    }
}
