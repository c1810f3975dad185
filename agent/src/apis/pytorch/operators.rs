//! Records operators, which nest on their thread. An outermost one also has its Python stack and its modules.

use super::library::{self, Library, Record};
use super::modules::{self, ModulePath};
use super::record::Fields;
use super::shapes;
use crate::thread::{self, Handle, MAX_OPERATOR_DEPTH, NameDetails, Thread};
use crate::{clock, python, resume, sys};
use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use trace_ringbuf::{
    self as ring, Arg, ArgName, ArgWriter, Args, Detail, MAX_NAME, Message, OperatorLink, Value,
};
use trace_vocabulary::{Api, ArgKey, LossCause, RangeKind};

/// The handle of these callbacks.
static HANDLE: AtomicU64 = AtomicU64::new(0);

pub fn set_handle(handle: u64) {
    HANDLE.store(handle, Relaxed);
}

/// Any callback, even an empty one, costs PyTorch far more than all that we do in it. So it is taken out while nothing
/// is being recorded.
#[cold]
fn switch_off(library: &Library) {
    (library.disable_callback)(HANDLE.load(Relaxed));
    resume::when_recording(|| {
        if let Some(library) = library::get() {
            (library.reenable_callback)(HANDLE.load(Relaxed));
        }
    });
}

#[inline(always)]
pub fn start(record: Record) -> usize {
    let Some(library) = library::get() else { return 0 };
    let fields = Fields::get(library);
    let Some(mut thread) = thread::fast().or_else(|| thread::lock_for_event(Api::Pytorch)) else { return 0 };
    if thread.ring.gate.skips(Detail::Ranges) {
        drop(thread);
        switch_off(library);
        return 0;
    }
    let depth = thread.operators.depth;
    if depth >= MAX_OPERATOR_DEPTH {
        thread.ring.count_lost(LossCause::Limit, Api::Pytorch, clock::now());
        return 0;
    }
    // SAFETY: PyTorch has just started this record.
    let is_written = unsafe { write_start(record, library, fields, &mut thread) }.is_some();
    if is_written {
        thread.ring.producer.open();
    } else {
        thread.ring.count_lost(LossCause::RingFull, Api::Pytorch, clock::now());
    }
    thread.operators.open[depth] = (record.0, is_written);
    thread.operators.depth = depth + 1;
    0
}

/// `None` when the ring is full.
///
/// # Safety
/// The record must be in its start callback.
#[inline(always)]
unsafe fn write_start(
    record: Record,
    library: &Library,
    fields: Option<Fields>,
    thread: &mut Thread,
) -> Option<()> {
    // SAFETY: the caller vouches for the record.
    let (name, link) = unsafe {
        ((library.name)(record), fields.map_or(OperatorLink::None, |fields| fields.link(record, library)))
    };
    let is_from_python = thread.operators.depth == 0 && !matches!(link, OperatorLink::Backward(_));
    let (path, has_python_stack) =
        if is_from_python { look_at_python(name, thread) } else { None }.unwrap_or_default();

    let handle = Handle { address: name as usize, variant: [path.digest, library.domain.lane() as u64] };
    // SAFETY: the name is a C string.
    let slot = unsafe { thread.names.recall_text(handle).or_else(|| find_slot(handle, path, thread)) }?;
    let Thread { ring, scratch, .. } = thread;
    let mut args = Args::default();
    if let Some(fields) = fields.filter(|_| ring.session.operator_shapes) {
        let mut writer = ArgWriter::new(&mut scratch.args);
        // SAFETY: with that setting, the callback has asked for inputs.
        let shapes = unsafe { shapes::describe(fields.inputs(record), &mut scratch.text[..4096]) };
        writer.put(ArgKey::Shapes, Value::Text(shapes));
        args = writer.finish();
    }
    let at = clock::now();
    let is_plain = link == OperatorLink::None && !has_python_stack;
    if is_plain && args.is_empty() && ring.producer.try_put([ring::Record::begin(slot, at.into())]) {
        return Some(());
    }
    let start = Message::Operator { slot, at, link, has_python_stack };
    let is_sent = if args.is_empty() {
        ring.send(start)
    } else {
        ring.send_with(args, start.words(), |put| start.put(put))
    };
    is_sent.then_some(())
}

/// Returns the operator's modules, and whether its Python stack has been sent.
#[inline(never)]
fn look_at_python(name: *const c_char, thread: &mut Thread) -> Option<(ModulePath, bool)> {
    let (interpreter, Thread { ring, python, scratch, operators, .. }) = (python::get()?, thread);
    let layout = &interpreter.layout;
    // SAFETY: no signal handler or allocator runs an operator.
    unsafe {
        interpreter.with_own_thread(|state, memory| {
            python.stack.read(layout, state, memory)?;
            let path = modules::update(operators, name as u64, python.stack.frames(), layout, memory);
            let has_stack = ring.session.python_frames
                && python::send_stack(None, (ring, python, scratch), layout, memory).is_some();
            Some((path, has_stack))
        })
    }
}

/// # Safety
/// The handle's address must be that of a C string, and `path` must describe the thread's modules as they are now.
#[cold]
unsafe fn find_slot(handle: Handle, path: ModulePath, thread: &mut Thread) -> Option<u16> {
    let Thread { ring, names, scratch, operators, .. } = thread;
    let mut args = ArgWriter::new(&mut scratch.args);
    args.put(ArgKey::RangeKind, Value::Text(RangeKind::Operator.name().as_bytes()));
    if path.depth > 0 {
        args.put(ArgKey::ModulesEntered, Value::Unsigned(path.entered as u64));
    }
    for (item, module) in (1..).zip(&operators.modules[..path.depth]) {
        // SAFETY: the module is being called, so its class and that one's name are alive.
        let class = unsafe { sys::bytes_of(module.class as *const c_char) };
        args.push(Arg { name: ArgName::Known(ArgKey::Module), item, value: Value::Text(class) });
    }
    // SAFETY: the caller vouches for the string.
    let text = unsafe { sys::bytes_of(handle.address as *const c_char) };
    let text = &text[..text.len().min(MAX_NAME)];
    let details = NameDetails {
        lane: handle.variant[1] as u16,
        args: args.finish(),
        ..NameDetails::plain(Api::Pytorch)
    };
    let slot = names.slot(ring, text, handle.variant, details)?;
    names.remember(handle, slot, Some(text));
    Some(slot)
}

/// A record that began before the callbacks were switched on is not among the open ones, and is ignored. One that ends
/// out of turn ends those inside it too.
pub extern "C" fn end(record: Record, _context: usize) {
    let (Some(library), Some(mut thread)) = (library::get(), thread::fast().or_else(|| thread::lock().ok()))
    else {
        return;
    };
    let Thread { ring, operators, .. } = &mut *thread;
    let open = &operators.open[..operators.depth.min(MAX_OPERATOR_DEPTH)];
    let Some(depth) = open.iter().rposition(|&(address, _)| address == record.0) else { return };
    let end = ring::Record::end(library.domain.lane() as u16, clock::now().into());
    for _ in open[depth..].iter().filter(|(_, is_written)| *is_written) {
        if !ring.producer.try_close(end) {
            ring.producer.close(end);
        }
    }
    operators.depth = depth;
}
