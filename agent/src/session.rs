//! The settings of the recording that this process is part of.

use crate::seccomp;
use crate::text::Text;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize};
use trace_protocol::{GpuDetail, Session};
use trace_vocabulary::Api;

static TEXT: OnceLock<Text<1408>> = OnceLock::new();
static SESSION: OnceLock<Option<Session<'static>>> = OnceLock::new();

static LATE: AtomicPtr<LateSession> = AtomicPtr::new(std::ptr::null_mut());

/// The session of a recorder that attached to the running process. There can be one after another, and none is freed.
pub struct LateSession {
    pub session: Session<'static>,
    /// One of the constants below.
    pub state: AtomicU8,
    /// How many threads have a ring in its arena, plus one until the next session begins.
    pub holders: AtomicU32,
    /// Its arena's mapping, from when the next session begins.
    pub old_arena: AtomicUsize,
    /// Called once, as it ends.
    pub on_end: fn(),
}

impl LateSession {
    pub const IDLE: u8 = 0;
    pub const RECORDING: u8 = 1;
    pub const ENDING: u8 = 2;

    /// Makes it the process's session. It is idle at first. `None` if the text is not a session.
    pub fn install(text: &[u8], on_end: fn()) -> Option<&'static Self> {
        let session = Session::parse(String::leak(str::from_utf8(text).ok()?.into()))?;
        let (state, holders, old_arena) = (Self::IDLE.into(), 1.into(), 0.into());
        let late = Box::leak(Box::new(Self { session, state, holders, old_arena, on_end }));
        LATE.store(late, Release);
        Some(late)
    }

    pub fn is_recording(&self) -> bool {
        self.state.load(Acquire) == Self::RECORDING
    }

    /// Keeps its arena mapped. False if it is too late for that.
    pub fn hold(&self) -> bool {
        self.holders.fetch_update(AcqRel, Acquire, |count| (count > 0).then(|| count + 1)).is_ok()
    }
}

/// The latest, whether or not it has ended.
#[inline]
pub fn late() -> Option<&'static LateSession> {
    // SAFETY: the pointer is null or a box that is never freed.
    unsafe { LATE.load(Acquire).as_ref() }
}

/// Makes `text` this process's session, unless it already has one. `None` when the agent must stay out: the text is
/// not a session, or the process began under a seccomp filter that the recorder does not share.
pub fn adopt(text: &[u8]) -> Option<&'static Session<'static>> {
    let parse = |text| Session::parse(str::from_utf8(text).ok()?);
    if SESSION.get().is_none() {
        // Text that makes no sense leaves room for a later call.
        Session::parse(str::from_utf8(text).ok()?)?;
    }
    let copy = TEXT.get_or_init(|| Text::of(&[text]));
    SESSION
        .get_or_init(|| parse(copy.bytes()).filter(|session| seccomp::filter_count() <= session.filters))
        .as_ref()
}

/// `None` when the program is not being recorded.
#[inline]
pub fn get() -> Option<&'static Session<'static>> {
    SESSION.get().map_or_else(|| late().map(|late| &late.session), Option::as_ref)
}

/// The session that the process was launched with, as it was given, whether or not the agent could use it.
pub fn text() -> Option<&'static [u8]> {
    TEXT.get().map(Text::bytes)
}

pub fn traces(api: Api) -> bool {
    get().is_some_and(|session| session.apis.contains(api))
}

pub fn gpu_detail() -> GpuDetail {
    get().map_or(GpuDetail::Frames, |session| session.gpu_detail)
}
