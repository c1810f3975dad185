//! The hand-specified headers of a file and of its frames.

use crate::limits;
use crate::model::{Kind, Nanos};

const MAGIC: [u8; 8] = *b"\x89TRACE\r\n";
pub const VERSION: u32 = 1;
pub const FILE_HEADER: usize = 16;
pub const SYNC: [u8; 8] = *b"\xf7frame\x1a\xa5";
pub const HEADER: usize = 64;
/// Frames start at multiples of this, so a plain payload can be used where it lies.
pub const ALIGN: usize = 16;
/// The version of every kind of payload.
pub const PAYLOAD_VERSION: u16 = 1;

pub const CATALOG: u16 = 1;
pub const SUMMARY: u16 = 2;
pub const EVENTS: u16 = 3;
pub const INDEX: u16 = 4;
pub const END: u16 = 5;
pub const ATTRIBUTES: u16 = 6;

pub const PLAIN: u8 = 0;
pub const ZSTD: u8 = 1;

/// Why some bytes of a file could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage(pub &'static str);

pub fn file_header(version: u32) -> [u8; FILE_HEADER] {
    let mut bytes = [0; FILE_HEADER];
    bytes[..8].copy_from_slice(&MAGIC);
    bytes[8..12].copy_from_slice(&version.to_le_bytes());
    let checksum = crc32fast::hash(&bytes[..12]);
    bytes[12..].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// When the events of a frame or segment happened, and what kinds they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The earliest start of an event that ends here, or of its launch.
    pub start: Nanos,
    pub first_end: Nanos,
    pub end: Nanos,
    pub kinds: u16,
}

impl Extent {
    pub const EMPTY: Self = Self { start: Nanos::MAX, first_end: Nanos::MAX, end: Nanos(0), kinds: 0 };

    /// For a frame with no events, written at `now`.
    pub fn moment(now: Nanos) -> Self {
        Self { start: now, first_end: now, end: now, kinds: 0 }
    }

    pub fn bit(kind: Kind) -> u16 {
        1 << kind.0.min(15)
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            first_end: self.first_end.min(other.first_end),
            end: self.end.max(other.end),
            kinds: self.kinds | other.kinds,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// Where the frame starts. The header stores its low 32 bits, so that a copy of a header elsewhere in the file, such as
    /// inside a string, is not taken for a frame.
    pub offset: usize,
    pub kind: u16,
    pub version: u16,
    pub codec: u8,
    pub epoch: u32,
    pub stored_bytes: u32,
    pub plain_bytes: u32,
    /// Of the stored payload and its padding.
    pub checksum: u32,
    pub extent: Extent,
}

impl Header {
    pub fn to_bytes(self) -> [u8; HEADER] {
        let fields: [&[u8]; 13] = [
            &SYNC,
            &self.kind.to_le_bytes(),
            &self.version.to_le_bytes(),
            &[self.codec, 0],
            &self.extent.kinds.to_le_bytes(),
            &self.epoch.to_le_bytes(),
            &self.stored_bytes.to_le_bytes(),
            &self.plain_bytes.to_le_bytes(),
            &self.checksum.to_le_bytes(),
            &self.extent.start.0.to_le_bytes(),
            &self.extent.first_end.0.to_le_bytes(),
            &self.extent.end.0.to_le_bytes(),
            &(self.offset as u32).to_le_bytes(),
        ];
        let mut bytes = [0; HEADER];
        for (byte, slot) in fields.into_iter().flatten().zip(&mut bytes) {
            *slot = *byte;
        }
        let checksum = crc32fast::hash(&bytes[..60]);
        bytes[60..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// Reads the header at the front of `bytes`, which lie at `offset` in their file.
    pub fn parse(bytes: &[u8], offset: usize) -> Option<Self> {
        let bytes: &[u8; HEADER] = bytes.first_chunk()?;
        let field =
            |at: usize, size: usize| bytes[at..at + size].iter().rfold(0, |sum, &b| sum << 8 | u64::from(b));
        let time = |at| Nanos(field(at, 8)).min(Nanos::MAX);
        let header = Self {
            offset,
            kind: field(8, 2) as u16,
            version: field(10, 2) as u16,
            codec: bytes[12],
            epoch: field(16, 4) as u32,
            stored_bytes: field(20, 4) as u32,
            plain_bytes: field(24, 4) as u32,
            checksum: field(28, 4) as u32,
            extent: Extent {
                start: time(32),
                first_end: time(40),
                end: time(48),
                kinds: field(14, 2) as u16,
            },
        };
        let sound = bytes[..8] == SYNC
            && field(60, 4) as u32 == crc32fast::hash(&bytes[..60])
            && field(56, 4) as u32 == offset as u32
            && offset.is_multiple_of(ALIGN)
            && offset < isize::MAX as usize
            && header.stored_bytes.max(header.plain_bytes) as usize <= limits::PAYLOAD_BYTES;
        sound.then_some(header)
    }

    /// Where the next frame starts.
    pub fn next(&self) -> usize {
        self.offset + HEADER + (self.stored_bytes as usize).next_multiple_of(ALIGN)
    }
}
