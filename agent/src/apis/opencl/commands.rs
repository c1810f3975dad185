//! The commands that put work on a device, and what is recorded of each.

use super::driver::Driver;
use super::generated::{CL_EVENT_COMMAND_QUEUE, CL_IMAGE_ELEMENT_SIZE, CL_KERNEL_FUNCTION_NAME};
use super::pending::{self, Details, Pending};
use super::queues;
use crate::hook::{Handler, Invocation};
use crate::intern::Interned;
use crate::{gpu, link};
use trace_ringbuf::{Args, Work};
use trace_vocabulary::{Api, CopyDirection, LossCause};

/// Which arguments say how much a command does. A number is an argument's position.
#[derive(Clone, Copy)]
enum Size {
    Unknown,
    Bytes(usize),
    /// A width in bytes, a height and a depth.
    Region(usize),
    /// An image, and a region of its pixels.
    Pixels(usize, usize),
    /// The kernel, and if it has a range, its dimensions, offset, global size and local size.
    Kernel {
        has_range: bool,
    },
}

#[derive(Clone, Copy)]
struct Command {
    work: Work,
    name: &'static str,
    direction: Option<CopyDirection>,
    size: Size,
    /// The position of the flag that makes the call wait.
    blocking: Option<usize>,
}

pub fn handler(name: &str) -> Option<Handler> {
    use Size::{Bytes, Kernel, Pixels, Region, Unknown};
    /// A name, and the direction if it is a copy.
    type Kind = (&'static str, Option<CopyDirection>);
    const TO_HOST: Kind = ("[OpenCL memcpy Device-to-Host]", Some(CopyDirection::DeviceToHost));
    const TO_DEVICE: Kind = ("[OpenCL memcpy Host-to-Device]", Some(CopyDirection::HostToDevice));
    const ON_DEVICE: Kind = ("[OpenCL memcpy Device-to-Device]", Some(CopyDirection::DeviceToDevice));
    const SHARED: Kind = ("[OpenCL memcpy Shared]", Some(CopyDirection::Shared));
    const FILL: Kind = ("[OpenCL fill]", None);
    const MAP: Kind = ("[OpenCL map]", None);
    macro_rules! command {
        ($work:ident, $kind:expr, $size:expr, $blocking:expr) => {
            // SAFETY: the positions are those of the function's arguments, by the specification.
            |call| unsafe {
                let (name, direction): Kind = $kind;
                enqueue(
                    call,
                    Command { work: Work::$work, name, direction, size: $size, blocking: $blocking },
                )
            }
        };
    }
    Some(match name.strip_prefix("clEnqueue")? {
        "NDRangeKernel" => command!(Kernel, ("", None), Kernel { has_range: true }, None),
        "Task" => command!(Kernel, ("", None), Kernel { has_range: false }, None),
        "NativeKernel" => command!(Kernel, ("[OpenCL native kernel]", None), Unknown, None),
        "CommandBufferKHR" => command!(Kernel, ("[OpenCL command buffer]", None), Unknown, None),
        "ReadBuffer" => command!(Copy, TO_HOST, Bytes(4), Some(2)),
        "WriteBuffer" => command!(Copy, TO_DEVICE, Bytes(4), Some(2)),
        "CopyBuffer" => command!(Copy, ON_DEVICE, Bytes(5), None),
        "ReadBufferRect" => command!(Copy, TO_HOST, Region(5), Some(2)),
        "WriteBufferRect" => command!(Copy, TO_DEVICE, Region(5), Some(2)),
        "CopyBufferRect" => command!(Copy, ON_DEVICE, Region(5), None),
        "ReadImage" => command!(Copy, TO_HOST, Pixels(1, 4), Some(2)),
        "WriteImage" => command!(Copy, TO_DEVICE, Pixels(1, 4), Some(2)),
        "CopyImage" => command!(Copy, ON_DEVICE, Pixels(1, 5), None),
        "CopyImageToBuffer" => command!(Copy, ON_DEVICE, Pixels(1, 4), None),
        "CopyBufferToImage" => command!(Copy, ON_DEVICE, Pixels(2, 5), None),
        "SVMMemcpy" | "SVMMemcpyARM" | "MemcpyINTEL" => command!(Copy, SHARED, Bytes(4), Some(1)),
        "MigrateMemObjects" | "MigrateMemObjectEXT" | "SVMMigrateMem" => {
            command!(Copy, ("[OpenCL migrate]", None), Unknown, None)
        }
        "MigrateMemINTEL" => command!(Copy, ("[OpenCL migrate]", None), Bytes(2), None),
        "FillBuffer" => command!(Fill, FILL, Bytes(5), None),
        "FillImage" => command!(Fill, FILL, Pixels(1, 4), None),
        "SVMMemFill" | "SVMMemFillARM" | "MemFillINTEL" => command!(Fill, FILL, Bytes(4), None),
        "MemsetINTEL" => command!(Fill, FILL, Bytes(3), None),
        "MapBuffer" => command!(Map, MAP, Bytes(5), Some(2)),
        "MapImage" => command!(Map, MAP, Pixels(1, 5), Some(2)),
        "SVMMap" | "SVMMapARM" => command!(Map, MAP, Bytes(4), Some(1)),
        "UnmapMemObject" | "SVMUnmap" | "SVMUnmapARM" => {
            command!(Map, ("[OpenCL unmap]", None), Unknown, None)
        }
        _ => return None,
    })
}

/// # Safety
/// `command` must describe the function being called.
unsafe fn enqueue(call: &mut Invocation, command: Command) -> usize {
    let (library, shape) = (call.hook.provider, call.hook.shape);
    let Some((driver, place)) = Driver::of(library).zip(shape.find('e')) else {
        // SAFETY: the arguments are unchanged.
        return unsafe { call.recorded() };
    };
    let (mut own_event, programs_event) = (0_usize, call.args[place] as *const usize);
    if programs_event.is_null() {
        call.args[place] = &raw mut own_event as usize;
    }
    // SAFETY: a place for an event is always valid there.
    let returned = unsafe { call.timed() };
    // The two commands that return a pointer are those with an argument after the event.
    let succeeded = if shape.ends_with('e') { returned.result as i32 == 0 } else { returned.result != 0 };
    // SAFETY: after success the event is live, and every argument was found valid by the driver.
    let launched = succeeded.then(|| unsafe {
        let event = match programs_event.as_ref() {
            Some(&event) => ((driver.retain_event)(event) == 0).then_some(event)?,
            None => Some(own_event).filter(|&event| event != 0)?,
        };
        let event = pending::Event { handle: event, driver };
        let queue = queues::find_or_add(library, driver.event.number(event.handle, CL_EVENT_COMMAND_QUEUE)?)?;
        let launch = gpu::Launch::new(Api::OpenCl, returned.start()?, returned.end)?;
        Some(Pending {
            event,
            queue,
            launch,
            work: command.work,
            details: describe(driver, command, &call.args),
        })
    });
    let Some(pending) = launched.flatten() else {
        if succeeded {
            link::count_lost(LossCause::Driver, Api::OpenCl, 1);
        }
        return returned.record(Args::default());
    };
    let result = returned.record(pending.launch.args(&mut [0; 2]).finish());
    pending::add(pending, command.blocking.is_some_and(|flag| call.args[flag] as u32 != 0));
    result
}

/// # Safety
/// The arguments must be those of a successful call of `command`.
unsafe fn describe(driver: &Driver, command: Command, args: &[usize]) -> Details {
    // SAFETY: the driver has just read the same arrays and objects.
    unsafe {
        let sizes = |place: usize, count: usize| {
            let given = args[place] as *const usize;
            (!given.is_null())
                .then(|| std::array::from_fn(|axis| if axis < count { *given.add(axis) as u64 } else { 1 }))
        };
        let volume =
            |place| sizes(place, 3).map(|region: [u64; 3]| region.into_iter().fold(1, u64::saturating_mul));
        let mut details = Details {
            name: command.name.as_bytes(),
            direction: command.direction,
            bytes: None,
            global: None,
            local: None,
        };
        match command.size {
            Size::Unknown => {}
            Size::Bytes(place) => details.bytes = Some(args[place] as u64),
            Size::Region(place) => details.bytes = volume(place),
            Size::Pixels(image, place) => {
                let pixel: Option<u64> = driver.image.number(args[image], CL_IMAGE_ELEMENT_SIZE);
                details.bytes = pixel.zip(volume(place)).map(|(pixel, count)| pixel.saturating_mul(count));
            }
            Size::Kernel { has_range } => {
                details.name = Interned::new(&driver.kernel.text(args[1], CL_KERNEL_FUNCTION_NAME)).text();
                let dimensions = args[2] as u32 as usize;
                (details.global, details.local) = if has_range {
                    (sizes(4, dimensions), sizes(5, dimensions))
                } else {
                    (Some([1; 3]), Some([1; 3]))
                };
            }
        }
        details
    }
}
