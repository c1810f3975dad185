//! Contexts, and the frame and debug groups that are open in each. Queries are never shared between
//! contexts, so each has its own, and they are touched only while it is current.

use super::functions::Functions;
use super::timer::{Stamp, Timer};
use crate::gpu::{self, Launch};
use crate::hook::{Hook, Returned};
use crate::link::PerProcess;
use crate::{clock, link, session, sys, thread};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use trace_protocol::GpuDetail;
use trace_ringbuf::{Args, Status, Ticks, Work};
use trace_vocabulary::{Api, LossCause};

/// GL need not allow more than 64.
const MAX_GROUPS: usize = 1024;
/// A context that leaves its thread may be destroyed with no chance to read its queries, so we wait for
/// them: for this long in all, plus a hundredth of its life.
const WAITING_ALLOWANCE_NS: u64 = 100_000_000;

/// The start of a span on the GPU.
type Opened = Option<(Stamp, Launch)>;

pub struct Context {
    pub handle: usize,
    pub is_egl: bool,
    /// A display list is being compiled.
    pub compiling: bool,
    timer: Option<Timer>,
    frame: Option<(Ticks, Opened)>,
    groups: Vec<(Vec<u8>, Ticks, Opened)>,
    born_ns: u64,
    waited_ns: u64,
}

type Shared = Arc<(Identity, Mutex<Context>)>;

pub struct Identity {
    pub handle: usize,
    pub display: usize,
    /// A forked child inherits its parent's current context, and must leave it alone.
    generation: u64,
}

thread_local! {
    static CURRENT: RefCell<Option<Shared>> = const { RefCell::new(None) };
}

static CONTEXTS: PerProcess<Vec<Shared>> = PerProcess::new();

/// `None` when there is no current context, or our own GL call has led back here through a debug callback.
pub fn with_current<T>(act: impl FnOnce(&mut Context) -> T) -> Option<T> {
    let current = CURRENT.try_with(|current| current.borrow().clone()).ok()??;
    let mut context = current.1.try_lock().ok().filter(|_| current.0.generation == link::generation())?;
    Some(act(&mut context))
}

/// # Safety
/// `hook` must have just made `handle` current on this thread, unless that is 0.
pub unsafe fn make_current(hook: &Hook, display: usize, handle: usize) {
    static COUNT: AtomicU64 = AtomicU64::new(1);
    let known = CONTEXTS.lock().iter().find(|known| known.0.handle == handle).cloned();
    let context = known.or_else(|| {
        let is_egl = hook.name().starts_with("egl");
        // SAFETY: the caller vouches for the context.
        let functions = (handle != 0).then(|| unsafe { Functions::load(hook.provider, is_egl) })?;
        if functions.is_none() {
            let detail = format_args!(
                "a context has no timestamp queries, so it gives calls and frames but no GPU times"
            );
            thread::report_status(Api::OpenGl, Status::NoTimestamps, detail);
        }
        let timer = functions.map(|functions| Timer::new(functions, COUNT.fetch_add(1, Relaxed)));
        let context = Context {
            handle,
            is_egl,
            compiling: false,
            timer,
            frame: None,
            groups: Vec::new(),
            born_ns: sys::monotonic_ns(),
            waited_ns: 0,
        };
        let shared =
            Arc::new((Identity { handle, display, generation: link::generation() }, Mutex::new(context)));
        CONTEXTS.lock().push(shared.clone());
        Some(shared)
    });
    let _ = CURRENT.try_with(|current| current.replace(context));
}

/// Forgets contexts that are being destroyed. One that is current lives on until it is not, as in GL.
pub fn forget(is_gone: impl Fn(&Identity) -> bool) {
    CONTEXTS.lock().retain(|known| !is_gone(&known.0));
}

impl Context {
    pub fn stamp(&mut self) -> Option<Stamp> {
        self.timer.as_mut().filter(|_| !self.compiling).map(Timer::stamp)
    }

    /// Records a call, as the launch of a span if there is a stamp for its start.
    fn open(start: Option<Stamp>, returned: Returned) -> (Opened, usize) {
        let opened = start
            .zip(start.and(returned.start()).and_then(|call| Launch::new(Api::OpenGl, call, returned.end)));
        let mut buffer = [0; 2];
        (
            opened,
            returned.record(opened.map_or(Args::default(), |(_, launch)| launch.args(&mut buffer).finish())),
        )
    }

    fn close(&mut self, opened: Opened, work: Work, name: Vec<u8>) {
        match (opened, &mut self.timer) {
            (Some((start, _)), Some(timer)) if self.compiling => {
                timer.discard(start);
                link::count_lost(LossCause::Driver, Api::OpenGl, 1);
            }
            (Some((start, launch)), Some(timer)) => timer.close(start, work, name, launch),
            _ => {}
        }
    }

    pub fn begin_frame_if_none(&mut self, returned: Returned) -> usize {
        if self.frame.is_some() {
            return returned.record(Args::default());
        }
        let (began, start) = (returned.end, self.stamp());
        let (opened, result) = Self::open(start, returned);
        self.frame = Some((began, opened));
        result
    }

    /// Returns when the frame began on the CPU.
    pub fn end_frame(&mut self) -> Ticks {
        // Asking after a stamp that has not been flushed would make the driver flush, so earlier ones go first.
        self.collect(None);
        let (began, opened) = self.frame.take().unwrap_or((clock::now(), None));
        self.close(opened, Work::Frame, b"[OpenGL frame]".to_vec());
        began
    }

    pub fn push_group(&mut self, name: &[u8], returned: Returned) -> usize {
        if self.groups.len() == MAX_GROUPS {
            link::count_lost(LossCause::Limit, Api::OpenGl, 1);
            return returned.record(Args::default());
        }
        let on_gpu = session::gpu_detail() != GpuDetail::Frames;
        let (began, start) = (returned.end, on_gpu.then(|| self.stamp()).flatten());
        let (opened, result) = Self::open(start, returned);
        if on_gpu && self.timer.is_some() && opened.is_none() {
            link::count_lost(LossCause::Driver, Api::OpenGl, 1);
        }
        // Its range on the CPU and its span on the GPU are both lost unless it is popped.
        gpu::add_in_flight(Api::OpenGl, 1 + i64::from(opened.is_some()));
        self.groups.push((name.to_vec(), began, opened));
        result
    }

    pub fn pop_group(&mut self) {
        let Some((name, began, opened)) = self.groups.pop() else {
            return link::count_lost(LossCause::Unmatched, Api::OpenGl, 1);
        };
        gpu::host_range(Api::OpenGl, &name, began);
        self.close(opened, Work::Group, name);
        gpu::add_in_flight(Api::OpenGl, -1 - i64::from(opened.is_some()));
    }

    pub fn end_command(&mut self, work: Work, name: &str, start: Option<Stamp>, returned: Returned) -> usize {
        let (opened, result) = Self::open(start, returned);
        self.close(opened, work, name.into());
        result
    }

    pub fn collect(&mut self, by: Option<Ticks>) {
        if let Some(timer) = &mut self.timer {
            timer.collect(false, by);
        }
    }

    pub fn drain(&mut self) {
        if let Some(timer) = &mut self.timer {
            timer.collect(true, None);
        }
    }

    /// It is about to stop being current.
    pub fn leave(&mut self) {
        let now = sys::monotonic_ns();
        if self.waited_ns > WAITING_ALLOWANCE_NS + (now - self.born_ns) / 100 {
            return self.collect(None);
        }
        self.drain();
        self.waited_ns += sys::monotonic_ns() - now;
    }

    pub fn give_up_query(&mut self, query: u32) {
        if let Some(timer) = &mut self.timer {
            timer.give_up(query);
        }
    }
}
