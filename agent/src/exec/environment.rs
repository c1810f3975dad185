//! Puts our variables back into a child's environment, or takes the preload out of it.

use super::next;
use crate::text::Text;
use crate::{agent_file, link, session, sys};
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use trace_protocol::{Obstacle, Variable};

/// A null-terminated array of C strings, such as an environment.
pub type List = *const *const c_char;

/// What a child needs. Nothing once the recording is over.
fn variables(is_recording: bool) -> impl Iterator<Item = Variable<'static>> {
    let known = session::get().zip(agent_file::path()).filter(|_| is_recording);
    known.into_iter().flat_map(|(session, agent)| {
        Variable::all(session, session::text().unwrap_or_default(), agent.to_bytes())
    })
}

/// The value that `environment` has for a variable.
///
/// # Safety
/// `environment` must be null or valid, and outlive the result.
unsafe fn value_in<'a>(environment: List, variable: &Variable) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it. The loader takes the last of several entries, so we do too.
    unsafe { sys::strings(environment) }.filter_map(|entry| sys::value_of(entry, variable.name)).last()
}

/// Calls `run` with `given`, or with a changed copy on the stack.
///
/// # Safety
/// `given` must be null or a valid environment.
pub unsafe fn with_environment(
    given: List,
    obstacle: Option<Obstacle>,
    run: impl FnOnce(List) -> usize,
) -> usize {
    // The agent has not looked for its session yet, so the child inherits whatever there is.
    if session::text().is_none() && !next::is_prepared() {
        return run(given);
    }
    // With no recorder, nobody has looked whether the program could load the agent, and it has no use for it.
    let is_recording = link::is_recording();
    let no_preload = !is_recording || obstacle.is_some_and(Obstacle::forbids_preload);
    // SAFETY: the caller vouches for the environment, and each array has room for it and all of ours.
    unsafe {
        if !no_preload
            && variables(true).all(|variable| variable.extend(value_in(given, &variable)).is_none())
        {
            return run(given);
        }
        match sys::strings(given).count() + Variable::MAX {
            ..256 => with_copy::<256, 4096>(given, is_recording, no_preload, run),
            256..8192 => with_copy::<8192, 16384>(given, is_recording, no_preload, run),
            _ => run(given),
        }
    }
}

/// # Safety
/// `given` must be null or a valid environment with fewer than `ENTRIES - Variable::MAX` entries.
#[inline(never)]
unsafe fn with_copy<const ENTRIES: usize, const BYTES: usize>(
    given: List,
    is_recording: bool,
    no_preload: bool,
    run: impl FnOnce(List) -> usize,
) -> usize {
    let mut text = Text::<BYTES>::new();
    // Each changed variable's name, and where its new entry starts in `text` unless it is to go.
    let mut changes = [None; Variable::MAX];
    let leftover = agent_file::path()
        .filter(|_| !is_recording)
        .into_iter()
        .flat_map(|agent| Variable::needing_agent(agent.to_bytes()));
    for (variable, change) in variables(is_recording).chain(leftover).zip(&mut changes) {
        // SAFETY: the caller vouches for the environment.
        let (present, start) = (unsafe { value_in(given, &variable) }, text.bytes().len());
        let name = [variable.name.as_bytes(), b"="];
        if no_preload && Variable::needs_agent(variable.name) {
            let others =
                variable.entries(present.unwrap_or_default()).filter(|&entry| entry != variable.value);
            for (place, entry) in others.enumerate() {
                let before: [&[u8]; 2] = if place == 0 { name } else { [b":", b""] };
                before.into_iter().chain([entry]).for_each(|piece| text.push(piece));
            }
        } else if let Some(pieces) = variable.extend(present) {
            name.iter().chain(&pieces).for_each(|piece| text.push(piece));
        } else {
            continue;
        }
        *change = Some((variable.name, Some(start).filter(|&start| start < text.bytes().len())));
        text.push(b"\0");
    }
    if text.overflowed {
        return run(given);
    }
    let changes = changes.iter().flatten();
    // SAFETY: the caller vouches for the environment.
    let kept = unsafe { sys::strings(given) }
        .filter(|entry| changes.clone().all(|(name, _)| sys::value_of(entry, name).is_none()));
    let added = changes.clone().filter_map(|&(_, start)| Some(text.bytes()[start?..].as_ptr().cast()));
    let mut copy = [MaybeUninit::<*const c_char>::uninit(); ENTRIES];
    for (place, entry) in copy.iter_mut().zip(kept.map(CStr::as_ptr).chain(added).chain([std::ptr::null()])) {
        place.write(entry);
    }
    run(copy.as_ptr().cast())
}

/// Writes shell commands that export whatever `environment` lacks.
///
/// # Safety
/// `environment` must be null or valid.
pub unsafe fn shell_exports<const N: usize>(environment: List, script: &mut Text<N>) {
    if session::get().is_none() || !agent_file::is_readable() {
        return;
    }
    for variable in variables(link::is_recording()) {
        // SAFETY: the caller vouches for the environment.
        let Some(pieces) = variable.extend(unsafe { value_in(environment, &variable) }) else { continue };
        [b"export ", variable.name.as_bytes(), b"='"].into_iter().for_each(|piece| script.push(piece));
        for byte in pieces.into_iter().flatten() {
            script.push(if *byte == b'\'' { b"'\\''" } else { std::slice::from_ref(byte) });
        }
        script.push(b"'; ");
    }
}
