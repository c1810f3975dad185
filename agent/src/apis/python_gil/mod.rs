use crate::scan::Hooks;

pub const HOOKS: Hooks = Hooks::NONE;
