//! Reads operators in one form, whether they were recorded, imported from torch.profiler, or named by `emit_nvtx`.

use crate::names::{EVALUATE_FUNCTION, TorchName, is_backward_node};
use crate::recorded;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::{Catalog, Class, Event, Kind, LabelId, LinkEnd, ProcessId, Segment, Track};
use trace_vocabulary::{ApiKind, ArgKey, LinkKind, RangeKind};

/// torch.profiler leaves these out of its tables.
const BOOKKEEPING: [&str; 6] = [
    "profiler::_record_function_enter",
    "profiler::_record_function_enter_new",
    "profiler::_record_function_exit",
    "aten::is_leaf",
    "aten::output_nr",
    "aten::_version",
];

/// What makes two operators count in the same row.
#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    Name,
    NameAndShapes,
}

/// Rows are numbered from 0 as they are met.
pub type RowId = usize;

/// An operator, a region or a background range.
pub struct Range<'a> {
    pub event: Event,
    pub track: &'a Track,
    pub row: RowId,
    pub kind: RangeKind,
    /// Its end of an autograd link, and the link's id.
    pub link: Option<(LinkEnd, u64)>,
    /// Whether the id is only a sequence number, which another thread may use too.
    pub is_id_ambiguous: bool,
    /// Some nodes of a backward pass have no link, such as those that accumulate gradients.
    pub is_backward: bool,
}

/// What a label says.
#[derive(Clone, Copy)]
struct Meaning<'a> {
    name: &'a str,
    /// The row, when rows are grouped by name alone.
    row: RowId,
    kind: RangeKind,
}

pub struct RangeReader<'a> {
    catalog: &'a Catalog,
    grouping: Grouping,
    rows: FxHashMap<(&'a str, &'a str), RowId>,
    /// Not for the labels of `emit_nvtx`, each of which is used once.
    meanings: FxHashMap<LabelId, Option<Meaning<'a>>>,
}

/// Which tracks of a trace may hold operators.
pub struct OperatorTracks {
    /// These have tracks of operators. What `emit_nvtx` says there would repeat them.
    processes: FxHashSet<ProcessId>,
    has_emit_nvtx: bool,
}

impl OperatorTracks {
    pub fn of(catalog: &Catalog) -> Self {
        let tracks = || catalog.tracks().map(|(_, track)| track);
        let has_emit_nvtx = tracks().any(|track| recorded::is_annotation_ranges(catalog, track))
            && catalog.labels().any(|(_, label)| TorchName::parse(&catalog[label.name]).is_from_emit_nvtx());
        let own = tracks().filter(|track| recorded::is_operators(catalog, track));
        Self { processes: own.map(|track| track.process).collect(), has_emit_nvtx }
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty() && !self.has_emit_nvtx
    }

    pub fn contains(&self, catalog: &Catalog, track: &Track) -> bool {
        if self.processes.contains(&track.process) {
            recorded::is_operators(catalog, track)
        } else {
            self.has_emit_nvtx && recorded::is_annotation_ranges(catalog, track)
        }
    }
}

impl<'a> RangeReader<'a> {
    pub fn new(catalog: &'a Catalog, grouping: Grouping) -> Self {
        Self { catalog, grouping, rows: FxHashMap::default(), meanings: FxHashMap::default() }
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Each row's name and shapes.
    pub fn rows(&self) -> impl Iterator<Item = (&'a str, &'a str, RowId)> {
        self.rows.iter().map(|(&(name, shapes), &row)| (name, shapes, row))
    }

    fn row(&mut self, name: &'a str, shapes: &'a str) -> RowId {
        let (next, shapes) = (self.rows.len(), if self.grouping == Grouping::Name { "" } else { shapes });
        *self.rows.entry((name, shapes)).or_insert(next)
    }

    /// `None` for a range that is not the framework's.
    pub fn read(&mut self, segment: &Segment, event: Event) -> Option<Range<'a>> {
        let (catalog, track) = (self.catalog, &self.catalog[segment.track]);
        if track.kind != Kind::RANGE {
            return None;
        }
        if !catalog.is_from(track, ApiKind::Operators) {
            return self.read_emit_nvtx(track, event);
        }
        let Meaning { name, mut row, kind } = self.meaning(event.label)?;
        if self.grouping == Grouping::NameAndShapes {
            row =
                self.row(name, catalog.find_text(segment.args(&event), ArgKey::Shapes.name()).unwrap_or(""));
        }
        let link = segment.links(&event).find(|link| &catalog[link.kind] == LinkKind::Autograd.name());
        let is_backward =
            link.is_some_and(|link| link.end == LinkEnd::In) || name.starts_with(EVALUATE_FUNCTION);
        let link = link.map(|link| (link.end, link.id));
        Some(Range { event, track, row, kind, link, is_id_ambiguous: false, is_backward })
    }

    fn meaning(&mut self, id: LabelId) -> Option<Meaning<'a>> {
        if let Some(&known) = self.meanings.get(&id) {
            return known;
        }
        let (catalog, label) = (self.catalog, &self.catalog[id]);
        let name = TorchName::parse(&catalog[label.name]).name;
        let stated = catalog.find_text(&label.args, ArgKey::RangeKind.name());
        // A kind from a later version is counted, and is not assumed to nest.
        let kind =
            stated.map_or(Some(RangeKind::Operator), RangeKind::from_name).unwrap_or(RangeKind::Background);
        let meaning = (!BOOKKEEPING.contains(&name)).then(|| Meaning { name, row: self.row(name, ""), kind });
        self.meanings.insert(id, meaning);
        meaning
    }

    /// Such a range has only its name to tell what it is.
    fn read_emit_nvtx(&mut self, track: &'a Track, event: Event) -> Option<Range<'a>> {
        let (catalog, label) = (self.catalog, &self.catalog[event.label]);
        let parsed = TorchName::parse(&catalog[label.name]);
        if !parsed.is_from_emit_nvtx() || BOOKKEEPING.contains(&parsed.name) {
            return None;
        }
        let TorchName { name, seq, sizes, .. } = parsed;
        let is_backward = name.starts_with(EVALUATE_FUNCTION) || (seq.is_some() && is_backward_node(name));
        let kind = if label.class != Class::PUSH_POP {
            RangeKind::Background
        } else if is_backward || seq.is_some() || name.starts_with("aten::") {
            RangeKind::Operator
        } else {
            RangeKind::Region
        };
        let end = if is_backward { LinkEnd::In } else { LinkEnd::Out };
        let link = seq.and_then(|seq| Some((end, seq.parse().ok()?)));
        let row = self.row(name, sizes.unwrap_or(""));
        Some(Range { event, track, row, kind, link, is_id_ambiguous: true, is_backward })
    }
}
