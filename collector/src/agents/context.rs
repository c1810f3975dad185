//! What a worker has of its own for turning records into events.

use crate::output::EventSink;
use crate::stacks::StackResolver;
use trace_format::{Class, LabelId, TextId};
use trace_vocabulary::{Api, ApiKind, ArgKey, CallId, LinkKind};

pub struct Context {
    pub sink: EventSink,
    /// `None` when calls have no stacks.
    pub stacks: Option<StackResolver>,
    /// By [`ArgKey`].
    pub keys: Vec<TextId>,
    /// By [`LinkKind`].
    pub links: Vec<TextId>,
    /// By call.
    pub call_labels: Vec<Option<(LabelId, Api)>>,
}

impl Context {
    pub fn new(sink: EventSink, stacks: Option<StackResolver>) -> Self {
        let keys = ArgKey::ALL.iter().map(|key| sink.catalog.text(key.name())).collect();
        let links = LinkKind::ALL.iter().map(|kind| sink.catalog.text(kind.name())).collect();
        Self { sink, stacks, keys, links, call_labels: vec![None; CallId::LIMIT] }
    }

    /// One for another worker.
    pub fn sibling(&self) -> Self {
        Self::new(self.sink.sibling(), self.stacks.as_ref().map(StackResolver::sibling))
    }

    /// `None` for a number that names no function.
    #[inline]
    pub fn call_label(&mut self, call: CallId) -> Option<(LabelId, Api)> {
        let known = self.call_labels.get_mut(usize::from(call.0))?;
        if known.is_none() {
            let signature = call.signature()?;
            // A fortified build calls `__read_chk` where its source says `read`.
            let inner =
                signature.name.strip_prefix("__").filter(|_| signature.api.kind() == ApiKind::Blocking);
            let name =
                inner.map_or(signature.name, |name| name.trim_end_matches("_chk").trim_end_matches("_2"));
            *known = Some((self.sink.catalog.label(name, Class::PLAIN, &[]), signature.api));
        }
        *known
    }
}
