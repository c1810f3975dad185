//! The columns of the table of APIs.

use super::Description;
use super::functions::Functions;
use crate::WarningCode;

/// All that `trace` knows of one API, apart from the agent's code for it.
pub struct Row {
    /// What readers need.
    pub description: Description<'static>,
    /// The libraries through which a program uses it, each without its folder, version and `.so`.
    pub libraries: &'static [&'static str],
    /// The functions that the agent wraps.
    pub(super) functions: Functions,
    /// Each function has a second name, which is its own after this.
    pub(super) alias_prefix: &'static str,
    /// Environment variables that bring the agent into the API.
    pub variables: &'static [(&'static str, Setting)],
    /// Its library calls the agent once it is initialised, instead of being hooked as it loads.
    pub calls_the_agent: bool,
    /// For an API that costs too much to trace by default: the flag that turns it on. Naming it with `-t` does too.
    pub flag: Option<&'static str>,
    /// Whether it can be traced in a process that is already running.
    pub attaches: bool,
    /// Why it cannot or, if it can, what is missing then.
    pub when_attached: &'static str,
    /// One of its libraries may pass a call on to another that is hooked too. Such a call is recorded once.
    pub libraries_forward_calls: bool,
    /// The starts of the names of the calls that only ask whether work has finished. Its driver reports those as waits.
    pub polls: &'static [&'static str],
    /// Where `trace doctor` looks for its drivers.
    pub drivers: Drivers,
    pub advice: Advice,
}

/// What goes in one of an API's environment variables. Whatever the variable already holds is kept.
#[derive(Clone, Copy, Debug)]
pub enum Setting {
    /// The path of the agent's library.
    AgentPath,
    /// The same, for an API that may complain if it cannot load the library. A program that could not gets no value.
    AgentPathIfLoadable,
    /// The recording's own folder, added to a list of folders. An empty list stands for `when_empty`.
    RecordingFolder {
        when_empty: &'static str,
    },
    /// The same, for a list that replaces the usual search when it is set. An unset one is left so.
    RecordingFolderIfSet,
    Text(&'static str),
}

/// Where an API's loader finds drivers. An API with no `folders` has one driver, which is its library.
pub struct Drivers {
    /// Variables that list drivers' manifests, or folders of them. The first that is set replaces the folders below.
    pub variables: &'static [&'static str],
    /// Folders of manifests. A relative one is under each of the XDG configuration and data folders.
    pub folders: &'static [&'static str],
    /// Device files, of which one must exist for the driver to find a GPU.
    pub devices: &'static [&'static str],
}

/// The words that warnings use for this API.
pub struct Advice {
    /// Why a program might give no events from it. If this is empty, no process loaded its libraries.
    pub not_loaded: &'static str,
    /// What to do when it finds no driver or device.
    pub no_driver: &'static str,
    /// What GPU times need.
    pub no_timestamps: &'static str,
    /// For an API whose events come through a separate profiling library.
    pub profiling_library: Option<ProfilingLibrary>,
}

/// The warnings about a library, such as CUPTI, that reports an API's events to one tool at a time.
pub struct ProfilingLibrary {
    /// The code and the fix for when it cannot be found or used.
    pub missing: (WarningCode, &'static str),
    /// The same for when another tool has it.
    pub busy: (WarningCode, &'static str),
    /// The same for when it needs privileges.
    pub denied: (WarningCode, &'static str),
    /// Why its last events may be missing, and what to do.
    pub unflushed: [&'static str; 2],
    /// Why it dropped records, and what to do.
    pub dropped: &'static str,
    /// Why it sent records of unknown kinds, and what to do.
    pub unknown_records: &'static str,
}

impl Drivers {
    /// True when it lists no device files.
    pub fn has_device(&self) -> bool {
        self.devices.is_empty() || self.devices.iter().any(|path| std::path::Path::new(path).exists())
    }

    pub(super) const NONE: Self = Self { variables: &[], folders: &[], devices: &[] };
}

impl Row {
    pub fn is_poll(&self, function: &str) -> bool {
        self.polls.iter().any(|start| function.starts_with(start))
    }

    /// What a row leaves out.
    pub(super) const DEFAULT: Self = Self {
        description: Description::DEFAULT,
        libraries: &[],
        functions: Functions::NONE,
        alias_prefix: "",
        variables: &[],
        calls_the_agent: false,
        flag: None,
        attaches: false,
        when_attached: "it must be set up as the program starts",
        libraries_forward_calls: false,
        polls: &[],
        drivers: Drivers::NONE,
        advice: Advice::DEFAULT,
    };
}

impl Advice {
    pub(super) const DEFAULT: Self = Self {
        not_loaded: "",
        no_driver: "install the GPU's driver; in a container, pass the GPU through",
        no_timestamps: "use a driver that can time GPU work",
        profiling_library: None,
    };
}
