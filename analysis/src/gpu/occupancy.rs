//! How many of a kernel's blocks fit on one multiprocessor of an NVIDIA GPU, in theory.
//!
//! A test holds the result against NVIDIA's `cuda_occupancy.h`. It assumes that the kernel may have all the shared memory.

use crate::args::integer_item;
use trace_format::{Arg, Catalog, DeviceId, Entity};
use trace_vocabulary::{ArgKey, AttributeKey};

const WARP_THREADS: u64 = 32;
/// A warp is given its registers in multiples of this.
const REGISTER_STEP: u64 = 256;
/// The key of the sum of the two kinds of shared memory, in a trace from `torch.profiler`.
const IMPORTED_SHARED: &str = "shared memory";

/// What one block of a launch needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block {
    pub threads: u64,
    /// For each thread.
    pub registers: u64,
    pub shared_bytes: u64,
}

impl Block {
    /// With the number of blocks in the grid. `None` for a kernel that does not say.
    pub fn of(catalog: &Catalog, args: &[Arg]) -> Option<(Self, u64)> {
        let number = |key, item| integer_item(catalog, args, key, item);
        let product = |key| {
            (1..=3).try_fold(1_u64, |all, item| all.checked_mul(number(key, item)?)).filter(|&all| all > 0)
        };
        let registers = number(ArgKey::Registers, 0)?;
        let kinds = [
            number(ArgKey::StaticShared, 0),
            number(ArgKey::DynamicShared, 0),
            catalog.find_arg(args, IMPORTED_SHARED),
        ];
        let shared_bytes = kinds.into_iter().flatten().fold(0, u64::saturating_add);
        let block = Self { threads: product(ArgKey::Block)?, registers, shared_bytes };
        let is_possible = [block.threads, registers, shared_bytes].iter().all(|&size| size < 1 << 24);
        Some((block, product(ArgKey::Grid)?)).filter(|_| is_possible)
    }

    pub fn warps(self) -> u64 {
        self.threads.div_ceil(WARP_THREADS)
    }
}

/// A GPU's multiprocessors, and the most that each holds.
#[derive(Clone, Copy)]
pub struct Multiprocessors {
    pub count: u64,
    capability: (u64, u64),
    warps: u64,
    blocks: u64,
    registers: u64,
    shared_bytes: u64,
}

/// For a capture that does not say.
fn blocks_by_capability(capability: (u64, u64)) -> Option<u64> {
    Some(match capability {
        (8, 9) | (10, 1) | (11, 0) | (12, _) => 24,
        (3, _) | (7, 5) | (8, 1..) | (10, 7) => 16,
        (5..=11, _) => 32,
        _ => return None,
    })
}

pub struct Occupancy {
    /// How many blocks run at once on a multiprocessor.
    pub blocks: u64,
    /// Their warps, as a share of those that it can hold.
    pub percent: f64,
    /// What would all have to change for more to fit. It is empty at 100%.
    pub limits: Vec<&'static str>,
}

impl Multiprocessors {
    /// `None` if the trace does not describe the device.
    pub fn of(catalog: &Catalog, device: DeviceId) -> Option<Self> {
        let attributes = catalog.attributes(Entity::Device(device));
        let number = |key: AttributeKey| catalog.find_arg(attributes, key.name());
        let size = |key| number(key).filter(|size| (1..1 << 24).contains(size));
        let capability = (size(AttributeKey::ComputeMajor)?, number(AttributeKey::ComputeMinor)?);
        Some(Self {
            count: size(AttributeKey::ComputeUnits)?,
            capability,
            warps: size(AttributeKey::WarpsPerUnit)?,
            blocks: size(AttributeKey::BlocksPerUnit).or(blocks_by_capability(capability))?,
            registers: size(AttributeKey::RegistersPerUnit)?,
            shared_bytes: size(AttributeKey::SharedBytesPerUnit)?,
        })
    }

    /// Each multiprocessor is divided into this many parts, each with a warp scheduler and its share of the registers.
    fn schedulers(self) -> u64 {
        if self.capability == (6, 0) { 2 } else { 4 }
    }

    pub fn occupancy(self, block: Block) -> Occupancy {
        let warp_registers = (block.registers * WARP_THREADS).next_multiple_of(REGISTER_STEP);
        let warps_in_part = (self.registers / self.schedulers()).checked_div(warp_registers);
        // From Ampere, the driver takes a kilobyte for each block.
        let (reserved, step) = if self.capability.0 >= 8 { (1024, 128) } else { (0, 256) };
        let limits = [
            ("registers", warps_in_part.map(|warps| warps * self.schedulers() / block.warps())),
            (
                "shared memory",
                self.shared_bytes.checked_div((block.shared_bytes + reserved).next_multiple_of(step)),
            ),
            ("block size", Some(self.blocks.min(self.warps / block.warps()))),
        ];
        let blocks = limits.iter().filter_map(|&(_, limit)| limit).min().unwrap_or(0);
        let is_full = blocks * block.warps() == self.warps;
        let reached = limits.into_iter().filter(|&(_, limit)| limit == Some(blocks) && !is_full);
        Occupancy {
            blocks,
            percent: 100.0 * (blocks * block.warps()) as f64 / self.warps as f64,
            limits: reached.map(|(name, _)| name).collect(),
        }
    }

    /// A grid's blocks, as a share from 0 to 1 of those that the whole GPU can run at once.
    pub fn filled_by(self, block: Block, grid: u64) -> f64 {
        (grid as f64 / (self.count * self.occupancy(block).blocks.max(1)) as f64).min(1.0)
    }

    /// The most of the GPU's warp schedulers, from 0 to 1, that a grid can give anything to do.
    pub fn used_by(self, block: Block, grid: u64) -> f64 {
        (grid as f64 * block.warps().min(self.schedulers()) as f64 / (self.count * self.schedulers()) as f64)
            .min(1.0)
    }
}
