//! Records `record_function` ranges and background work. They need not nest, and may end on another thread.

use super::library::{self, Record};
use crate::ranges::{self, Annotation, Domain, Prepared};
use crate::thread::{NameDetails, Names, Ring, Scratch};
use crate::{resume, sys};
use trace_ringbuf::{ArgWriter, Args, MAX_NAME, Value};
use trace_vocabulary::{Api, ArgKey, RangeKind};

struct Region<'a> {
    name: &'a [u8],
    kind: RangeKind,
    domain: Domain,
}

impl Annotation for Region<'_> {
    const API: Api = Api::Pytorch;

    fn domain(&self) -> Domain {
        self.domain
    }

    fn prepare<'s>(
        &self,
        ring: &mut Ring,
        names: &mut Names,
        scratch: &'s mut Scratch,
    ) -> Option<Prepared<'s>> {
        let mut args = ArgWriter::new(&mut scratch.args);
        args.put(ArgKey::RangeKind, Value::Text(self.kind.name().as_bytes()));
        let details = NameDetails { args: args.finish(), ..NameDetails::plain(Api::Pytorch) };
        let slot = names.slot(ring, self.name, [self.domain.lane() as u64, self.kind as u64], details)?;
        Some(Prepared { slot, args: Args::default(), is_trigger: ranges::is_trigger(ring, self.name) })
    }
}

/// An `at::ObserverContext`, which PyTorch keeps from a range's start to its end, and then deletes.
#[repr(C)]
struct Context {
    /// The virtual destructors: one that leaves the memory, and one that frees it.
    destructors: &'static [unsafe extern "C" fn(*mut Context); 2],
    id: u64,
}

extern "C" fn destroy(_: *mut Context) {}

/// # Safety
/// The context must be one from [`start`].
unsafe extern "C" fn delete(context: *mut Context) {
    // SAFETY: it was boxed there, and PyTorch deletes it once.
    drop(unsafe { Box::from_raw(context) });
}

pub fn start(record: Record) -> usize {
    let Some(library) = library::get() else { return 0 };
    resume::check();
    // SAFETY: PyTorch has just started this record, whose name is a C string.
    let (name, is_async) = unsafe { (sys::bytes_of((library.name)(record)), (library.is_async)(record)) };
    let kind = if is_async { RangeKind::Background } else { RangeKind::Region };
    let id = ranges::start(Region { name: &name[..name.len().min(MAX_NAME)], kind, domain: library.domain });
    Box::into_raw(Box::new(Context { destructors: &[destroy, delete], id })) as usize
}

pub extern "C" fn end(_: Record, context: usize) {
    // SAFETY: it is null, or what `start` returned.
    if let Some(context) = unsafe { (context as *const Context).as_ref() } {
        ranges::stop(Api::Pytorch, context.id, |_, _, _| Args::default());
    }
}
