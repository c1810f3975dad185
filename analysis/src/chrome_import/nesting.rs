//! What is open on a thread, as its events go by in order of their start.

use trace_format::{Arg, CatalogWriter, Nanos, Value, limits};
use trace_vocabulary::ArgKey;

/// The ends of the open ranges of one track, outermost first.
#[derive(Default)]
pub struct Nest(Vec<Nanos>);

impl Nest {
    /// The end of the innermost range that is open at `at`.
    pub fn end_around(&mut self, at: Nanos) -> Option<Nanos> {
        while self.0.pop_if(|end| *end <= at).is_some() {}
        self.0.last().copied()
    }

    /// Closes the ranges that do not hold all of `start..end`, as `Sequencer` does. True if none is left.
    pub fn is_outermost(&mut self, start: Nanos, end: Nanos) -> bool {
        while self.0.pop_if(|outer| *outer <= start || *outer < end).is_some() {}
        self.0.is_empty()
    }

    /// Opens a range, unless it would outlast the one around it or be deeper than a track allows.
    pub fn try_push(&mut self, start: Nanos, end: Nanos) -> bool {
        let fits = self.end_around(start).is_none_or(|outer| end <= outer) && self.0.len() < limits::DEPTH;
        if fits {
            self.0.push(end);
        }
        fits
    }
}

struct ModuleCall {
    class: String,
    end: Nanos,
    has_had_operator: bool,
}

/// The open calls of `nn.Module`s, outermost first.
#[derive(Default)]
pub struct Modules(Vec<ModuleCall>);

impl Modules {
    fn leave_until_around(&mut self, start: Nanos, end: Nanos) {
        while self.0.pop_if(|call| call.end <= start || call.end < end).is_some() {}
    }

    /// Takes any Python function. A module's is named like `nn.Module: Linear_0`, where the number is its instance's.
    pub fn note_function(&mut self, name: &str, start: Nanos, end: Nanos) {
        let Some(instance) = name.strip_prefix("nn.Module: ") else { return };
        let class = match instance.rsplit_once('_') {
            Some((class, number)) if number.parse::<u64>().is_ok() => class,
            _ => instance,
        };
        self.leave_until_around(start, end);
        self.0.push(ModuleCall { class: class.into(), end, has_had_operator: false });
    }

    /// The arguments for the label of an outermost operator. A list has room for the outermost 255 modules.
    pub fn label_args(&mut self, start: Nanos, end: Nanos, out: &mut CatalogWriter) -> Vec<Arg> {
        self.leave_until_around(start, end);
        let (mut args, mut entered) = (Vec::new(), 0);
        for (item, call) in (1..=u8::MAX).zip(&mut self.0) {
            let class = Value::Text(out.program_text(&call.class));
            args.push(Arg { item, ..Arg::new(out.text(ArgKey::Module.name()), class) });
            entered += u64::from(!call.has_had_operator);
            call.has_had_operator = true;
        }
        if !args.is_empty() {
            args.push(Arg::new(out.text(ArgKey::ModulesEntered.name()), Value::Unsigned(entered)));
        }
        args
    }
}
