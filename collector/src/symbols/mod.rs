//! Names instructions, on threads of its own so that reading a large library never holds up the rings.
//! A module's symbols are read when it is first sampled.

mod code;
mod dwarf;
mod jit;
mod later;
mod lull;
mod names;
mod search;
mod table;

pub use code::{Code, Source, Stamp};
pub use jit::JitMap;
pub use later::{Symbolized, symbolize};
pub use names::{Naming, naming_of};
pub use search::Refusal;

use crossbeam::channel::{Receiver, Sender, unbounded};
use names::Names;
use search::Search;
use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use trace_format::{LocationId, ModuleId, Symbol, TextId};

type Elf<'a> = object::read::elf::ElfFile64<'a, object::Endianness, &'a object::ReadCache<File>>;

/// A function, and where in its source an instruction is. The file is empty and the line 0 when not known.
#[derive(Default)]
pub struct Function {
    name: String,
    file: String,
    line: u32,
}

impl Function {
    pub fn symbol(&self, mut text: impl FnMut(&str) -> TextId) -> Symbol {
        Symbol { function: text(&self.name), file: text(&self.file), line: self.line }
    }
}

pub enum Answer {
    BuildId(ModuleId, String),
    Refused(Refusal),
    /// The innermost inlined function first.
    Functions(LocationId, Vec<Function>),
}

pub struct Symbolizer {
    /// For the program's files, for the system's, and for the kernel. The first may be rebuilt at any moment. The
    /// others stay as they are and take tenths of a second to read, so they can wait for a free core.
    questions: [Sender<(Arc<Code>, LocationId, u64)>; 3],
    /// They wait only while this is held.
    patience: Option<Sender<()>>,
    answers: Receiver<Answer>,
    unanswered: u64,
}

fn functions_at(code: &Code, address: u64, search: &mut Search, answer: &Sender<Answer>) -> Vec<Function> {
    let Ok(mut names) = code.names.lock() else { return Vec::new() };
    let names = names.get_or_insert_with(|| {
        let names = Names::of(code, search);
        let _ = answer.send(Answer::BuildId(code.id, names.build_id.clone()));
        search.refusals.drain(..).for_each(|refusal| drop(answer.send(Answer::Refused(refusal))));
        names
    });
    let Source::Jit(map) = &code.source else { return names.functions_at(address) };
    match (names.generated.function_at(map, address), &map.parent) {
        (Some(name), _) => vec![Function { name: name.into(), ..Function::default() }],
        (None, Some(parent)) => functions_at(parent, address, search, answer),
        (None, None) => Vec::new(),
    }
}

impl Symbolizer {
    /// `folders` are searched for debug files.
    pub fn start(folders: Vec<PathBuf>) -> io::Result<Self> {
        let ((answer, answers), (patience, patient)) = (unbounded(), unbounded());
        let search = Search::new(folders);
        let start = |mut patient: Option<Receiver<()>>| {
            let ((questions, asked), answer) = (unbounded::<(Arc<Code>, _, _)>(), answer.clone());
            let mut search = search.clone();
            let thread = std::thread::Builder::new().name("trace-symbols".into()).spawn(move || {
                for (code, location, address) in asked {
                    patient.take().inspect(lull::wait);
                    // A file that breaks a parser costs its own names, and not the recording.
                    let work = AssertUnwindSafe(|| functions_at(&code, address, &mut search, &answer));
                    let _ = answer.send(Answer::Functions(location, catch_unwind(work).unwrap_or_default()));
                }
            });
            thread.map(|_| questions)
        };
        let questions = [start(None)?, start(Some(patient.clone()))?, start(Some(patient))?];
        Ok(Self { questions, patience: Some(patience), answers, unanswered: 0 })
    }

    pub fn ask(&mut self, code: Arc<Code>, location: LocationId, address: u64) {
        let queue = if matches!(code.source, Source::Kernel) { 2 } else { usize::from(code.is_installed) };
        self.unanswered += u64::from(self.questions[queue].send((code, location, address)).is_ok());
    }

    /// A trace is waiting for its names.
    pub fn hurry(&mut self) {
        self.patience = None;
    }

    /// The answers that are ready. If `patient`, it waits a moment for one.
    pub fn answers(&mut self, patient: bool) -> Vec<Answer> {
        let first =
            (patient && self.unanswered > 0).then(|| self.answers.recv_timeout(Duration::from_millis(50)));
        let answers: Vec<_> = first.and_then(Result::ok).into_iter().chain(self.answers.try_iter()).collect();
        self.unanswered -=
            answers.iter().filter(|answer| matches!(answer, Answer::Functions(..))).count() as u64;
        answers
    }

    pub fn unanswered(&self) -> u64 {
        self.unanswered
    }
}

/// A C++ or Rust name as its author wrote it. Any other comes back as it is.
pub fn demangle(name: &str) -> String {
    // Rust's older scheme is also valid C++, and is known by the hash at its end.
    let is_hash = |text: &str| {
        text.len() > 16
            && text.bytes().take(16).all(|digit| digit.is_ascii_hexdigit())
            && text.as_bytes()[16] == b'E'
    };
    let is_rust = name.starts_with("_R") || name.rsplit_once("17h").is_some_and(|(_, rest)| is_hash(rest));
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
        assert_eq!(
            demangle("_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h0123456789abcdefE.llvm.12"),
            "core::ptr::drop_in_place<alloc::string::String>"
        );
        assert_eq!(demangle("f"), "f");
    }
}
