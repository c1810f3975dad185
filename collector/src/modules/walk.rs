//! Unwinds one stack at once, for callers that can wait while tables are read.

use super::unwind_tables::UnwindTables;
use crate::registers::{FP, PC, Registers, SP, StackReader, without_signature};
use std::rc::Rc;
use trace_format::limits;

/// An address in each frame, leaf first, and whether those reach the thread's first function. `words` are the stack from its
/// pointer upwards. `find` gives the tables of the file that is mapped at an address, and the offset in that file.
pub fn walk_stack(
    mut own: Registers,
    words: &[u64],
    mut find: impl FnMut(u64) -> Option<(Rc<UnwindTables>, u64)>,
) -> (Vec<u64>, bool) {
    let (mut addresses, mut words_used, mut is_return) = (Vec::new(), Vec::new(), false);
    let (mut stack, mut context) =
        (StackReader::new(own.value(SP).unwrap_or(0), words, &mut words_used), gimli::UnwindContext::new());
    while let Some(pc @ 1..) = own.value(PC).filter(|_| addresses.len() < limits::STACK_DEPTH / 2) {
        // A return address may be in the next function, so we take one that is inside the call.
        let address = without_signature(pc).wrapping_sub(is_return.into());
        addresses.push(address);
        let found = find(address).and_then(|(tables, offset)| {
            Some((tables.rule(tables.address_of(offset), &mut context)?, tables))
        });
        let caller = match &found {
            Some((rule, _)) if rule.is_outermost => return (addresses, true),
            Some((rule, tables)) => tables.apply(rule, &mut own, &mut stack),
            None => own.get(FP, &mut stack).map(|frame| Registers::above_frame(frame, &mut stack)),
        };
        let Some(caller) = caller.filter(|caller| caller.value(SP) >= own.value(SP)) else { break };
        (own, is_return) = (caller, found.is_none_or(|(rule, _)| !rule.is_signal_frame));
    }
    (addresses, false)
}
