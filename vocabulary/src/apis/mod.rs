//! The APIs that can be traced. `table.rs` has a row for each, and `row.rs` explains the columns.

mod description;
mod functions;
mod row;
mod table;

pub use description::{ApiKind, Description, ReportNames, Role};
pub use functions::{CallId, Signature};
pub use row::{Advice, Drivers, ProfilingLibrary, Row, Setting};
pub use table::{Api, VULKAN_LAYER_SWITCH};

impl Api {
    /// The most rows that the table may have. [`Apis`] and correlation ids have room for this many.
    pub const MAX: usize = 32;
    pub const COUNT: usize = Self::ALL.len();

    /// What readers need to know of it, which goes into each trace.
    pub const fn description(self) -> &'static Description<'static> {
        &self.row().description
    }

    /// Its name on the command line and in a trace.
    pub const fn name(self) -> &'static str {
        self.description().name
    }

    /// Its name in a sentence.
    pub const fn title(self) -> &'static str {
        self.description().title
    }

    pub const fn kind(self) -> ApiKind {
        self.description().kind
    }

    pub fn is_gpu(self) -> bool {
        self.kind() == ApiKind::Gpu
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.name() == name)
    }

    /// The API that a program reaches through the library at `path`.
    pub fn of_library(path: &[u8]) -> Option<Self> {
        let stem = library_stem(path);
        Self::ALL.into_iter().find(|api| api.row().libraries.iter().any(|name| name.as_bytes() == stem))
    }

    /// The correlation id of this API's launch with the serial `number`. Ids of different APIs never collide.
    pub fn correlation(self, number: u64) -> u64 {
        correlation(self as u64, number)
    }

    /// The serial number in a correlation id.
    pub fn serial_of(correlation: u64) -> u64 {
        (correlation >> 2) % (1 << NUMBER_BITS)
    }
}

const _: () = assert!(Api::COUNT <= Api::MAX);

const NUMBER_BITS: u32 = 46;

/// Released traces have `number << 2 | api` for the first four APIs, so the rest of an API's number goes in the bits
/// from 48 up. The whole id stays below 2^53, which JSON readers can hold exactly.
fn correlation(api: u64, number: u64) -> u64 {
    (api / 4) << (NUMBER_BITS + 2) | (number % (1 << NUMBER_BITS)) << 2 | (api % 4)
}

/// `libX` for a path to `libX.so.1`, or to `libX-hash.so`, as wheels rename their copies.
pub fn library_stem(path: &[u8]) -> &[u8] {
    let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    file.split(|&byte| byte == b'.' || byte == b'-').next().unwrap_or_default()
}

/// A set of [`Api`]s, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apis(pub u32);

impl Apis {
    pub fn contains(self, api: Api) -> bool {
        self.0 & 1 << api as u8 != 0
    }

    pub fn insert(&mut self, api: Api) {
        self.0 |= 1 << api as u8;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Api> {
        Api::ALL.into_iter().filter(move |&api| self.contains(api))
    }
}

impl FromIterator<Api> for Apis {
    fn from_iter<I: IntoIterator<Item = Api>>(apis: I) -> Self {
        Self(apis.into_iter().fold(0, |bits, api| bits | 1 << api as u8))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn the_released_apis_keep_their_correlation_ids() {
        let ids = [Api::Cuda, Api::OpenCl, Api::OpenGl, Api::Vulkan].map(|api| api.correlation(1000));
        assert_eq!(ids, [4000, 4001, 4002, 4003]);
    }

    #[test]
    fn correlation_ids_of_a_full_table_never_collide() {
        let numbers = [0, 1, 2, 3, 4, 1 << 32, (1 << 46) - 1];
        let ids: BTreeSet<_> =
            (0..Api::MAX as u64).flat_map(|api| numbers.map(|number| correlation(api, number))).collect();
        assert_eq!(ids.len(), Api::MAX * numbers.len());
        assert_eq!(Api::serial_of(correlation(31, 12_345)), 12_345);
        assert!(ids.last().unwrap() < &(1 << 53));
    }

    #[test]
    fn each_name_and_library_leads_to_its_own_row() {
        for api in Api::ALL {
            assert_eq!(Api::from_name(api.name()), Some(api));
            for library in api.row().libraries {
                assert_eq!(Api::of_library(format!("/usr/lib/{library}.so.1").as_bytes()), Some(api));
                assert_eq!(Api::of_library(format!("{library}-1a2b3c.so").as_bytes()), Some(api));
            }
        }
        assert_eq!(Api::of_library(b"/usr/lib/libGLU.so.1"), None);
    }
}
