//! Kineto's GPU work and waits, with the names and arguments that the recorder gives them.

use super::arguments::{Arguments, text_arg};
use super::category::Category;
use super::definitions::{Definitions, Owner};
use super::event::whole_number;
use super::spool::{Call, Spool, Spooled};
use crate::imported::work_names::{SYNC_KINDS, copy_name, fill_name};
use serde_json::Value as Json;
use trace_format::*;
use trace_vocabulary::{Api, ArgKey, CopyDirection, MemoryKind, RangeKind};

/// From a name such as `Memcpy HtoD (Pageable -> Device)`.
fn direction_of(name: &str) -> CopyDirection {
    match name.split(' ').nth(1).unwrap_or_default() {
        "HtoD" => CopyDirection::HostToDevice,
        "DtoH" => CopyDirection::DeviceToHost,
        "HtoA" => CopyDirection::HostToArray,
        "AtoH" => CopyDirection::ArrayToHost,
        "AtoA" => CopyDirection::ArrayToArray,
        "AtoD" => CopyDirection::ArrayToDevice,
        "DtoA" => CopyDirection::DeviceToArray,
        "DtoD" => CopyDirection::DeviceToDevice,
        "HtoH" => CopyDirection::HostToHost,
        "PtoP" => CopyDirection::PeerToPeer,
        _ => CopyDirection::Unknown,
    }
}

/// From the brackets of that name, or of `Memset (Device)`. HIP's `Host` may be pageable or pinned, so it is unknown.
fn add_memory_kinds(name: &str, args: &mut Arguments, out: &mut CatalogWriter) {
    let Some((_, kinds)) = name.trim_end_matches(')').split_once('(') else { return };
    for (key, kind) in [ArgKey::DestinationMemory, ArgKey::SourceMemory].into_iter().zip(kinds.rsplit(" -> "))
    {
        args.add_text(key, MemoryKind::from_name(kind).unwrap_or(MemoryKind::Unknown).name(), out);
    }
}

/// `shared memory` keeps Kineto's name, since it is the sum of our static and dynamic ones.
fn add_kernel_shape(args: &mut Arguments, out: &mut CatalogWriter) {
    let registers = args.take_number("registers per thread");
    args.add_number(ArgKey::Registers, registers, out);
    for (field, key) in [("grid", ArgKey::Grid), ("block", ArgKey::Block)] {
        let Some(Json::Array(sizes)) = args.fields.swap_remove(field) else { continue };
        for (item, size) in (1..=3).zip(sizes.iter().map_while(whole_number)) {
            args.args.push(Arg { item, ..Arg::new(out.text(key.name()), Value::Unsigned(size)) });
        }
    }
}

/// Adds the arguments that work and waits share, and finds the call that they came from.
fn launching_call(
    spool: &Spool,
    event: &Spooled,
    args: &mut Arguments,
    out: &mut CatalogWriter,
) -> rusqlite::Result<Option<Call>> {
    let context = args.take_number("context");
    args.add_number(ArgKey::Context, context, out);
    let Some(correlation) = args.take_number("correlation") else { return Ok(None) };
    args.args.push(Arg::correlation(correlation));
    spool.call(correlation as i64, event.start)
}

/// The process whose GPU event this is.
fn process_of(event: &Spooled, call: Option<&Call>, definitions: &Definitions) -> u32 {
    let of_call = call.map(|call| definitions.threads.process_of(call.thread));
    of_call.or(definitions.profiled_process).unwrap_or(definitions.threads.process_of(event.thread))
}

/// A wait is a range of the thread that waited. `None` if the call only asked whether work had finished.
pub fn wait(
    spool: &Spool,
    event: &Spooled,
    args: &mut Arguments,
    definitions: &mut Definitions,
    out: &mut CatalogWriter,
) -> rusqlite::Result<Option<(TrackId, LabelId)>> {
    let call = launching_call(spool, event, args, out)?;
    if call.as_ref().is_some_and(|call| Api::Cuda.row().is_poll(&call.name)) {
        return Ok(None);
    }
    let stream = args.take_number("stream").filter(|&stream| stream != u64::from(u32::MAX));
    args.add_number(ArgKey::Queue, stream, out);
    let owner = match &call {
        Some(call) => Owner::Thread(call.thread),
        None => Owner::Process(process_of(event, None, definitions)),
    };
    let names = ["Unknown", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"];
    let name = SYNC_KINDS[names.iter().position(|&name| name == event.name).unwrap_or(0)];
    let track = definitions.track(owner, Kind::RANGE, definitions.gpu_api, "", out);
    Ok(Some((track, out.label(name, "", Class::WAIT, &[]))))
}

/// A kernel, a copy, a fill, or the span of an annotation's work.
pub fn work<S: Sink>(
    spool: &Spool,
    event: &Spooled,
    args: &mut Arguments,
    definitions: &mut Definitions,
    out: &mut Sequencer<S>,
) -> rusqlite::Result<(TrackId, LabelId)> {
    // An annotation has its device and stream only as its pid and tid.
    let (process, thread) = &definitions.threads.threads[event.thread as usize];
    let (pid, tid) = (definitions.threads.processes[*process as usize].number, thread.number);
    let device = args.take_number("device").and_then(|number| number.try_into().ok()).unwrap_or(pid);
    let (device, number) =
        (definitions.device(device, out), args.take_number("stream").unwrap_or(tid.into()));

    let (out, api) = (&mut out.writer.catalog, definitions.gpu_api);
    let call = launching_call(spool, event, args, out)?;
    if let Some(call) = &call {
        let (thread, label) =
            (definitions.thread(call.thread, out), out.label(&call.name, "", Class::PLAIN, &[]));
        let launch = Launch::new(thread, label, definitions.time(call.start), definitions.time(call.end));
        args.args.extend(launch.args(definitions.time(event.start)));
    }
    if matches!(event.category, Category::Copy | Category::Fill) {
        // With HIP, only the call has the size.
        let bytes = args.take_number("bytes").or_else(|| call.as_ref()?.bytes?.try_into().ok());
        args.add_number(ArgKey::Bytes, bytes, out);
        add_memory_kinds(event.name, args, out);
    }
    let label = match event.category {
        Category::Copy => {
            let direction = direction_of(event.name);
            args.add_text(ArgKey::Direction, direction.name(), out);
            out.label(&copy_name(api.title, direction), "", Class::COPY, &[])
        }
        Category::Fill => out.label(&fill_name(api.title), "", Class::FILL, &[]),
        Category::GpuAnnotation => {
            let kind = text_arg(ArgKey::RangeKind, RangeKind::Region.name(), out);
            out.label(event.name, "", Class::GROUP, &[kind])
        }
        _ => {
            add_kernel_shape(args, out);
            out.label(event.name, "", Class::KERNEL, &[])
        }
    };
    let owner = Owner::Stream { process: process_of(event, call.as_ref(), definitions), device, number };
    Ok((definitions.track(owner, Kind::GPU, api, "", out), label))
}
