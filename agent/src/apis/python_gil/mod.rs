//! CPython's global interpreter lock. Its calls of libc are shared with other APIs, so the core watches them, in
//! `python::gil`, and nothing more is hooked here.

use crate::scan::Hooks;

pub const HOOKS: Hooks = Hooks::NONE;
