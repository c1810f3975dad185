//! The variables that bring the agent into the launched program.

use super::folder::Folder;
use crate::clock::Clock;
use crate::options::{Backtrace, Options, Trigger};
use crate::procfs;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use trace_protocol::{Domains, Session, Variable, trigger_digest};

/// A blocking call that lasts this long carries its stack.
const SHORTEST_WITH_STACK: Duration = Duration::from_micros(80);

#[derive(Default)]
pub struct Environment {
    /// The variables to change, with their new values.
    pub changes: Vec<(&'static str, OsString)>,
    /// Those that another tool has set, and that cannot be shared, with their values.
    pub taken: Vec<(&'static str, OsString)>,
}

/// Gives `use_it` the agent's settings.
pub fn with_session<T>(
    options: &Options,
    folder: &Folder,
    clock: &Clock,
    use_it: impl FnOnce(&Session) -> T,
) -> T {
    let socket = folder.socket();
    let session = Session {
        apis: options.traced_apis(),
        ring_bytes: options.ring_bytes,
        wait_when_full: options.wait_when_full,
        use_counter: clock.uses_counter(),
        graph_nodes: options.graph_nodes,
        gpu_detail: options.gpu_detail,
        python_frames: options.python.has_call_stacks && options.backtrace != Backtrace::None,
        operator_shapes: options.python.has_operator_shapes,
        shortest_call: clock.ticks_in(options.shortest_call),
        shortest_with_stack: match options.backtrace {
            Backtrace::None => u64::MAX,
            _ => clock.ticks_in(SHORTEST_WITH_STACK),
        },
        filters: procfs::own_filters(),
        libc: super::program::libc_need(options.agent),
        trigger: match options.capture.as_ref().and_then(|plan| plan.trigger.as_ref()) {
            Some(Trigger::Range(range)) => trigger_digest(range.name.as_bytes()),
            _ => 0,
        },
        domains: Domains(&Domains::describe(options.domains.only, &options.domains.names)),
        socket: &socket.to_string_lossy(),
    };
    use_it(&session)
}

pub fn environment(options: &Options, folder: &Folder, clock: &Clock) -> Environment {
    with_session(options, folder, clock, |session| variables(options, folder, session))
}

fn variables(options: &Options, folder: &Folder, session: &Session) -> Environment {
    let (text, Environment { mut changes, mut taken }) = (session.to_string(), Environment::default());
    for variable in Variable::all(session, text.as_bytes(), folder.agent.as_os_str().as_bytes()) {
        // A recording inside a recording takes its program for itself.
        let given =
            options.variables.iter().rfind(|(name, _)| name == variable.name).map(|(_, value)| value.into());
        let present =
            given.or_else(|| std::env::var_os(variable.name)).filter(|_| variable.name != Session::VARIABLE);
        if let Some(pieces) = variable.extend(present.as_deref().map(OsStr::as_bytes)) {
            changes.push((variable.name, OsStr::from_bytes(&pieces.concat()).into()));
        } else if let Some(present) = present
            && variable.entries(present.as_bytes()).all(|entry| entry != variable.value)
        {
            taken.push((variable.name, present));
        }
    }
    Environment { changes, taken }
}
