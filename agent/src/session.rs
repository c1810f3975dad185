//! The settings of the recording that this process is part of.

use crate::seccomp;
use crate::text::Text;
use std::sync::OnceLock;
use trace_protocol::{GpuDetail, Session};
use trace_vocabulary::Api;

static TEXT: OnceLock<Text<1408>> = OnceLock::new();
static SESSION: OnceLock<Option<Session<'static>>> = OnceLock::new();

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
    SESSION.get()?.as_ref()
}

/// The session as it was given, whether or not the agent could use it.
pub fn text() -> Option<&'static [u8]> {
    TEXT.get().map(Text::bytes)
}

pub fn traces(api: Api) -> bool {
    get().is_some_and(|session| session.apis.contains(api))
}

pub fn gpu_detail() -> GpuDetail {
    get().map_or(GpuDetail::Frames, |session| session.gpu_detail)
}
