//! Turns CUPTI's activity records into messages. Calls and GPU work arrive in any order, and the collector
//! joins them.

use super::abi::*;
use super::cupti::Cupti;
use crate::names::{About, Handle};
use crate::thread::Thread;
use crate::{gpu, settings, sys};
use std::ffi::c_char;
use trace_ringbuf::{ArgWriter, MAX_NAME, Message, Value, Work};
use trace_vocabulary::{Api, ArgKey, LossCause};

/// One of CUPTI's records.
#[derive(Clone, Copy)]
pub struct Record(*const u8);

impl Record {
    /// # Safety
    /// The pointer must be to a whole record, which outlives the result.
    pub unsafe fn new(record: *const u8) -> Self {
        Self(record)
    }

    /// Private, and used only with the offsets of this record's own kind.
    fn field<T: Copy>(self, offset: usize) -> T {
        // SAFETY: the record is whole, and the offset is that of a field of that type.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }

    fn number(self, offset: usize) -> u64 {
        self.field::<u32>(offset).into()
    }

    fn text(self, offset: usize) -> &'static [u8] {
        // SAFETY: CUPTI's names are null or C strings, which it keeps for as long as the process lives.
        let text = unsafe { sys::bytes_of(self.field(offset)) };
        &text[..text.len().min(MAX_NAME)]
    }
}

/// The offsets of what every piece of GPU work has.
struct Layout {
    times: [usize; 2],
    /// The device, context and stream.
    place: [usize; 3],
    correlation: usize,
}

pub struct Reader<'a> {
    pub cupti: &'a Cupti,
    pub thread: &'a mut Thread,
    /// CLOCK_MONOTONIC less CUPTI's clock.
    pub offset: u64,
}

impl Reader<'_> {
    pub fn read(&mut self, record: Record) {
        let sent = match record.field(0) {
            DRIVER => self.call(record, DRIVER_DOMAIN),
            RUNTIME => self.call(record, RUNTIME_DOMAIN),
            KERNEL | SERIAL_KERNEL => self.kernel(record),
            kind @ (COPY | PEER_COPY | FILL) => self.memory(record, kind),
            GRAPH => self.graph(record),
            SYNC => self.synchronisation(record),
            DEVICE => {
                let (number, uuid) = (record.field(DEVICE_ID), &record.field::<[u8; 16]>(DEVICE_UUID));
                self.thread.ring.send(Message::Device {
                    api: Api::Cuda,
                    number,
                    name: record.text(DEVICE_NAME),
                    uuid,
                });
                Ok(())
            }
            _ => Err(LossCause::UnknownRecord),
        };
        if let Err(cause) = sent {
            self.thread.ring.count(cause, Api::Cuda, settings::now());
        }
    }

    /// The slot of a name that `address` and `family` always stand for.
    fn slot<'t>(
        &mut self,
        address: usize,
        family: u32,
        text: impl FnOnce() -> &'t [u8],
    ) -> Result<u16, LossCause> {
        let Thread { ring, names, .. } = &mut *self.thread;
        let handle = Handle { address, variant: [u64::from(family), u64::MAX] };
        if let Some(slot) = names.recall_constant(handle) {
            return Ok(slot);
        }
        let slot =
            names.slot(ring, text(), gpu::NAME_VARIANT, About::default()).ok_or(LossCause::RingFull)?;
        names.remember(handle, slot, None);
        Ok(slot)
    }

    fn fixed_slot(&mut self, name: &'static str) -> Result<u16, LossCause> {
        self.slot(name.as_ptr() as usize, 0, || name.as_bytes())
    }

    /// A forced flush delivers records that are not finished, whose times are 0.
    fn times(&self, record: Record, offsets: [usize; 2]) -> Result<[u64; 2], LossCause> {
        let [start, end] = offsets.map(|offset| record.field::<u64>(offset));
        if start == 0 || end < start {
            return Err(LossCause::Driver);
        }
        Ok([start, end].map(|time| time.wrapping_add(self.offset)))
    }

    fn send(&mut self, message: Message) -> Result<(), LossCause> {
        self.thread.ring.send(message).then_some(()).ok_or(LossCause::RingFull)
    }

    fn call(&mut self, record: Record, domain: u32) -> Result<(), LossCause> {
        let ([start, end], id, cupti) =
            (self.times(record, [CALL_START, CALL_END])?, record.field::<u32>(CALL_ID), self.cupti);
        let slot = self.slot(id as usize, domain, || {
            let mut name: *const c_char = std::ptr::null();
            // SAFETY: it leaves the pointer null, or points it to a constant C string.
            without_version(unsafe {
                (cupti.callback_name)(domain, id, &mut name);
                sys::bytes_of(name)
            })
        })?;
        let (tid, error) = (record.field(CALL_THREAD), record.field(CALL_RESULT));
        let correlation = gpu::correlation(Api::Cuda, record.number(CALL_CORRELATION));
        self.send(Message::ReportedCall { api: Api::Cuda, slot, tid, start, end, correlation, error })
    }

    fn work(
        &mut self,
        record: Record,
        layout: Layout,
        work: Work,
        slot: u16,
        mut args: ArgWriter,
    ) -> Result<(), LossCause> {
        let ([start, end], [device, context, stream]) =
            (self.times(record, layout.times)?, layout.place.map(|at| record.number(at)));
        let (api, queue, Thread { ring, names, .. }) = (Api::Cuda, device << 32 | stream, &mut *self.thread);
        let description = Message::Queue {
            api,
            id: queue,
            clock: 0,
            name: b"stream",
            device: device as u32,
            device_name: &[],
            uuid: &[],
        };
        if !names.introduce_queue(ring, description) {
            return Err(LossCause::RingFull);
        }
        args.put(ArgKey::Context, Value::Unsigned(context));
        let correlation = gpu::correlation(api, record.number(layout.correlation));
        self.send(Message::ReportedWork {
            api,
            queue,
            work,
            slot,
            start,
            end,
            correlation,
            args: args.finish(),
        })
    }

    fn kernel(&mut self, record: Record) -> Result<(), LossCause> {
        let slot = self.slot(record.field(KERNEL_NAME), 0, || record.text(KERNEL_NAME))?;
        let mut buffer = [0; 20];
        let mut args = ArgWriter::new(&mut buffer);
        args.put_list(ArgKey::Grid, record.field::<[u32; 3]>(KERNEL_GRID).map(u64::from));
        args.put_list(ArgKey::Block, record.field::<[u32; 3]>(KERNEL_BLOCK).map(u64::from));
        args.put(ArgKey::Registers, Value::Unsigned(record.field::<u16>(KERNEL_REGISTERS).into()));
        args.put(ArgKey::StaticShared, Value::Unsigned(record.number(KERNEL_STATIC_SHARED)));
        args.put(ArgKey::DynamicShared, Value::Unsigned(record.number(KERNEL_DYNAMIC_SHARED)));
        let place = [KERNEL_DEVICE, KERNEL_CONTEXT, KERNEL_STREAM];
        self.work(
            record,
            Layout { times: [KERNEL_START, KERNEL_END], place, correlation: KERNEL_CORRELATION },
            Work::Kernel,
            slot,
            args,
        )
    }

    fn memory(&mut self, record: Record, kind: u32) -> Result<(), LossCause> {
        let mut buffer = [0; 24];
        let mut args = ArgWriter::new(&mut buffer);
        let memory = |code: u16| Value::Text(memory_name(code).as_bytes());
        args.put(ArgKey::Bytes, Value::Unsigned(record.field(MEMORY_BYTES)));
        let (work, name) = if kind == FILL {
            args.put(ArgKey::DestinationMemory, memory(record.field(FILL_MEMORY)));
            (Work::Fill, "[CUDA memset]")
        } else {
            let name = copy_name(record.field(COPY_DIRECTION));
            gpu::put_direction(name.as_bytes(), &mut args);
            args.put(ArgKey::SourceMemory, memory(record.field::<u8>(COPY_SOURCE).into()));
            args.put(ArgKey::DestinationMemory, memory(record.field::<u8>(COPY_DESTINATION).into()));
            (Work::Copy, name)
        };
        let correlation = if kind == PEER_COPY { PEER_CORRELATION } else { MEMORY_CORRELATION };
        let layout = Layout {
            times: [MEMORY_START, MEMORY_END],
            place: [MEMORY_DEVICE, MEMORY_CONTEXT, MEMORY_STREAM],
            correlation,
        };
        let slot = self.fixed_slot(name)?;
        self.work(record, layout, work, slot, args)
    }

    fn graph(&mut self, record: Record) -> Result<(), LossCause> {
        let (mut buffer, slot) = ([0; 4], self.fixed_slot("[CUDA graph]")?);
        let mut args = ArgWriter::new(&mut buffer);
        args.put(ArgKey::Graph, Value::Unsigned(record.number(GRAPH_ID)));
        let place = [GRAPH_DEVICE, GRAPH_CONTEXT, GRAPH_STREAM];
        self.work(
            record,
            Layout { times: [GRAPH_START, GRAPH_END], place, correlation: GRAPH_CORRELATION },
            Work::Graph,
            slot,
            args,
        )
    }

    fn synchronisation(&mut self, record: Record) -> Result<(), LossCause> {
        let ([start, end], slot) = (
            self.times(record, [SYNC_START, SYNC_END])?,
            self.fixed_slot(sync_name(record.field(SYNC_TYPE)))?,
        );
        let mut buffer = [0; 4];
        let mut args = ArgWriter::new(&mut buffer);
        for (key, id) in
            [(ArgKey::Context, record.number(SYNC_CONTEXT)), (ArgKey::Queue, record.number(SYNC_STREAM))]
        {
            if id != NO_ID.into() {
                args.put(key, Value::Unsigned(id));
            }
        }
        let (api, correlation) = (Api::Cuda, gpu::correlation(Api::Cuda, record.number(SYNC_CORRELATION)));
        self.send(Message::ReportedWork {
            api,
            queue: 0,
            work: Work::Wait,
            slot,
            start,
            end,
            correlation,
            args: args.finish(),
        })
    }
}

/// `cudaLaunchKernel_v7000` is `cudaLaunchKernel`. The driver's `_v2` is part of a function's name.
fn without_version(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let bare = name[..name.len() - digits].strip_suffix(b"_v").filter(|_| digits >= 4);
    Some(bare.unwrap_or(name)).filter(|name| !name.is_empty()).unwrap_or(b"[unknown CUDA call]")
}
