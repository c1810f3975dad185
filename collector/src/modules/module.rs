//! One file of code, or all the code that one process has generated.

use super::unwind_tables::UnwindTables;
use crate::symbols::{Code, VDSO_PATH};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use trace_format::ModuleId;

/// The name of the agent's library is this prefix followed by a checksum.
pub const AGENT_PREFIX: &str = "libtrace-agent-";

/// The `Loader` has yet to open or read something.
#[derive(Debug)]
pub struct NotReady;

/// A module is kept while any process maps it, and for a few seconds after that.
pub struct Module {
    pub code: Arc<Code>,
    pub is_agent: bool,
    pub is_vdso: bool,
    /// Read when a stack first passes through the module.
    pub(super) tables: OnceLock<UnwindTables>,
    pub(super) are_tables_requested: AtomicBool,
}

impl Module {
    pub(super) fn new(code: Code) -> Self {
        let is_agent =
            code.path.file_name().is_some_and(|name| name.to_string_lossy().contains(AGENT_PREFIX));
        let is_vdso = code.path.as_os_str() == VDSO_PATH;
        Self {
            code: Arc::new(code),
            is_agent,
            is_vdso,
            tables: OnceLock::new(),
            are_tables_requested: false.into(),
        }
    }

    pub fn id(&self) -> ModuleId {
        self.code.id
    }
}

/// The file behind a mapping. The loader fills in its module once it has opened it.
#[derive(Default)]
pub struct MappedFile {
    /// Empty for generated code.
    pub path: PathBuf,
    pub inode: u64,
    pub(super) module: OnceLock<Arc<Module>>,
}

impl MappedFile {
    pub fn module(&self) -> Result<&Arc<Module>, NotReady> {
        self.module.get().ok_or(NotReady)
    }
}
