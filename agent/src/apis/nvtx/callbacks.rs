//! The functions that go in NVTX's tables, each with its slot. A slot that is not here goes on doing nothing.

use super::event::NvtxEvent;
use super::generated::*;
use super::message::Message;
use super::{counters, push, registry, schema};
use crate::ranges::{self, Domain};
use crate::thread;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trace_ringbuf::{Args, Status, Value};
use trace_vocabulary::Api;

type Narrow = *const c_char;
type Wide = *const u32;
type Attributes = *const nvtxEventAttributes_t;
type Payloads = *const nvtxPayloadData_t;

const DEFAULT: Domain = Domain::DEFAULT;

/// Makes a C function of each closure, and gives an array of their slots and addresses.
macro_rules! callbacks {
    ($($slot:ident = fn($($name:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        [$({
            #[allow(unused_unsafe)]
            unsafe extern "C" fn callback($($name: $type),*) $(-> $result)? {
                // SAFETY: NVTX requires of its callers that each pointer is null or valid for the call.
                unsafe { $body }
            }
            ($slot, callback as *const () as usize)
        }),*]
    };
}

pub fn core() -> [(u32, usize); 15] {
    callbacks! {
        NVTX_CBID_CORE_MarkEx = fn(event: Attributes) { ranges::mark(NvtxEvent::of_attributes(DEFAULT, event)) }
        NVTX_CBID_CORE_MarkA = fn(text: Narrow) { ranges::mark(NvtxEvent::narrow(text)) }
        NVTX_CBID_CORE_MarkW = fn(text: Wide) { ranges::mark(NvtxEvent::wide(text)) }
        NVTX_CBID_CORE_RangeStartEx = fn(event: Attributes) -> u64 { ranges::start(NvtxEvent::of_attributes(DEFAULT, event)) }
        NVTX_CBID_CORE_RangeStartA = fn(text: Narrow) -> u64 { ranges::start(NvtxEvent::narrow(text)) }
        NVTX_CBID_CORE_RangeStartW = fn(text: Wide) -> u64 { ranges::start(NvtxEvent::wide(text)) }
        NVTX_CBID_CORE_RangeEnd = fn(id: u64) { ranges::stop(Api::Nvtx, id, |_, _, _| Args::default()) }
        NVTX_CBID_CORE_RangePushEx = fn(event: Attributes) -> c_int { push::push_attributes(DEFAULT, event) }
        NVTX_CBID_CORE_RangePushA = fn(text: Narrow) -> c_int { push::push_text(text) }
        NVTX_CBID_CORE_RangePushW = fn(text: Wide) -> c_int { push::push(NvtxEvent::wide(text)) }
        NVTX_CBID_CORE_RangePop = fn() -> c_int { push::pop(DEFAULT) }
        NVTX_CBID_CORE_NameCategoryA = fn(id: u32, text: Narrow) { registry::name_category(DEFAULT, id, Message::Narrow(text)) }
        NVTX_CBID_CORE_NameCategoryW = fn(id: u32, text: Wide) { registry::name_category(DEFAULT, id, Message::Wide(text)) }
        NVTX_CBID_CORE_NameOsThreadA = fn(tid: u32, text: Narrow) { registry::name_thread(tid, Message::Narrow(text)) }
        NVTX_CBID_CORE_NameOsThreadW = fn(tid: u32, text: Wide) { registry::name_thread(tid, Message::Wide(text)) }
    }
}

pub fn core2() -> [(u32, usize); 12] {
    callbacks! {
        NVTX_CBID_CORE2_DomainMarkEx = fn(domain: Domain, event: Attributes) {
            ranges::mark(NvtxEvent::of_attributes(domain, event))
        }
        NVTX_CBID_CORE2_DomainRangeStartEx = fn(domain: Domain, event: Attributes) -> u64 {
            ranges::start(NvtxEvent::of_attributes(domain, event))
        }
        NVTX_CBID_CORE2_DomainRangeEnd = fn(_domain: Domain, id: u64) { ranges::stop(Api::Nvtx, id, |_, _, _| Args::default()) }
        NVTX_CBID_CORE2_DomainRangePushEx = fn(domain: Domain, event: Attributes) -> c_int {
            push::push_attributes(domain, event)
        }
        NVTX_CBID_CORE2_DomainRangePop = fn(domain: Domain) -> c_int { push::pop(domain) }
        NVTX_CBID_CORE2_DomainResourceCreate = fn(_domain: Domain, resource: *const nvtxResourceAttributes_t) -> usize {
            registry::name_resource(resource);
            0
        }
        NVTX_CBID_CORE2_DomainNameCategoryA = fn(domain: Domain, id: u32, text: Narrow) {
            registry::name_category(domain, id, Message::Narrow(text))
        }
        NVTX_CBID_CORE2_DomainNameCategoryW = fn(domain: Domain, id: u32, text: Wide) {
            registry::name_category(domain, id, Message::Wide(text))
        }
        NVTX_CBID_CORE2_DomainRegisterStringA = fn(_domain: Domain, text: Narrow) -> usize {
            registry::register_string(Message::Narrow(text)).0 as usize
        }
        NVTX_CBID_CORE2_DomainRegisterStringW = fn(_domain: Domain, text: Wide) -> usize {
            registry::register_string(Message::Wide(text)).0 as usize
        }
        NVTX_CBID_CORE2_DomainCreateA = fn(text: Narrow) -> Domain { registry::domain(Message::Narrow(text)) }
        NVTX_CBID_CORE2_DomainCreateW = fn(text: Wide) -> Domain { registry::domain(Message::Wide(text)) }
    }
}

pub fn payloads() -> [(u32, usize); 10] {
    callbacks! {
        // The headers of NVTX 3.2 take a tool that lacks this to have switched every domain off.
        NVTX3EXT_CBID_nvtxDomainIsEnabled = fn() -> u8 { 1 }
        NVTX3EXT_CBID_nvtxPayloadSchemaRegister = fn(domain: Domain, given: *const nvtxPayloadSchemaAttr_t) -> u64 {
            schema::register(domain, given)
        }
        NVTX3EXT_CBID_nvtxPayloadEnumRegister = fn(domain: Domain, given: *const nvtxPayloadEnumAttr_t) -> u64 {
            schema::register_enum(domain, given)
        }
        NVTX3EXT_CBID_nvtxMarkPayload = fn(domain: Domain, list: Payloads, count: usize) {
            ranges::mark(NvtxEvent::of_payloads(domain, list, count))
        }
        NVTX3EXT_CBID_nvtxRangePushPayload = fn(domain: Domain, list: Payloads, count: usize) -> c_int {
            push::push(NvtxEvent::of_payloads(domain, list, count))
        }
        NVTX3EXT_CBID_nvtxRangePopPayload = fn(domain: Domain, list: Payloads, count: usize) -> c_int {
            let event = NvtxEvent::of_payloads(domain, list, count);
            let depth = ranges::pop_with(Api::Nvtx, domain, |ring, names, buffer| event.arguments(ring, names, buffer).0);
            depth.unwrap_or(NVTX_NO_PUSH_POP_TRACKING)
        }
        NVTX3EXT_CBID_nvtxRangeStartPayload = fn(domain: Domain, list: Payloads, count: usize) -> u64 {
            ranges::start(NvtxEvent::of_payloads(domain, list, count))
        }
        NVTX3EXT_CBID_nvtxRangeEndPayload = fn(domain: Domain, id: u64, list: Payloads, count: usize) {
            let event = NvtxEvent::of_payloads(domain, list, count);
            ranges::stop(Api::Nvtx, id, |ring, names, buffer| event.arguments(ring, names, buffer).0)
        }
        NVTX3EXT_CBID_nvtxEventSubmit = fn() { report_unsupported() }
        NVTX3EXT_CBID_nvtxEventBatchSubmit = fn() { report_unsupported() }
    }
}

pub fn counters() -> [(u32, usize); 6] {
    callbacks! {
        NVTX3EXT_CBID_nvtxCounterRegister = fn(domain: Domain, given: *const nvtxCounterAttr_t) -> u64 {
            counters::register(domain, given)
        }
        NVTX3EXT_CBID_nvtxCounterSampleInt64 = fn(domain: Domain, id: u64, value: i64) {
            counters::sample(domain, id, Value::Signed(value))
        }
        NVTX3EXT_CBID_nvtxCounterSampleFloat64 = fn(domain: Domain, id: u64, value: f64) {
            counters::sample(domain, id, Value::Float(value))
        }
        NVTX3EXT_CBID_nvtxCounterSample = fn(domain: Domain, id: u64, bytes: *const c_void, size: usize) {
            counters::sample_bytes(domain, id, bytes, size)
        }
        // The other reasons are that the value is unchanged, or could not be had.
        NVTX3EXT_CBID_nvtxCounterSampleNoValue = fn(domain: Domain, id: u64, reason: u8) {
            if u32::from(reason) == NVTX_COUNTER_SAMPLE_ZERO { counters::sample(domain, id, Value::Signed(0)) }
        }
        NVTX3EXT_CBID_nvtxCounterBatchSubmit = fn() { report_unsupported() }
    }
}

fn report_unsupported() {
    static TOLD: AtomicBool = AtomicBool::new(false);
    if !TOLD.swap(true, Relaxed) {
        let detail = format_args!(
            "it submits NVTX events or batches of counters with times of its own, which trace does not record"
        );
        thread::report_status(Api::Nvtx, Status::NotHooked, detail);
    }
}
