//! A layer for the `tracing` crate, whose spans, events and counters reach `trace record`.
//!
//! * Each time a span is entered is a range, with the span's fields as its arguments.
//! * An event is a mark, named by its message.
//! * An event's numeric field called `counter.NAME` is a sample of the counter `NAME`.
//!
//! It speaks NVTX, and needs no C compiler. When the program is not being recorded, [`layer`] gives a layer that does nothing.

mod nvtx;

use nvtx::{Nvtx, Value};
use std::fmt::Debug;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

pub struct TraceLayer(&'static Nvtx);

/// Add it to a subscriber, as in `tracing_subscriber::registry().with(trace_tracing::layer()).init()`.
pub fn layer() -> Option<TraceLayer> {
    Nvtx::get().map(TraceLayer)
}

#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    fn set(&mut self, field: &Field, value: Value) {
        self.0.retain(|&(name, _)| name != field.name());
        self.0.push((field.name(), value));
    }
}

impl Visit for Fields {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, Value::Signed(value));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, Value::Unsigned(value));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, Value::Float(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, Value::Text(nvtx::c_string(value)));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TraceLayer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        context
            .span(id)
            .into_iter()
            .for_each(|span| drop(span.extensions_mut().replace(std::mem::take(&mut fields))));
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        let name = context.metadata(id).map_or("span", |span| span.name());
        self.0.push(&nvtx::c_string(name));
    }

    /// The fields go with the end, so that those which were recorded meanwhile are there too.
    fn on_exit(&self, id: &Id, context: Context<S>) {
        match context.span(id) {
            Some(span) => self.0.pop(span.extensions().get::<Fields>().map_or(&[], |fields| &fields.0)),
            None => self.0.pop(&[]),
        }
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let (mut fields, mut message, mut has_counter) = (Fields::default(), None, false);
        event.record(&mut fields);
        fields.0.retain(|(name, value)| {
            match (name.strip_prefix("counter."), value) {
                (_, Value::Text(text)) if *name == "message" => message = Some(text.clone()),
                (Some(counter), _) if self.0.sample(counter, value) => has_counter = true,
                _ => return true,
            }
            false
        });
        if message.is_some() || !has_counter {
            self.0.mark(&message.unwrap_or_else(|| nvtx::c_string(event.metadata().name())), &fields.0);
        }
    }
}
