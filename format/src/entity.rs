//! What can have attributes.

use crate::model::{DeviceId, LocationId, ProcessId, TextId, TrackId};

/// Something that can have attributes: named values, such as a counter's unit or a device's PCI address.
///
/// Write them with [`CatalogWriter::set_attribute`](crate::CatalogWriter::set_attribute), and read them with
/// [`Catalog::attributes`](crate::Catalog::attributes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Entity {
    Track(TrackId),
    Device(DeviceId),
    Process(ProcessId),
    Location(LocationId),
    /// A source of events, by the id of its name, which is what a track's `source` holds.
    Source(TextId),
}

impl Entity {
    /// Its table's code and its id, as a file stores them.
    pub(crate) fn to_stored(self) -> (u8, u32) {
        match self {
            Self::Track(id) => (1, id.0),
            Self::Device(id) => (2, id.0),
            Self::Process(id) => (3, id.0),
            Self::Location(id) => (4, id.0),
            Self::Source(id) => (5, id.0),
        }
    }

    /// `None` for a table from a later version.
    pub(crate) fn from_stored(table: u8, id: u32) -> Option<Self> {
        match table {
            1 => Some(Self::Track(TrackId(id))),
            2 => Some(Self::Device(DeviceId(id))),
            3 => Some(Self::Process(ProcessId(id))),
            4 => Some(Self::Location(LocationId(id))),
            5 => Some(Self::Source(TextId(id))),
            _ => None,
        }
    }
}
