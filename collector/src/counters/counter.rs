//! A series of polled readings, and the trait for whatever takes them.

use crate::output::{EventSink, Owner};
use crate::processes::ProcessChange;
use std::borrow::Cow;
use trace_format::{
    Arg, CatalogWriter, Class, DeviceId, Entity, Kind, LabelId, Nanos, Track, TrackId, Value,
};
use trace_vocabulary::{ArgKey, AttributeKey, CounterScope, Source, Unit};

pub trait CounterSource {
    /// Called when a process or thread begins or ends.
    fn observe(&mut self, _change: &ProcessChange) {}
    /// Adds a reading to each of its [`Counter`]s. It runs on the draining thread, so it must not wait.
    fn poll(&mut self, sink: &mut EventSink);
}

/// One series of readings, each of which stands for the time since the one before.
pub struct Counter {
    source: Source,
    name: Cow<'static, str>,
    /// `None` if its readings have several values.
    unit: Option<Unit>,
    scope: CounterScope,
    owner: Owner,
    device: DeviceId,
    /// Made for the first reading.
    ids: Option<(TrackId, LabelId)>,
}

impl Counter {
    pub fn new(
        source: Source,
        name: impl Into<Cow<'static, str>>,
        unit: Option<Unit>,
        scope: CounterScope,
        owner: Owner,
        device: DeviceId,
    ) -> Self {
        Self { source, name: name.into(), unit, scope, owner, device, ids: None }
    }

    fn define(&self, catalog: &mut CatalogWriter) -> (TrackId, LabelId) {
        let (Owner { process, thread }, device) = (self.owner, self.device);
        let (source, name) = (catalog.text(self.source.name()), catalog.text(&self.name));
        let track = catalog.add_or_share_track(Track {
            process,
            thread,
            device,
            source,
            name,
            kind: Kind::COUNTER,
            number: 0,
        });
        let mut describe = |key: AttributeKey, text: &str| {
            let text = catalog.text(text);
            catalog.set_attribute(Entity::Track(track), key.name(), Value::Text(text));
        };
        describe(AttributeKey::Scope, self.scope.name());
        if let Some(unit) = self.unit {
            describe(AttributeKey::Unit, unit.name());
        }
        (track, catalog.label(&self.name, "", Class::PLAIN, &[]))
    }

    /// Adds a reading that covers the time `between` two moments.
    pub fn add(&mut self, between: (Nanos, Nanos), values: &[(ArgKey, Value)], sink: &mut EventSink) {
        let ((track, label), args) = sink.catalog.with(|catalog| {
            let ids = self.ids.unwrap_or_else(|| self.define(catalog));
            self.ids = Some(ids);
            (
                ids,
                values
                    .iter()
                    .map(|&(key, value)| Arg::new(catalog.text(key.name()), value))
                    .collect::<Vec<_>>(),
            )
        });
        sink.span(track, label, between.0, between.1, false, &args);
        sink.tally.counters += 1;
    }
}
