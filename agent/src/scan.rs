//! Looks through the loaded libraries for those that an API wants to hook.

use crate::hook::{self, Object, each_object};
use crate::libc::{self, LibcWrappers};
use crate::{link, python, session};
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use trace_vocabulary::{Api, library_stem};

/// What an API's folder gives the core. None of it is used unless the API is being traced.
pub struct Hooks {
    /// The libraries that it wants to see, each without its folder, version and `.so`.
    pub libraries: &'static [&'static str],
    /// Called for each of those that is loaded. It is called again for the same one whenever any library is loaded.
    pub on_library: fn(&Object),
    /// For an API whose functions are in libc.
    pub libc: Option<LibcWrappers>,
}

impl Hooks {
    /// For an API that comes to the agent by itself.
    pub const NONE: Self = Self { libraries: &[], on_library: |_| {}, libc: None };

    /// For an API that is reached through the libraries in its row of the table.
    pub const fn of_libraries(api: Api, on_library: fn(&Object)) -> Self {
        Self { libraries: api.row().libraries, on_library, libc: None }
    }
}

static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);

/// For a new session, which may trace other APIs than the last one did.
pub fn hook_all_libraries(all: &[Hooks; Api::COUNT]) {
    LOADS_SEEN.store(0, Relaxed);
    hook_new_libraries(all);
}

/// Does nothing if no library has been loaded since the last call.
pub fn hook_new_libraries(all: &[Hooks; Api::COUNT]) {
    let traced = || Api::ALL.into_iter().zip(all).filter(|&(api, _)| session::traces(api));
    let (mut is_first, is_at_start) = (true, LOADS_SEEN.load(Relaxed) == 0);
    if is_at_start {
        each_object(|object| {
            // SAFETY: what a program is linked to is relocated before any of it runs, and is never unloaded. An
            // interpreter that is opened later may be closed again, so it is left alone.
            unsafe { python::adopt(|name| object.symbol(name)) }.map_or(Continue(()), Break)
        });
    }
    each_object(|object| {
        if std::mem::take(&mut is_first) && LOADS_SEEN.swap(object.loads(), Relaxed) == object.loads() {
            return Break(());
        }
        let soname = object.soname().unwrap_or_default();
        if is_new_part_of_libc(object, soname) && link::arena().is_some() {
            // libc is hooked only once, and the next recorder to attach may want more than this one.
            let mut apis = Api::ALL
                .into_iter()
                .zip(all)
                .filter(|&(api, _)| session::traces(api) || session::late().is_some());
            let wanted = apis.find_map(|(api, hooks)| Some((api, hooks.libc?)));
            if let (Err(reason), Some((api, _))) =
                (libc::hook(object, wanted.map(|(_, wrappers)| wrappers)), wanted)
            {
                hook::report_failure(object, api, reason);
            }
        }
        let stems = [library_stem(object.path()), library_stem(soname)];
        for (_, hooks) in traced() {
            if hooks.libraries.iter().any(|name| stems.contains(&name.as_bytes())) {
                (hooks.on_library)(object);
            }
        }
        Continue(())
    });
}

fn is_new_part_of_libc(object: &Object, soname: &[u8]) -> bool {
    static SEEN_AT: [AtomicUsize; libc::SONAMES.len()] = [const { AtomicUsize::new(0) }; _];
    let place = libc::SONAMES.iter().position(|&name| name == soname);
    place.is_some_and(|place| SEEN_AT[place].swap(object.base(), Relaxed) != object.base())
}
