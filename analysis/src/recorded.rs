//! What a trace was recorded with. A short or idle program lacks events that were asked for, so the facts count too.

use trace_format::{Catalog, Entity, Kind, Nanos, ProcessId, Shed, Track};
use trace_vocabulary::{Api, ApiKind, AttributeKey, FactKey, Source};

/// Whether any track is of this kind.
pub fn has_track(catalog: &Catalog, kind: Kind) -> bool {
    catalog.tracks().any(|(_, track)| track.kind == kind)
}

/// Whether a track holds calls in which a thread was blocked in the operating system.
pub fn is_blocking_calls(catalog: &Catalog, track: &Track) -> bool {
    track.kind == Kind::CALL && catalog.is_from(track, ApiKind::Blocking)
}

pub fn has_blocking_calls(catalog: &Catalog) -> bool {
    catalog.tracks().any(|(_, track)| is_blocking_calls(catalog, track))
}

/// Whether a track holds the ranges with which a program labels its own work.
pub fn is_annotation_ranges(catalog: &Catalog, track: &Track) -> bool {
    track.kind == Kind::RANGE && catalog.is_from(track, ApiKind::Annotations)
}

/// Whether a track holds a framework's operators, or the regions that a program marked out through it.
pub fn is_operators(catalog: &Catalog, track: &Track) -> bool {
    track.kind == Kind::RANGE && catalog.is_from(track, ApiKind::Operators)
}

/// Whether a track is of either of those two kinds.
pub fn names_work(catalog: &Catalog, track: &Track) -> bool {
    is_annotation_ranges(catalog, track) || is_operators(catalog, track)
}

fn names_of_traced_apis(catalog: &Catalog) -> impl Iterator<Item = &str> {
    catalog.fact(FactKey::Apis.name()).unwrap_or_default().split(',')
}

/// Whether the API with this name was traced.
pub fn api(catalog: &Catalog, name: &str) -> bool {
    catalog.api_named(name).is_some()
        || names_of_traced_apis(catalog).any(|traced| traced == name)
        || catalog.tracks().any(|(_, track)| &catalog[track.source] == name)
}

/// Whether any API of this kind was traced.
pub fn api_of_kind(catalog: &Catalog, kind: ApiKind) -> bool {
    // The kernel's stacks say where a thread blocked, but not in which call.
    catalog.apis().values().any(|api| api.kind == kind && api.name != Source::Blocked.name())
        || names_of_traced_apis(catalog).filter_map(Api::from_name).any(|api| api.kind() == kind)
}

/// The advice for a trace that has no blocking calls.
pub fn how_to_record_blocking_calls() -> String {
    let names: Vec<_> =
        Api::ALL.into_iter().filter(|api| api.kind() == ApiKind::Blocking).map(Api::name).collect();
    format!("record with `-t {}`", names.join(","))
}

pub fn samples(catalog: &Catalog) -> bool {
    catalog.fact(FactKey::Sampling.name()).is_some() || has_track(catalog, Kind::SAMPLE)
}

/// Whether it says how much CPU time its samples stand for, on their labels or by its sampling rate.
pub fn sample_weights(catalog: &Catalog) -> bool {
    catalog.fact(FactKey::SamplingHz.name()).is_some()
        || catalog.labels().any(|(label, _)| catalog.stated_sample_weight(label).is_some())
}

/// When `--max-overhead` stopped recording events of this kind from the source with this name, if it did.
///
/// Samples never stop. They are taken less often, and each then weighs more.
pub fn shed_from(catalog: &Catalog, kind: Kind, source: &str) -> Option<Nanos> {
    let what = match kind {
        Kind::SWITCH => Shed::Switches,
        Kind::CALL => Shed::of_api(catalog.api_named(source)?)?,
        Kind::RANGE => Shed::of_api(catalog.api_named(source)?).filter(|&what| what == Shed::Ranges)?,
        _ => return None,
    };
    what.time_in(catalog)
}

/// Whether a track holds the calls of an API that has functions of this role.
pub fn has_calls_for(catalog: &Catalog, track: &Track, role: trace_vocabulary::Role) -> bool {
    track.kind == Kind::CALL && catalog.api(track.source).is_some_and(|api| api.has_role(role))
}

/// A process's command line or, where that was not recorded, the path of its program.
pub fn command_of(catalog: &Catalog, process: ProcessId) -> &str {
    let attributes = catalog.attributes(Entity::Process(process));
    catalog.find_text(attributes, AttributeKey::CommandLine.name()).unwrap_or(&catalog[catalog[process].path])
}
