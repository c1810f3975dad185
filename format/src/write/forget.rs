//! Frees the definitions that a series of files no longer needs, so that a flight recorder can run without end.
//!
//! Each file of the series is a generation. Once the oldest files have been deleted, whatever only they used is
//! forgotten, and its id is given out again. The files that remain can still be read together, since no id has two
//! meanings among them.
//!
//! Whoever holds an id for later must name it to a `keep_` method in every generation. That is not needed for:
//!
//! * what [`CatalogWriter::text`] and [`CatalogWriter::label`] gave, which is never forgotten;
//! * devices, modules, locations, warnings and facts, which are never forgotten either;
//! * a track, for as long as its thread is kept, or its process if it has no thread.

use super::catalog::CatalogWriter;
use super::table::Generation;
use crate::entity::Entity;
use crate::limits;
use crate::model::{Arg, ArgType, LabelId, ProcessId, StackId, TextId, ThreadId, TrackId};

impl CatalogWriter {
    /// Call it when the next file of a series begins.
    #[doc(hidden)]
    pub fn start_generation(&mut self, generation: Generation) {
        self.generation = generation;
        self.texts.start_generation(generation);
        self.labels.start_generation(generation);
        self.stacks.start_generation(generation);
        self.processes.start_generation(generation);
        self.threads.start_generation(generation);
        self.tracks.start_generation(generation);
        self.labels_at_start = self.labels.len();
    }

    #[doc(hidden)]
    pub fn keep_text(&mut self, id: TextId) {
        self.texts.keep(id.0);
    }

    #[doc(hidden)]
    pub fn keep_label(&mut self, id: LabelId) {
        self.labels.keep(id.0);
    }

    #[doc(hidden)]
    pub fn keep_stack(&mut self, id: StackId) {
        self.stacks.keep(id.0);
    }

    #[doc(hidden)]
    pub fn keep_process(&mut self, id: ProcessId) {
        self.processes.keep(id.0);
    }

    #[doc(hidden)]
    pub fn keep_thread(&mut self, id: ThreadId) {
        self.threads.keep(id.0);
    }

    #[doc(hidden)]
    pub fn keep_track(&mut self, id: TrackId) {
        self.tracks.keep(id.0);
    }

    #[doc(hidden)]
    pub fn keep_args<'a>(&mut self, args: impl IntoIterator<Item = &'a Arg>) {
        for arg in args {
            self.texts.keep(arg.key.0);
            let id = arg.bits as u32;
            match arg.kind {
                ArgType::TEXT => self.texts.keep(id),
                ArgType::LAUNCH_THREAD | ArgType::THREAD => self.threads.keep(id),
                ArgType::LAUNCH_LABEL => self.labels.keep(id),
                ArgType::STACK => self.stacks.keep(id),
                _ => {}
            }
        }
    }

    /// Whether old files should be given up as early as they can be.
    #[doc(hidden)]
    pub fn is_short_of_labels(&self) -> bool {
        self.labels.len() > limits::LABELS / 4
    }

    /// Whether this generation has made so many labels that the next should begin.
    #[doc(hidden)]
    pub fn is_filling_fast(&self) -> bool {
        self.labels.len() > self.labels_at_start + limits::LABELS / 16
    }

    /// Forgets all that was last used before the generation `oldest`.
    #[doc(hidden)]
    pub fn forget_before(&mut self, oldest: Generation) {
        self.keep_owners_and_tracks(oldest);
        self.keep_callers(oldest);
        self.keep_texts(oldest);

        let attributes = &mut self.attributes;
        self.tracks.forget_before(oldest, |id, _| attributes.remove(Entity::Track(TrackId(id))));
        self.processes.forget_before(oldest, |id, _| attributes.remove(Entity::Process(ProcessId(id))));
        self.threads.forget_before(oldest, |_, _| {});
        self.stacks.forget_before(oldest, |_, stack| _ = self.stack_ids.remove(&stack));
        self.labels.forget_before(oldest, |_, label| {
            self.nested_items -= label.args.len();
            self.label_ids.remove(&label);
        });
        self.texts.forget_before(oldest, |_, text| {
            self.text_bytes -= text.len();
            self.text_ids.remove(&text);
        });
        self.labels_at_start = self.labels.len();
        if self.last_over_limit < oldest {
            self.over_limit = 0;
        }
    }

    fn keep_owners_and_tracks(&mut self, oldest: Generation) {
        let Self { tracks, threads, processes, warnings, .. } = self;
        for (_, track) in tracks.used_since(oldest) {
            threads.keep_through(track.thread.0, oldest);
            processes.keep_through(track.process.0, oldest);
        }
        for (_, thread) in threads.used_since(oldest) {
            processes.keep_through(thread.process.0, oldest);
        }
        for id in warnings.ids() {
            processes.keep_through(warnings.get(id).process.0, oldest);
        }
        for id in tracks.ids() {
            let track = tracks.get(id);
            let has_owner_left = threads.was_used_since(track.thread.0, oldest)
                && processes.was_used_since(track.process.0, oldest);
            if has_owner_left && tracks.was_used_since(id, 1) {
                tracks.keep_through(id, oldest);
            }
        }

        // The files that remain name these parents. Earlier ancestors are let go, since a chain of them may never end.
        let parents: Vec<_> = processes.used_since(oldest).map(|(_, process)| process.parent.0).collect();
        for &parent in &parents {
            processes.keep_through(parent, oldest);
        }
        for parent in parents {
            if !processes.was_used_since(processes.get(parent).parent.0, oldest) {
                processes.edit(parent).parent = ProcessId::NONE;
            }
        }
    }

    fn keep_callers(&mut self, oldest: Generation) {
        // A caller has a lower id, so one pass downwards reaches them all.
        for id in self.stacks.ids().rev() {
            if self.stacks.was_used_since(id, oldest) {
                self.stacks.keep_through(self.stacks.get(id).caller.0, oldest);
            }
        }
    }

    fn keep_texts(&mut self, oldest: Generation) {
        let mut keep = |texts: &[TextId]| {
            for text in texts {
                self.texts.keep_through(text.0, oldest);
            }
        };
        let texts_of = |arg: &Arg| {
            [arg.key, if arg.kind == ArgType::TEXT { TextId(arg.bits as u32) } else { TextId::NONE }]
        };
        for (_, label) in self.labels.used_since(oldest) {
            keep(&[label.name, label.domain]);
            label.args.iter().for_each(|arg| keep(&texts_of(arg)));
        }
        for (_, track) in self.tracks.used_since(oldest) {
            keep(&[track.source, track.name]);
        }
        for (_, thread) in self.threads.used_since(oldest) {
            keep(&[thread.name]);
        }
        for (id, process) in self.processes.used_since(oldest) {
            keep(&[process.name, process.path, process.host, process.rank, process.untraced]);
            self.attributes.of(Entity::Process(ProcessId(id))).iter().for_each(|arg| keep(&texts_of(arg)));
        }
        for id in self.warnings.ids() {
            keep(&[self.warnings.get(id).message]);
        }
        for id in self.facts.ids() {
            keep(&[self.facts.get(id).value]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Process, Value};

    #[test]
    fn a_process_that_is_kept_keeps_the_text_of_its_attributes() {
        let mut catalog = CatalogWriter::new();
        catalog.start_generation(1);
        let (process, line) = (
            catalog.add_process(Process { pid: 1, ..Process::default() }),
            catalog.passing_text("sh -c true"),
        );
        catalog.set_attribute(Entity::Process(process), "command_line", Value::Text(line));
        for generation in 2..5 {
            catalog.take();
            catalog.start_epoch();
            catalog.start_generation(generation);
            catalog.keep_process(process);
            catalog.forget_before(generation);
            catalog.passing_text(&format!("name {generation}"));
        }
        assert_eq!(catalog.text_of(line), "sh -c true");
    }
}
