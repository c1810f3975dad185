//! An NVIDIA GPU's counters, from NVML, which comes with the driver. The names and numbers are those of `nvml.h`.

#![allow(unsafe_code)]

use super::reading::{Reading, Sensor, Subject, throttling};
use crate::output::Catalog;
use std::ffi::{CStr, c_void};
use trace_format::{DeviceId, Entity, Value};
use trace_vocabulary::{AttributeKey, CounterName};

const SUCCESS: u32 = 0;
const CLOCK_SM: u32 = 1;
const CLOCK_MEM: u32 = 2;
const TEMPERATURE_GPU: u32 = 0;
const FI_DEV_POWER_INSTANT: u32 = 186;
const VALUE_TYPE_UNSIGNED_INT: u32 = 1;
const TEXT_BYTES: usize = 96;
const MAX_DEVICES: u32 = 64;

/// Of the reasons for low clocks: the power cap and the power brake; the two thermal slow-downs; a slow-down by the
/// hardware, which those set too; and sync boost and the board's limit. Idling and the user's own settings are no throttling.
const BY_POWER: u64 = 0x4 | 0x80;
const BY_HEAT: u64 = 0x20 | 0x40;
const BY_HARDWARE: u64 = 0x8;
const BY_OTHER: u64 = 0x10 | 0x200;

/// `nvmlFieldValue_t`, with its value as an unsigned int.
#[repr(C, align(8))]
#[derive(Default)]
struct FieldValue {
    field: u32,
    scope: u32,
    timestamp_and_latency: [i64; 2],
    value_type: u32,
    result: u32,
    value: [u32; 2],
}

/// It is never closed.
#[derive(Clone, Copy)]
struct Library(*mut c_void);

/// Calls a function by its name. True if it exists and succeeds.
macro_rules! call {
    ($library:expr, $name:expr $(, $argument:expr => $type:ty)*) => {{
        let function: Option<unsafe extern "C" fn($($type),*) -> u32> =
            std::mem::transmute(libc::dlsym($library.0, $name.as_ptr()));
        function.is_some_and(|function| function($($argument),*) == SUCCESS)
    }};
}

pub struct Gpu {
    library: Library,
    handle: usize,
    catalog: Catalog,
    device: DeviceId,
}

impl Gpu {
    pub fn find_all(catalog: &Catalog) -> Vec<Self> {
        let mut count = 0;
        // SAFETY: the names are C strings, the handle is checked, and the signatures are the header's.
        let library = unsafe {
            let library = Library(libc::dlopen(c"libnvidia-ml.so.1".as_ptr(), libc::RTLD_LAZY));
            let is_ready = !library.0.is_null()
                && call!(library, c"nvmlInit_v2")
                && call!(library, c"nvmlDeviceGetCount_v2", &mut count => &mut u32);
            if !is_ready {
                return Vec::new();
            }
            library
        };
        (0..count.min(MAX_DEVICES)).filter_map(|index| Self::open(library, index, catalog)).collect()
    }

    fn open(library: Library, index: u32, catalog: &Catalog) -> Option<Self> {
        let mut gpu = Self { library, handle: 0, catalog: catalog.clone(), device: DeviceId::NONE };
        // SAFETY: the signature is the header's.
        unsafe {
            call!(library, c"nvmlDeviceGetHandleByIndex_v2", index => u32, &mut gpu.handle => &mut usize)
        }
        .then_some(())?;
        // CUDA, Vulkan and OpenCL give the same UUID as bytes.
        let digits = gpu.text(c"nvmlDeviceGetUUID")?.strip_prefix("GPU-")?.replace('-', "");
        let (uuid, name) =
            (u128::from_str_radix(&digits, 16).ok()?.to_be_bytes(), gpu.text(c"nvmlDeviceGetName")?);
        gpu.device = catalog.with_devices(|devices, out| devices.of_counters(&name, &uuid, out));
        if let Some(megahertz) = gpu.number_of(c"nvmlDeviceGetMaxClockInfo", CLOCK_SM) {
            let (key, hertz) =
                (AttributeKey::MaxClockHz.name(), Value::Unsigned(1_000_000 * megahertz as u64));
            catalog.with(|out| out.set_attribute(Entity::Device(gpu.device), key, hertz));
        }
        Some(gpu)
    }

    /// For a function that fills a buffer of a given length.
    fn text(&self, name: &CStr) -> Option<String> {
        let mut text = [0; TEXT_BYTES];
        // SAFETY: both callers name a function of this signature.
        unsafe { call!(self.library, name, self.handle => usize, text.as_mut_ptr() => *mut u8, TEXT_BYTES as u32 => u32) }
            .then_some(())?;
        Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into())
    }

    /// For a function that gives one number for a clock or a sensor.
    fn number_of(&self, name: &CStr, which: u32) -> Option<f64> {
        let mut number = 0;
        // SAFETY: every caller names a function of this signature.
        unsafe { call!(self.library, name, self.handle => usize, which => u32, &mut number => &mut u32) }
            .then_some(number.into())
    }

    /// # Safety
    /// The function must take only a device and a pointer to a `T`.
    unsafe fn get<T: Default>(&self, name: &CStr) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the caller vouches for the signature.
        unsafe { call!(self.library, name, self.handle => usize, &mut value => &mut T) }.then_some(value)
    }

    /// The plain reading is an average over a second, so it is only for a driver that lacks the other.
    fn milliwatts(&self) -> Option<u32> {
        let mut instant = FieldValue { field: FI_DEV_POWER_INSTANT, ..FieldValue::default() };
        // SAFETY: the signatures are the header's, and the list has one item.
        unsafe {
            let is_read = call!(self.library, c"nvmlDeviceGetFieldValues", self.handle => usize, 1 => i32, &mut instant => &mut FieldValue);
            let is_known =
                is_read && (instant.result, instant.value_type) == (SUCCESS, VALUE_TYPE_UNSIGNED_INT);
            if is_known { Some(instant.value[0]) } else { self.get(c"nvmlDeviceGetPowerUsage") }
        }
    }
}

impl Sensor for Gpu {
    fn read(&mut self, _pids: &[u32], _elapsed_ns: u64) -> Vec<Reading> {
        if !self.catalog.with_devices(|devices, _| devices.is_worth_polling(self.device)) {
            return Vec::new();
        }
        // SAFETY: these are `nvmlUtilization_t`, `nvmlMemory_t` and a mask, which the header gives those functions.
        let (busy, memory, reasons) = unsafe {
            (
                self.get::<[u32; 2]>(c"nvmlDeviceGetUtilizationRates"),
                self.get::<[u64; 3]>(c"nvmlDeviceGetMemoryInfo"),
                self.get::<u64>(c"nvmlDeviceGetCurrentClocksEventReasons")
                    .or_else(|| self.get(c"nvmlDeviceGetCurrentClocksThrottleReasons")),
            )
        };
        let hertz = |clock| self.number_of(c"nvmlDeviceGetClockInfo", clock).map(|megahertz| 1e6 * megahertz);
        let values = [
            (CounterName::GpuUtilization, busy.map(|[cores, _]| cores.into())),
            (CounterName::GpuMemoryUtilization, busy.map(|[_, memory]| memory.into())),
            (CounterName::GpuClock, hertz(CLOCK_SM)),
            (CounterName::GpuMemoryClock, hertz(CLOCK_MEM)),
            (CounterName::GpuPower, self.milliwatts().map(|milliwatts| f64::from(milliwatts) / 1e3)),
            (CounterName::GpuTemperature, self.number_of(c"nvmlDeviceGetTemperature", TEMPERATURE_GPU)),
            (CounterName::GpuMemoryUsed, memory.map(|[_total, _free, used]| used as f64)),
        ];
        let reasons = reasons.map(|bits| {
            let [power, heat] = [BY_POWER, BY_HEAT].map(|mask| bits & mask != 0);
            [power, heat, bits & BY_OTHER != 0 || (bits & BY_HARDWARE != 0 && !power && !heat)]
        });
        Subject::Gpu(self.device).readings(values.into_iter().chain(throttling(reasons)))
    }
}
