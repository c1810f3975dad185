//! A file's processes, threads, devices, sources and tracks, each defined in the trace when it is first used.

use super::document::Header;
use super::event::whole_number;
use super::intake::Found;
use super::sources::{self, Source};
use super::threads::Threads;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value as Json;
use trace_format::*;
use trace_vocabulary::{Api, AttributeKey};

pub struct Definitions<'a> {
    header: &'a Header,
    pub threads: &'a Threads,
    /// The file's time for the trace's time 0.
    origin: i64,
    pub end: Nanos,
    pub gpu_api: Source,
    pub profiled_process: Option<u32>,
    process_ids: FxHashMap<u32, ProcessId>,
    thread_ids: FxHashMap<u32, ThreadId>,
    devices: FxHashMap<u32, DeviceId>,
    sources: FxHashSet<&'static str>,
    tracks: FxHashMap<(Owner, Kind, &'static str, TextId), TrackId>,
}

/// Whose track it is. Processes and threads are places in [`Threads`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Thread(u32),
    Process(u32),
    Stream { process: u32, device: DeviceId, number: u64 },
}

/// From one of Kineto's `deviceProperties`.
fn device_attributes(properties: &Json) -> Vec<(AttributeKey, u64)> {
    let number = |field| whole_number(&properties[field]);
    let mut all = vec![
        (AttributeKey::ComputeUnits, number("numSms")),
        (AttributeKey::MemoryBytes, number("totalGlobalMem")),
    ];
    // HIP fills in the rest too, with other meanings.
    if !properties["name"].as_str().is_some_and(|name| name.contains("AMD")) {
        let warps = number("maxThreadsPerMultiprocessor")
            .zip(number("warpSize"))
            .and_then(|(all, warp)| all.checked_div(warp));
        all.extend([
            (AttributeKey::ComputeMajor, number("computeMajor")),
            (AttributeKey::ComputeMinor, number("computeMinor")),
            (AttributeKey::WarpsPerUnit, warps),
            (AttributeKey::RegistersPerUnit, number("regsPerMultiprocessor")),
            (AttributeKey::SharedBytesPerUnit, number("sharedMemPerMultiprocessor")),
        ]);
    }
    all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

impl<'a> Definitions<'a> {
    pub fn new(header: &'a Header, found: &'a Found) -> Self {
        let (origin, last) = found.bounds.unwrap_or_default();
        let is_amd = |device: &Json| device["name"].as_str().is_some_and(|name| name.contains("AMD"));
        let by_devices =
            if header.devices.iter().any(is_amd) { sources::HIP } else { Api::Cuda.description() };
        Self {
            header,
            threads: &found.threads,
            origin,
            end: Nanos(last.abs_diff(origin)).min(Nanos::MAX),
            gpu_api: found.gpu_api.unwrap_or(by_devices),
            profiled_process: found.profiled_process,
            process_ids: FxHashMap::default(),
            thread_ids: FxHashMap::default(),
            devices: FxHashMap::default(),
            sources: FxHashSet::default(),
            tracks: FxHashMap::default(),
        }
    }

    pub fn time(&self, at: i64) -> Nanos {
        Nanos(at.abs_diff(self.origin)).min(Nanos::MAX)
    }

    fn process(&mut self, place: u32, out: &mut CatalogWriter) -> ProcessId {
        *self.process_ids.entry(place).or_insert_with(|| {
            let task = &self.threads.processes[place as usize];
            let [name, host, rank] =
                [task.name_or("process"), &self.header.host, &self.header.rank].map(|text| out.text(text));
            out.add_process(Process {
                end: self.end,
                pid: task.number,
                name,
                host,
                rank,
                ..Process::default()
            })
        })
    }

    pub fn thread(&mut self, place: u32, out: &mut CatalogWriter) -> ThreadId {
        let (process, task) = &self.threads.threads[place as usize];
        let process = self.process(*process, out);
        *self.thread_ids.entry(place).or_insert_with(|| {
            let name = out.text(task.name_or("thread"));
            out.add_thread(Thread { process, tid: task.number, name })
        })
    }

    pub fn device<S: Sink>(&mut self, number: u32, out: &mut Sequencer<S>) -> DeviceId {
        *self.devices.entry(number).or_insert_with(|| {
            let properties = self
                .header
                .devices
                .iter()
                .find(|device| whole_number(&device["id"]) == Some(number.into()))
                .unwrap_or(&Json::Null);
            let device = out.device(number, properties["name"].as_str().unwrap_or("GPU"), "");
            for (key, value) in device_attributes(properties) {
                out.writer.catalog.set_attribute(Entity::Device(device), key.name(), Value::Unsigned(value));
            }
            device
        })
    }

    pub fn track(
        &mut self,
        owner: Owner,
        kind: Kind,
        source: Source,
        name: &str,
        out: &mut CatalogWriter,
    ) -> TrackId {
        let name = out.program_text(name);
        let key = (owner, kind, source.name, name);
        if let Some(&known) = self.tracks.get(&key) {
            return known;
        }
        if self.sources.insert(source.name) {
            out.describe_api(source);
        }
        let mut track = Track { kind, name, source: out.text(source.name), ..Track::default() };
        let process = match owner {
            Owner::Process(process) => process,
            Owner::Thread(thread) => {
                track.thread = self.thread(thread, out);
                self.threads.process_of(thread)
            }
            Owner::Stream { process, device, number } => {
                (track.device, track.number) = (device, number);
                process
            }
        };
        track.process = self.process(process, out);
        *self.tracks.entry(key).or_insert(out.add_track(track))
    }
}
