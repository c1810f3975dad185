//! The recorder's symbol thread. It passes lookups to the helper process one at a time, oldest first.
//!
//! It looks up generated code itself, at once. It reads ELF files itself only when the results are urgent and the
//! helper has died or is getting no CPU time. They are urgent when a trace is waiting for them, or when too many
//! lookups are queued.

use super::cache::TableLoading;
use super::code::{Code, CodeSource};
use super::frame::SourceFrame;
use super::helper::Helper;
use super::problem::SearchProblem;
use super::protocol::{Client, MAX_BATCH};
use super::reader::{LookupResult, SymbolReader};
use crossbeam::channel::{Receiver, Sender, TryRecvError};
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, getrlimit};
use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use trace_format::{LocationId, ModuleId};

/// Each lookup in the queue keeps a file open.
const MAX_WAITING_LOOKUPS: u64 = 128;
const MAX_WAITING_ADDRESSES: usize = 1 << 18;
/// The helper is starved if it runs for under a quarter of this. It spans two ticks of the slowest scheduler clock.
const STARVATION_WINDOW: Duration = Duration::from_millis(20);
/// How often to look for code that has been dropped.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub enum Answer {
    /// The same one may come more than once.
    Problem(SearchProblem),
    /// The innermost inlined function first. Empty when the address has no name.
    Functions(LocationId, Vec<SourceFrame>),
    /// A runtime has put more than one function at this location.
    Reused(LocationId),
}

pub enum Command {
    Ask(Arc<Code>, Vec<(LocationId, u64)>),
    Hurry,
}

struct Lookup {
    code: Arc<Code>,
    addresses: VecDeque<(LocationId, u64)>,
    is_hurried: bool,
}

/// What the helper is working on.
enum InFlight {
    /// This many addresses from the start of the oldest lookup.
    Addresses(usize),
    /// A request whose reply is of no use.
    Discarded,
}

/// Whether the helper is getting CPU time. It is watched only while answers are urgent.
enum HelperProgress {
    Unwatched,
    Watched { since: Instant, cpu_time: Duration },
    Starved,
}

pub struct Dispatcher {
    commands: Receiver<Command>,
    /// An eventfd that is written after each command.
    doorbell: Arc<OwnedFd>,
    answers: Sender<Vec<Answer>>,
    folders: Vec<PathBuf>,
    /// `None` when there is none, or it has died.
    helper: Option<(Arc<Helper>, Client)>,
    pending: Option<InFlight>,
    progress: HelperProgress,
    /// The module that crashed the helper. This thread never reads it, since it could crash the recorder too.
    crashed_on: Option<ModuleId>,
    /// Made when first needed.
    reader: Option<SymbolReader>,
    lookups: VecDeque<Lookup>,
    /// The code for which either the helper's reader or this thread's may hold tables, by serial number.
    loaded: FxHashMap<u64, Weak<Code>>,
    sent_to_helper: FxHashSet<u64>,
    /// The serial numbers of code that has been dropped, which the helper has yet to be told to free.
    dropped: Vec<u64>,
}

impl Dispatcher {
    pub fn new(
        commands: Receiver<Command>,
        doorbell: Arc<OwnedFd>,
        answers: Sender<Vec<Answer>>,
        folders: Vec<PathBuf>,
        helper: Option<(Arc<Helper>, Client)>,
    ) -> Self {
        Self {
            commands,
            doorbell,
            answers,
            folders,
            helper,
            pending: None,
            progress: HelperProgress::Unwatched,
            crashed_on: None,
            reader: None,
            lookups: VecDeque::new(),
            loaded: FxHashMap::default(),
            sent_to_helper: FxHashSet::default(),
            dropped: Vec::new(),
        }
    }

    /// Returns when the sender of commands has been dropped.
    pub fn run(mut self) {
        while self.take_commands() {
            self.take_reply();
            self.free_dropped_code();
            let is_urgent = self.is_urgent();
            if !is_urgent {
                self.progress = HelperProgress::Unwatched;
            } else if !self.helper_is_running() {
                self.name_oldest_here();
                continue;
            }
            self.send_request();
            self.sleep(is_urgent);
        }
    }

    /// Returns whether more can come.
    fn take_commands(&mut self) -> bool {
        loop {
            match self.commands.try_recv() {
                Ok(Command::Ask(code, addresses)) => self.add_lookup(code, addresses),
                Ok(Command::Hurry) => {
                    for lookup in &mut self.lookups {
                        lookup.is_hurried = true;
                    }
                }
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    fn add_lookup(&mut self, code: Arc<Code>, addresses: Vec<(LocationId, u64)>) {
        match &code.source {
            CodeSource::Jit(map) => {
                let plain: Vec<_> = addresses.iter().map(|&(_, address)| address).collect();
                let functions = map.functions_at(&plain);
                let reused = addresses.iter().filter(|&&(_, address)| map.is_reused(address));
                let _ = self.answers.send(reused.map(|&(location, _)| Answer::Reused(location)).collect());
                self.answer(addresses, LookupResult { functions, problems: Vec::new() });
            }
            CodeSource::Missing => self.answer(addresses, LookupResult::default()),
            CodeSource::File { .. } | CodeSource::Kernel => {
                self.loaded.insert(code.serial, Arc::downgrade(&code));
                let mut unhurried = self.lookups.iter_mut().filter(|lookup| !lookup.is_hurried);
                match unhurried.find(|lookup| lookup.code.serial == code.serial) {
                    Some(lookup) => lookup.addresses.extend(addresses),
                    None => self.lookups.push_back(Lookup {
                        code,
                        addresses: addresses.into(),
                        is_hurried: false,
                    }),
                }
            }
        }
    }

    fn answer(&self, addresses: impl IntoIterator<Item = (LocationId, u64)>, named: LookupResult) {
        let mut answers: Vec<_> = named.problems.into_iter().map(Answer::Problem).collect();
        let mut functions = named.functions.into_iter();
        for (location, _) in addresses {
            answers.push(Answer::Functions(location, functions.next().unwrap_or_default()));
        }
        let _ = self.answers.send(answers);
    }

    fn is_urgent(&self) -> bool {
        let Some(oldest) = self.lookups.front() else { return false };
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        oldest.is_hurried
            || self.lookups.len() as u64 > MAX_WAITING_LOOKUPS.min(descriptors / 4)
            || self.lookups.iter().map(|lookup| lookup.addresses.len()).sum::<usize>() > MAX_WAITING_ADDRESSES
    }

    /// Whether the helper is getting CPU time. Once it is found to be starved, it counts as starved until nothing is
    /// urgent.
    fn helper_is_running(&mut self) -> bool {
        let Some((helper, _)) = &self.helper else { return false };
        let (now, cpu_now) = (Instant::now(), helper.cpu_time());
        match self.progress {
            HelperProgress::Starved => {}
            HelperProgress::Watched { since, .. } if now - since < STARVATION_WINDOW => {}
            HelperProgress::Watched { since, cpu_time }
                if cpu_now.saturating_sub(cpu_time) < (now - since) / 4 =>
            {
                self.progress = HelperProgress::Starved;
            }
            _ => self.progress = HelperProgress::Watched { since: now, cpu_time: cpu_now },
        }
        !matches!(self.progress, HelperProgress::Starved)
    }

    fn name_oldest_here(&mut self) {
        let Some(Lookup { code, addresses, .. }) = self.lookups.pop_front() else { return };
        if self.pending.is_some() {
            self.pending = Some(InFlight::Discarded);
        }
        let named = if self.crashed_on == Some(code.id) {
            LookupResult::default()
        } else {
            let reader = self
                .reader
                .get_or_insert_with(|| SymbolReader::new(self.folders.clone(), TableLoading::Copy));
            reader.name(&code, &addresses.iter().map(|&(_, address)| address).collect::<Vec<_>>())
        };
        self.answer(addresses, named);
    }

    fn send_request(&mut self) {
        let (Some((_, client)), None) = (&self.helper, &self.pending) else { return };
        let (sent, pending) = if !self.dropped.is_empty() {
            let serials = self.dropped.split_off(self.dropped.len().saturating_sub(MAX_BATCH));
            (client.forget(serials), InFlight::Discarded)
        } else if let Some(Lookup { code, addresses, .. }) = self.lookups.front() {
            let batch: Vec<_> = addresses.iter().take(MAX_BATCH).map(|&(_, address)| address).collect();
            let pending = InFlight::Addresses(batch.len());
            self.sent_to_helper.insert(code.serial);
            (client.ask(code, batch), pending)
        } else {
            return;
        };
        match sent {
            Ok(()) => self.pending = Some(pending),
            Err(_) => self.helper = None,
        }
    }

    fn take_reply(&mut self) {
        let Some((helper, client)) = &mut self.helper else { return };
        match client.reply() {
            Ok(None) => {}
            Ok(Some(named)) => {
                if let Some(InFlight::Addresses(count)) = self.pending.take()
                    && let Some(mut lookup) = self.lookups.pop_front()
                {
                    self.answer(lookup.addresses.drain(..count), named);
                    if !lookup.addresses.is_empty() {
                        self.lookups.push_front(lookup);
                    }
                }
            }
            Err(_) => {
                if matches!(self.pending.take(), Some(InFlight::Addresses(_))) && helper.has_crashed() {
                    self.crashed_on = self.lookups.front().map(|lookup| lookup.code.id);
                }
                self.helper = None;
            }
        }
    }

    fn free_dropped_code(&mut self) {
        for (serial, _) in self.loaded.extract_if(|_, code| code.strong_count() == 0) {
            if let Some(reader) = &mut self.reader {
                reader.forget(serial);
            }
            if self.sent_to_helper.remove(&serial) {
                self.dropped.push(serial);
            }
        }
    }

    /// Sleeps until a command or a reply arrives, or it is time to check on the helper or free tables.
    fn sleep(&self, is_urgent: bool) {
        if is_urgent && self.helper.is_none() {
            return;
        }
        let timeout = if let HelperProgress::Watched { since, .. } = self.progress {
            Some(STARVATION_WINDOW.saturating_sub(since.elapsed()))
        } else if self.loaded.is_empty() {
            None
        } else {
            Some(SWEEP_INTERVAL)
        };
        let mut sources = vec![PollFd::new(&self.doorbell, PollFlags::IN)];
        if let Some((_, client)) = &self.helper {
            sources.push(PollFd::new(client, PollFlags::IN));
        }
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = rustix::event::poll(&mut sources, timeout.as_ref());
        let _ = rustix::io::read(&self.doorbell, &mut [0; 8]);
    }
}
