//! An ITT task or marker, as the core records it.

use crate::hook::each_object;
use crate::intern::Interned;
use crate::ranges::{self, Annotation, Domain, Prepared};
use crate::text::Text;
use crate::thread::{Handle, NameDetails, Names, Ring, Scratch};
use std::ops::ControlFlow;
use trace_ringbuf::Args;
use trace_vocabulary::Api;

#[derive(Clone, Copy)]
pub enum TaskName {
    Text(Interned),
    /// The address of the function that the task runs.
    Function(usize),
}

#[derive(Clone, Copy)]
pub struct Task {
    pub domain: Domain,
    pub name: TaskName,
}

impl Task {
    /// A lane belongs to one API, so it alone sets our names apart from every other API's.
    #[inline(always)]
    fn handle(self) -> Handle {
        let (address, is_function) = match self.name {
            TaskName::Text(text) => (text.0 as usize, false),
            TaskName::Function(address) => (address, true),
        };
        Handle { address, variant: [self.domain.lane() as u64, is_function.into()] }
    }

    #[inline(always)]
    pub fn begin(self) {
        let recall = |names: &Names| names.recall_constant(self.handle());
        if ranges::try_push(self.domain, recall).is_none() {
            ranges::push(self);
        }
    }
}

/// Gives the function's address within its file, which is the same in every run, and that file if it is a library.
fn name_of_function(address: usize) -> Text<320> {
    let mut name = Text::format(format_args!("[function at {address:#x}"));
    each_object(|object| {
        if !object.code().contains(&address) {
            return ControlFlow::Continue(());
        }
        name = Text::format(format_args!("[function at {:#x}", address - object.base()));
        if let Some(file @ [_, ..]) = object.path().rsplit(|&byte| byte == b'/').next() {
            name.push(b" in ");
            name.push(file);
        }
        ControlFlow::Break(())
    });
    name.push(b"]");
    name
}

impl Annotation for Task {
    const API: Api = Api::Itt;

    fn domain(&self) -> Domain {
        self.domain
    }

    fn prepare<'s>(&self, ring: &mut Ring, names: &mut Names, _: &'s mut Scratch) -> Option<Prepared<'s>> {
        let (handle, args) = (self.handle(), Args::default());
        if let Some(slot) = names.recall_constant(handle) {
            return Some(Prepared { slot, args, is_trigger: false });
        }
        let details =
            NameDetails { api: Api::Itt, lane: self.domain.lane() as u16, domain: self.domain.name(), args };
        let formatted;
        let text = match self.name {
            TaskName::Text(text) => text.text(),
            TaskName::Function(address) => {
                formatted = name_of_function(address);
                formatted.bytes()
            }
        };
        let slot = names.slot(ring, text, handle.variant, details)?;
        let is_trigger = ranges::is_trigger(ring, text);
        if !is_trigger {
            names.remember(handle, slot, None);
        }
        Some(Prepared { slot, args, is_trigger })
    }
}
