//! OpenGL, GLES, GLX and EGL. Every call is timed by the general wrappers; the handlers here follow
//! contexts, frames and debug groups, and time them on the GPU.

mod context;
mod functions;
mod generated;
mod timer;

use crate::hook::{Handler, Invocation, Returned, Wrapping};
use crate::scan::Hooks;
use crate::{clock, gpu, session, sys};
use context::{Context, with_current};
use std::ffi::c_char;
use trace_protocol::GpuDetail;
use trace_ringbuf::{Args, MAX_NAME, Work};
use trace_vocabulary::Api;

pub const HOOKS: Hooks = Hooks::of_libraries(Api::OpenGl, |library| WRAPPING.follow(library));
const WRAPPING: Wrapping = Wrapping { api: Api::OpenGl, handler };

fn handler(name: &str) -> Option<Handler> {
    let per_command = session::gpu_detail() == GpuDetail::Commands;
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match name {
        "glXGetProcAddress" | "glXGetProcAddressARB" | "eglGetProcAddress" => get_address,
        // A context that was in use before the agent came could change unseen, so no query is safe in it.
        _ if session::late().is_some() && !name.contains("SwapBuffers") => return None,
        "eglGetDisplay" | "eglGetPlatformDisplay" | "eglGetPlatformDisplayEXT" => search::<usize, false>,
        "glXChooseVisual" | "glXChooseFBConfig" | "glXGetFBConfigs" => search::<usize, false>,
        "glXQueryExtension" | "glXQueryVersion" => search::<u32, false>,
        "eglInitialize" => search::<u32, true>,
        "glXCreateContext" | "glXCreateNewContext" | "glXCreateContextAttribsARB" => search::<usize, true>,
        "glXMakeCurrent" => make_current::<2>,
        "glXMakeContextCurrent" | "glXMakeCurrentReadSGI" | "eglMakeCurrent" => make_current::<3>,
        "eglReleaseThread" => release_thread,
        "eglTerminate" => terminate,
        "glXDestroyContext" | "eglDestroyContext" => destroy,
        "glXSwapBuffers"
        | "eglSwapBuffers"
        | "eglSwapBuffersWithDamageKHR"
        | "eglSwapBuffersWithDamageEXT" => swap,
        "glPushDebugGroup" | "glPushDebugGroupKHR" => push_group,
        "glPopDebugGroup" | "glPopDebugGroupKHR" => pop_group,
        "glFinish" => finish,
        "glNewList" => set_compiling::<true>,
        "glEndList" => set_compiling::<false>,
        "glBeginQuery" | "glBeginQueryARB" | "glBeginQueryEXT" => use_query::<1>,
        "glBeginQueryIndexed" => use_query::<2>,
        "glDeleteQueries" | "glDeleteQueriesARB" | "glDeleteQueriesEXT" => delete_queries,
        "glQueryCounter" | "glQueryCounterEXT" => use_query::<0>,
        _ if per_command
            && begins(&["glDrawArrays", "glDrawElements", "glDrawRangeElements", "glMultiDraw"]) =>
        {
            command
        }
        _ if per_command && begins(&["glDrawMeshTasks", "glDrawTransformFeedback", "glDispatchCompute"]) => {
            command
        }
        _ => return None,
    })
}

unsafe fn get_address(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and the first is the function's name.
    unsafe {
        let real = call.recorded();
        WRAPPING.wrap_lookup(call.hook.provider, call.args[0] as _, real)
    }
}

/// One of the calls by which a program finds a driver. Its `Result` is 0 for failure. Only success in the `LAST` step
/// proves that there is a driver.
unsafe fn search<Result, const LAST: bool>(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    let result = unsafe { call.recorded() };
    let found = result << (usize::BITS as usize - 8 * size_of::<Result>()) != 0;
    if LAST || !found {
        let name = call.hook.name();
        gpu::report_search(Api::OpenGl, found, format_args!("{name} failed"));
    }
    result
}

/// Nothing is asked of a context until the real call has made it current and filled its dispatch table.
unsafe fn make_current<const CONTEXT: usize>(call: &mut Invocation) -> usize {
    let (display, handle) = (call.args[0], call.args[CONTEXT]);
    with_current(|context| {
        if context.handle != handle {
            context.leave();
        }
    });
    // SAFETY: the arguments are unchanged.
    let returned = unsafe { call.timed() };
    if returned.result as u32 == 0 {
        return returned.record(Args::default());
    }
    // SAFETY: the context has just been made current.
    unsafe { context::make_current(call.hook, display, handle) };
    record_with(returned, Context::begin_frame_if_none)
}

/// EGL is about to release this thread's context, unless that is GLX's. Gives whether it is EGL's.
fn leave_egl_context() -> Option<bool> {
    with_current(|context| {
        if context.is_egl {
            context.leave();
        }
        context.is_egl
    })
}

unsafe fn release_thread(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged, and no context is made current.
    unsafe {
        if leave_egl_context() != Some(false) {
            context::make_current(call.hook, 0, 0);
        }
        call.recorded()
    }
}

unsafe fn terminate(call: &mut Invocation) -> usize {
    leave_egl_context();
    context::forget(|context| context.display == call.args[0]);
    // SAFETY: the arguments are unchanged.
    unsafe { call.recorded() }
}

unsafe fn destroy(call: &mut Invocation) -> usize {
    with_current(|context| {
        if context.handle == call.args[1] {
            context.drain();
        }
    });
    context::forget(|context| context.handle == call.args[1]);
    // SAFETY: the arguments are unchanged.
    unsafe { call.recorded() }
}

/// Records a call, giving `after` the chance to make it the launch of GPU work in the current context.
fn record_with(returned: Returned, after: impl FnOnce(&mut Context, Returned) -> usize) -> usize {
    let (result, mut unrecorded) = (returned.result, Some(returned));
    with_current(|context| unrecorded.take().map(|returned| after(context, returned)));
    unrecorded.map_or(result, |returned| returned.record(Args::default()))
}

unsafe fn swap(call: &mut Invocation) -> usize {
    let (surface, began) = (call.args[1] as u64, with_current(Context::end_frame).unwrap_or_else(clock::now));
    // SAFETY: the arguments are unchanged.
    let result = unsafe { record_with(call.timed(), Context::begin_frame_if_none) };
    gpu::present(Api::OpenGl, surface, began);
    result
}

unsafe fn push_group(call: &mut Invocation) -> usize {
    let (length, message) = (call.args[2] as i32, call.args[3] as *const c_char);
    // SAFETY: the message has that length or, when it is negative, is a C string. The arguments are unchanged.
    unsafe {
        let name = match usize::try_from(length) {
            Ok(length) if !message.is_null() => std::slice::from_raw_parts(message.cast(), length),
            _ => sys::bytes_of(message),
        };
        record_with(call.timed(), |context, returned| {
            context.push_group(&name[..name.len().min(MAX_NAME)], returned)
        })
    }
}

unsafe fn pop_group(call: &mut Invocation) -> usize {
    with_current(Context::pop_group);
    // SAFETY: the arguments are unchanged.
    unsafe { call.recorded() }
}

unsafe fn command(call: &mut Invocation) -> usize {
    let name = call.hook.name();
    let work = if name.starts_with("glDispatch") { Work::Kernel } else { Work::Draw };
    let start = with_current(Context::stamp).flatten();
    // SAFETY: the arguments are unchanged.
    unsafe { record_with(call.timed(), |context, returned| context.end_command(work, name, start, returned)) }
}

unsafe fn finish(call: &mut Invocation) -> usize {
    // SAFETY: the arguments are unchanged.
    let returned = unsafe { call.timed() };
    let (end, result) = (returned.end, returned.record(Args::default()));
    with_current(|context| context.collect(Some(end)));
    result
}

/// A stamp inside a display list would be compiled into it.
unsafe fn set_compiling<const COMPILING: bool>(call: &mut Invocation) -> usize {
    with_current(|context| context.compiling = COMPILING);
    // SAFETY: the arguments are unchanged.
    unsafe { call.recorded() }
}

/// Outside the core profile a program may use any number as a query's name, without generating it.
unsafe fn use_query<const NAME: usize>(call: &mut Invocation) -> usize {
    with_current(|context| context.give_up_query(call.args[NAME] as u32));
    // SAFETY: the arguments are unchanged.
    unsafe { call.recorded() }
}

/// Deleting a name that is not in use is harmless, unless it has since become one of ours.
unsafe fn delete_queries(call: &mut Invocation) -> usize {
    let (count, names) = (call.args[0] as i32, call.args[1] as *const u32);
    // SAFETY: there are that many names, and the arguments are unchanged.
    unsafe {
        if count > 0 && !names.is_null() {
            let names = std::slice::from_raw_parts(names, count as usize);
            with_current(|context| names.iter().for_each(|&name| context.give_up_query(name)));
        }
        call.recorded()
    }
}
