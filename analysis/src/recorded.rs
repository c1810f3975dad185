//! What a trace was recorded with. A short or idle program lacks events that were asked for, so the facts count too.

use trace_format::{Catalog, Kind, Nanos, Shed};

pub const GPU_APIS: [&str; 4] = ["cuda", "opencl", "opengl", "vulkan"];

/// Whether any track is of this kind, and from this source if that is not empty.
pub fn has_track(catalog: &Catalog, kind: Kind, source: &str) -> bool {
    catalog
        .tracks()
        .any(|(_, track)| track.kind == kind && (source.is_empty() || &catalog[track.source] == source))
}

pub fn api(catalog: &Catalog, name: &str) -> bool {
    catalog.fact("apis").is_some_and(|apis| apis.split(',').any(|api| api == name))
        || catalog.tracks().any(|(_, track)| &catalog[track.source] == name)
}

pub fn samples(catalog: &Catalog) -> bool {
    catalog.fact("sampling").is_some() || has_track(catalog, Kind::SAMPLE, "")
}

/// Whether it says what its samples weigh, on their labels or by its sampling rate.
pub fn sample_weights(catalog: &Catalog) -> bool {
    catalog.fact("sampling_hz").is_some()
        || catalog.labels().any(|(label, _)| catalog.stated_sample_weight(label).is_some())
}

/// From when `--max-overhead` left out events of this kind and source. Samples are only thinned, and weigh more for it.
pub fn shed_from(catalog: &Catalog, kind: Kind, source: &str) -> Option<Nanos> {
    let what = match kind {
        Kind::SWITCH => Shed::Switches,
        Kind::CALL => Shed::of_source(source)?,
        Kind::RANGE => Shed::of_source(source).filter(|&what| what == Shed::Ranges)?,
        _ => return None,
    };
    what.time_in(catalog)
}
