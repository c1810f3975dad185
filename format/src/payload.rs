//! The rkyv root of each kind of frame. They hold only integers, structs and vectors, so that a reader in
//! another language needs little of rkyv. Frozen, like the types in `model`.

use crate::column::Column;
use crate::frame;
use crate::model::{
    Anchor, Arg, ArgType, Device, Fact, Label, LabelId, Location, Module, Nanos, Process, TextId, Thread,
    Track, TrackId, Warning,
};
use rkyv::{Archive, Deserialize, Serialize};

/// A definition. A later one with the same id replaces it.
#[derive(Archive, Serialize)]
pub struct Entry<T> {
    pub id: u32,
    pub value: T,
}

#[derive(Archive, Serialize, Default)]
pub struct CatalogPayload {
    pub text_ids: Column,
    pub text_lengths: Column,
    pub text_bytes: Vec<u8>,
    pub stack_ids: Column,
    /// Each stack's id less its caller's.
    pub stack_callers: Column,
    pub stack_locations: Column,
    pub processes: Vec<Entry<Process>>,
    pub threads: Vec<Entry<Thread>>,
    pub devices: Vec<Entry<Device>>,
    pub tracks: Vec<Entry<Track>>,
    pub labels: Vec<Entry<Label>>,
    pub modules: Vec<Entry<Module>>,
    pub locations: Vec<Entry<Location>>,
    pub warnings: Vec<Entry<Warning>>,
    pub facts: Vec<Entry<Fact>>,
    pub anchors: Vec<Anchor>,
}

/// All the attributes of one entity. A later entry for the same entity replaces it.
#[derive(Archive, Serialize)]
pub struct AttributeEntry {
    pub id: u32,
    pub args: Vec<Arg>,
    pub table: u8,
}

#[derive(Archive, Serialize)]
pub struct AttributesPayload {
    pub entries: Vec<AttributeEntry>,
}

/// The codes in a segment's `steps`.
pub mod step {
    pub const END: u32 = 0;
    /// Ends a range that never ended by itself.
    pub const CUT: u32 = 1;

    #[inline(always)]
    pub fn begin(label: u32) -> u32 {
        2 + 2 * label
    }

    #[inline(always)]
    pub fn instant(label: u32) -> u32 {
        3 + 2 * label
    }

    /// The label of a begin or an instant.
    #[inline(always)]
    pub fn label(step: u32) -> u32 {
        step / 2 - 1
    }

    #[inline(always)]
    pub fn is_instant(step: u32) -> bool {
        step & 1 == 1
    }
}

#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub struct OpenRange {
    pub start: Nanos,
    pub label: LabelId,
}

/// One argument, on each event that has it.
#[derive(Archive, Serialize)]
pub struct ArgColumn {
    /// Which events, counted in the order in which they finish.
    pub rows: Column,
    pub values: Column,
    pub key: TextId,
    pub kind: ArgType,
    pub item: u8,
}

#[derive(Archive, Serialize)]
pub struct SegmentPayload {
    pub steps: Column,
    pub times: Column,
    /// The labels that `steps` refers to by position.
    pub labels: Column,
    /// The ranges that were open before the first step, outermost first.
    pub carried: Vec<OpenRange>,
    pub args: Vec<ArgColumn>,
    pub track: TrackId,
}

#[derive(Archive, Serialize)]
pub struct EventsPayload {
    pub segments: Vec<SegmentPayload>,
}

#[derive(Archive, Serialize)]
pub struct SegmentOutline {
    pub track: TrackId,
    /// How many rows of the summary's cell and count columns are this segment's.
    pub cells: u32,
    pub counts: u32,
    /// The ranges that are open after its last step.
    pub open: Vec<OpenRange>,
}

/// Describes the segments of the events frame that follows.
#[derive(Archive, Serialize)]
pub struct SummaryPayload {
    pub cell_starts: Column,
    pub cell_lengths: Column,
    pub cell_busy: Column,
    pub cell_counts: Column,
    pub cell_labels: Column,
    pub cell_depths: Column,
    pub count_labels: Column,
    pub counts: Column,
    pub segments: Vec<SegmentOutline>,
}

#[derive(Archive, Serialize)]
pub struct IndexEntry {
    pub offset: u64,
    pub header: [u8; frame::HEADER],
}

/// Lists the frames since the previous index.
#[derive(Archive, Serialize)]
pub struct IndexPayload {
    /// The offset of the previous index frame, or 0.
    pub previous: u64,
    pub entries: Vec<IndexEntry>,
}

#[derive(Archive, Serialize)]
pub struct EndPayload {
    pub last_index: u64,
    pub duration: Nanos,
}

/// The end frame is plain, so it is always this long.
pub const END_FRAME_BYTES: usize = frame::HEADER + size_of::<ArchivedEndPayload>();
