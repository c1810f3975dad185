//! Turns CUPTI's activity records into messages. Calls and GPU work arrive in any order, and the collector
//! joins them.
//!
//! Each release of CUPTI has new versions of the records' structs, which only grow at their end. So we read them as
//! the structs of CUDA 11.8, a field at a time, and let CUPTI step to the next record. A test checks that each field
//! that is read here is in the same place in the newest structs of CUDA 11, 12 and 13.

use super::cupti::Cupti;
use super::generated::*;
use super::{driver, names};
use crate::thread::{Handle, NameDetails, Thread};
use crate::{clock, gpu, sys};
use std::ffi::c_char;
use trace_ringbuf::{ArgWriter, MAX_NAME, Message, Status, Value, Work};
use trace_vocabulary::{Api, ArgKey, AttributeKey, LossCause};

type Call = CUpti_ActivityAPI;
type Kernel = CUpti_ActivityKernel8;
type Memcpy = CUpti_ActivityMemcpy5;
type PeerMemcpy = CUpti_ActivityMemcpyPtoP4;
type Memset = CUpti_ActivityMemset4;
type Graph = CUpti_ActivityGraphTrace;
type Synchronisation = CUpti_ActivitySynchronization;
type Device = CUpti_ActivityDevice4;

/// One of CUPTI's records.
#[derive(Clone, Copy)]
pub struct Record(*const CUpti_Activity);

impl Record {
    /// # Safety
    /// The pointer must be to a whole record, which outlives the result.
    pub unsafe fn new(record: *const CUpti_Activity) -> Self {
        Self(record)
    }
}

/// Reads fields of a [`Record`], which must be of the kind that has that struct.
macro_rules! fields {
    ($record:ident as $type:ty: $($field:ident),*) => {
        // SAFETY: the record is whole, and `Reader::read` chose the struct by the record's kind.
        unsafe { ($((&raw const (*$record.0.cast::<$type>()).$field).read_unaligned()),*) }
    };
}

/// The fields that every piece of GPU work has, as a [`Placement`].
macro_rules! placement {
    ($record:ident as $type:ty) => {{
        let (start, end, device, context, stream, correlation) =
            fields!($record as $type: start, end, deviceId, contextId, streamId, correlationId);
        Placement { start, end, device, context, stream, correlation }
    }};
}

/// When and where a piece of GPU work ran, and which call launched it.
struct Placement {
    start: u64,
    end: u64,
    device: u32,
    context: u32,
    stream: u32,
    correlation: u32,
}

/// # Safety
/// `name` must be null or one of CUPTI's names, which it keeps for as long as the process lives.
unsafe fn text(name: *const c_char) -> &'static [u8] {
    // SAFETY: the caller vouches for it.
    let text = unsafe { sys::bytes_of(name) };
    &text[..text.len().min(MAX_NAME)]
}

fn memory(kind: impl Into<u32>) -> Value<'static> {
    Value::Text(names::memory(kind.into()).name().as_bytes())
}

pub struct Reader<'a> {
    pub cupti: &'a Cupti,
    pub thread: &'a mut Thread,
    /// CLOCK_MONOTONIC less CUPTI's clock.
    pub offset: u64,
}

impl Reader<'_> {
    pub fn read(&mut self, record: Record) {
        let sent = match fields!(record as CUpti_Activity: kind) {
            CUPTI_ACTIVITY_KIND_DRIVER => self.call(record, CUPTI_CB_DOMAIN_DRIVER_API),
            CUPTI_ACTIVITY_KIND_RUNTIME => self.call(record, CUPTI_CB_DOMAIN_RUNTIME_API),
            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL | CUPTI_ACTIVITY_KIND_KERNEL => self.kernel(record),
            CUPTI_ACTIVITY_KIND_MEMCPY => self.copy(
                placement!(record as Memcpy),
                fields!(record as Memcpy: bytes, copyKind, srcKind, dstKind),
            ),
            CUPTI_ACTIVITY_KIND_MEMCPY2 => self.copy(
                placement!(record as PeerMemcpy),
                fields!(record as PeerMemcpy: bytes, copyKind, srcKind, dstKind),
            ),
            CUPTI_ACTIVITY_KIND_MEMSET => self.fill(record),
            CUPTI_ACTIVITY_KIND_GRAPH_TRACE => self.graph(record),
            CUPTI_ACTIVITY_KIND_SYNCHRONIZATION => self.synchronisation(record),
            CUPTI_ACTIVITY_KIND_DEVICE => return self.device(record),
            _ => Err(LossCause::UnknownRecord),
        };
        if let Err(cause) = sent {
            self.thread.ring.count_lost(cause, Api::Cuda, clock::now());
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
        let slot = names
            .slot(ring, text(), gpu::NAME_VARIANT, NameDetails::plain(Api::Cuda))
            .ok_or(LossCause::RingFull)?;
        names.remember(handle, slot, None);
        Ok(slot)
    }

    fn fixed_slot(&mut self, name: &'static str) -> Result<u16, LossCause> {
        self.slot(name.as_ptr() as usize, 0, || name.as_bytes())
    }

    /// A start and an end, on our clock. A forced flush delivers records that are not finished, whose times are 0.
    fn times(&self, (start, end): (u64, u64)) -> Result<[u64; 2], LossCause> {
        if start == 0 || end < start {
            return Err(LossCause::Driver);
        }
        Ok([start, end].map(|time| time.wrapping_add(self.offset)))
    }

    fn send(&mut self, message: Message) -> Result<(), LossCause> {
        self.thread.ring.send(message).then_some(()).ok_or(LossCause::RingFull)
    }

    fn call(&mut self, record: Record, domain: u32) -> Result<(), LossCause> {
        let ([start, end], cupti) = (self.times(fields!(record as Call: start, end))?, self.cupti);
        let (id, tid, error, correlation) =
            fields!(record as Call: cbid, threadId, returnValue, correlationId);
        let slot = self.slot(id as usize, domain, || {
            let mut name = std::ptr::null();
            // SAFETY: it leaves the pointer null, or points it to a constant C string.
            names::call(unsafe {
                (cupti.callback_name)(domain, id, &mut name);
                text(name)
            })
        })?;
        let (api, correlation) = (Api::Cuda, Api::Cuda.correlation(correlation.into()));
        self.send(Message::ReportedCall { api, slot, tid, start, end, correlation, error })
    }

    fn work(
        &mut self,
        placement: Placement,
        work: Work,
        slot: u16,
        mut args: ArgWriter,
    ) -> Result<(), LossCause> {
        let Placement { start, end, device, context, stream, correlation } = placement;
        let [start, end] = self.times((start, end))?;
        let (api, queue) = (Api::Cuda, u64::from(device) << 32 | u64::from(stream));
        let description =
            Message::Queue { api, id: queue, clock: 0, name: b"stream", device, device_name: &[], uuid: &[] };
        if !self.thread.names.introduce_queue(&mut self.thread.ring, description) {
            return Err(LossCause::RingFull);
        }
        args.put(ArgKey::Context, Value::Unsigned(context.into()));
        let (correlation, args) = (api.correlation(correlation.into()), args.finish());
        self.send(Message::ReportedWork { api, queue, work, slot, start, end, correlation, args })
    }

    fn kernel(&mut self, record: Record) -> Result<(), LossCause> {
        let (name, registers, static_shared, dynamic_shared) =
            fields!(record as Kernel: name, registersPerThread, staticSharedMemory, dynamicSharedMemory);
        // SAFETY: the name is from a record.
        let slot = self.slot(name as usize, 0, || unsafe { text(name) })?;
        let sizes = |(x, y, z): (i32, i32, i32)| [x, y, z].map(|size| u64::from(size as u32));
        let mut buffer = [0; 20];
        let mut args = ArgWriter::new(&mut buffer);
        args.put_list(ArgKey::Grid, sizes(fields!(record as Kernel: gridX, gridY, gridZ)));
        args.put_list(ArgKey::Block, sizes(fields!(record as Kernel: blockX, blockY, blockZ)));
        args.put(ArgKey::Registers, Value::Unsigned(registers.into()));
        args.put(ArgKey::StaticShared, Value::Unsigned((static_shared as u32).into()));
        args.put(ArgKey::DynamicShared, Value::Unsigned((dynamic_shared as u32).into()));
        self.work(placement!(record as Kernel), Work::Kernel, slot, args)
    }

    fn copy(
        &mut self,
        placement: Placement,
        (bytes, kind, source, destination): (u64, u8, u8, u8),
    ) -> Result<(), LossCause> {
        let (direction, name) = names::copy(kind);
        let (mut buffer, slot) = ([0; 24], self.fixed_slot(name)?);
        let mut args = ArgWriter::new(&mut buffer);
        args.put(ArgKey::Bytes, Value::Unsigned(bytes));
        args.put(ArgKey::Direction, Value::Text(direction.name().as_bytes()));
        args.put(ArgKey::SourceMemory, memory(source));
        args.put(ArgKey::DestinationMemory, memory(destination));
        self.work(placement, Work::Copy, slot, args)
    }

    fn fill(&mut self, record: Record) -> Result<(), LossCause> {
        let (bytes, destination) = fields!(record as Memset: bytes, memoryKind);
        let (mut buffer, slot) = ([0; 12], self.fixed_slot("[CUDA memset]")?);
        let mut args = ArgWriter::new(&mut buffer);
        args.put(ArgKey::Bytes, Value::Unsigned(bytes));
        args.put(ArgKey::DestinationMemory, memory(destination));
        self.work(placement!(record as Memset), Work::Fill, slot, args)
    }

    fn graph(&mut self, record: Record) -> Result<(), LossCause> {
        let (mut buffer, slot) = ([0; 4], self.fixed_slot("[CUDA graph]")?);
        let mut args = ArgWriter::new(&mut buffer);
        args.put(ArgKey::Graph, Value::Unsigned(fields!(record as Graph: graphId).into()));
        self.work(placement!(record as Graph), Work::Graph, slot, args)
    }

    fn synchronisation(&mut self, record: Record) -> Result<(), LossCause> {
        let [start, end] = self.times(fields!(record as Synchronisation: start, end))?;
        let (kind, context, stream, correlation) =
            fields!(record as Synchronisation: type_, contextId, streamId, correlationId);
        let (mut buffer, slot) = ([0; 4], self.fixed_slot(names::synchronisation(kind))?);
        let mut args = ArgWriter::new(&mut buffer);
        for (key, id) in [(ArgKey::Context, context), (ArgKey::Queue, stream)] {
            if id != CUPTI_SYNCHRONIZATION_INVALID_VALUE {
                args.put(key, Value::Unsigned(id.into()));
            }
        }
        let (api, correlation, args) = (Api::Cuda, Api::Cuda.correlation(correlation.into()), args.finish());
        self.send(Message::ReportedWork {
            api,
            queue: 0,
            work: Work::Wait,
            slot,
            start,
            end,
            correlation,
            args,
        })
    }

    fn device(&mut self, record: Record) {
        let (number, uuid, name) = fields!(record as Device: id, uuid, name);
        // SAFETY: the name is from a record.
        let (name, uuid) = (unsafe { text(name) }, uuid.bytes.map(|byte| byte.to_ne_bytes()[0]));
        self.thread.ring.send(Message::Device { api: Api::Cuda, number, name, uuid: &uuid });
        let (status, detail) = (Status::InitSucceeded, b"found a device");
        self.thread.ring.send(Message::Status { api: Api::Cuda, status, detail });
        driver::note_device();
        let (major, minor, units, warps) = fields!(record as Device: computeCapabilityMajor, computeCapabilityMinor, numMultiprocessors, maxWarpsPerMultiprocessor);
        let (blocks, registers, shared) = fields!(record as Device: maxBlocksPerMultiprocessor, maxRegistersPerMultiprocessor, maxSharedMemoryPerMultiprocessor);
        let (bytes, kilobytes_a_second) = fields!(record as Device: globalMemorySize, globalMemoryBandwidth);
        for (key, value) in [
            (AttributeKey::ComputeMajor, major.into()),
            (AttributeKey::ComputeMinor, minor.into()),
            (AttributeKey::ComputeUnits, units.into()),
            (AttributeKey::WarpsPerUnit, warps.into()),
            (AttributeKey::BlocksPerUnit, blocks.into()),
            (AttributeKey::RegistersPerUnit, registers.into()),
            (AttributeKey::SharedBytesPerUnit, shared.into()),
            (AttributeKey::MemoryBytes, bytes),
            (AttributeKey::MemoryBytesPerSecond, kilobytes_a_second.saturating_mul(1000)),
        ] {
            self.thread.ring.send(Message::DeviceAttribute {
                api: Api::Cuda,
                number,
                key: key.name().as_bytes(),
                value,
            });
        }
    }
}
