//! Names instructions, on a thread of its own so that reading a large library never holds up the rings.
//! A module's symbols are read when it is first sampled.

mod table;

use crossbeam::channel::{Receiver, Sender, unbounded};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io;
use std::time::Duration;
use table::SymbolTable;
use trace_format::{LocationId, ModuleId};

/// Where a module's symbols are.
pub enum Code {
    File(File),
    Kernel,
    Vdso,
}

struct Question {
    module: ModuleId,
    /// Given with a module's first question.
    code: Option<Code>,
    location: LocationId,
    offset: u64,
}

pub enum Answer {
    BuildId(ModuleId, String),
    Function(LocationId, Option<String>),
}

pub struct Symbolizer {
    questions: Sender<Question>,
    answers: Receiver<Answer>,
    unanswered: u64,
}

impl Symbolizer {
    pub fn start() -> io::Result<Self> {
        let ((questions, asked), (answer, answers)) = (unbounded::<Question>(), unbounded());
        std::thread::Builder::new().name("trace-symbols".into()).spawn(move || {
            let mut tables = FxHashMap::default();
            for Question { module, code, location, offset } in asked {
                if let Some(mut table) = code.and_then(SymbolTable::read) {
                    table.build_id.take().map(|build_id| answer.send(Answer::BuildId(module, build_id)));
                    tables.insert(module, table);
                }
                let function = tables.get(&module).and_then(|table| table.function_at(offset)).map(demangle);
                let _ = answer.send(Answer::Function(location, function));
            }
        })?;
        Ok(Self { questions, answers, unanswered: 0 })
    }

    pub fn ask(&mut self, module: ModuleId, code: Option<Code>, location: LocationId, offset: u64) {
        self.unanswered +=
            u64::from(self.questions.send(Question { module, code, location, offset }).is_ok());
    }

    /// The answers that are ready. If `patient`, it waits a moment for one.
    pub fn answers(&mut self, patient: bool) -> Vec<Answer> {
        let first =
            (patient && self.unanswered > 0).then(|| self.answers.recv_timeout(Duration::from_millis(50)));
        if first.as_ref().is_some_and(|first| first.as_ref().is_err_and(|error| error.is_disconnected())) {
            self.unanswered = 0;
        }
        let answers: Vec<_> = first.and_then(Result::ok).into_iter().chain(self.answers.try_iter()).collect();
        self.unanswered -=
            answers.iter().filter(|answer| matches!(answer, Answer::Function(..))).count() as u64;
        answers
    }

    pub fn unanswered(&self) -> u64 {
        self.unanswered
    }
}

/// A C++ or Rust name as its author wrote it. Any other comes back as it is.
pub fn demangle(name: &str) -> String {
    // Rust's older scheme is also valid C++, and is known by the hash at its end.
    let is_rust = name.starts_with("_R")
        || name.split('.').next().is_some_and(|name| name.contains("17h") && name.ends_with('E'));
    let rust = rustc_demangle::try_demangle(name).ok().filter(|_| is_rust).map(|name| format!("{name:#}"));
    let cpp = || cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?.demangle().ok();
    rust.or_else(cpp).unwrap_or_else(|| name.into())
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_read_as_they_were_written() {
        assert_eq!(demangle("_ZN4mesh6refineEPKfi"), "mesh::refine(float const*, int)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("f"), "f");
    }
}
