//! Turns the flags of `trace record` into the recorder's options.

use super::arguments::*;
use super::nsight;
use crate::inputs::{self, lists};
use std::ffi::OsString;
use trace_collector::{self as collector, Api, Backtrace, DomainFilter, GpuDetail, Options, User};
use trace_format::Compression;

static AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libtrace_agent.so"));

/// The options of `trace record COMMAND`.
pub fn default_options(command: impl IntoIterator<Item = OsString>) -> Result<Options, String> {
    let words = ["record".into(), "--".into()].into_iter().chain(command);
    let matches =
        <Arguments as clap::Args>::augment_args(clap::Command::new("record")).get_matches_from(words);
    <Arguments as clap::FromArgMatches>::from_arg_matches(&matches)
        .map_err(|error| error.to_string())?
        .options()
}

impl Arguments {
    /// The Nsight Systems options that were given and are ignored.
    pub fn without_effect(&self) -> Vec<String> {
        let apis = lists::items(&self.trace)
            .into_iter()
            .filter(|name| nsight::unsupported_apis().any(|other| other.eq_ignore_ascii_case(name)));
        apis.map(|name| format!("-t {name}")).chain(self.ignored.0.iter().cloned()).collect()
    }

    /// In `-t cuda, nvtx ./app`, the shell ends the list at the space, and `nvtx` would be run as the program.
    fn check_api_list_is_whole(&self) -> Result<(), String> {
        let program = self.command.first().and_then(|word| word.to_str()).unwrap_or_default();
        let first = program.split(',').next().unwrap_or_default();
        if self.trace.last().is_some_and(|list| list.ends_in_comma)
            && Api::ALL.iter().any(|api| api.name().eq_ignore_ascii_case(first))
        {
            return Err(format!(
                "the list for -t ends at the space before '{program}'; remove it, or quote the list"
            ));
        }
        Ok(())
    }

    pub fn options(&self) -> Result<Options, String> {
        let scope = |asked| match asked {
            ScopeFlag::None => None,
            ScopeFlag::ProcessTree if !self.system_wide => Some(collector::Scope::ProcessTree),
            ScopeFlag::ProcessTree | ScopeFlag::SystemWide => Some(collector::Scope::SystemWide),
        };
        let (samples, switches) = (scope(self.sample), scope(self.cpuctxsw));
        let is_wide = self.system_wide || [self.sample, self.cpuctxsw].contains(&ScopeFlag::SystemWide);
        if self.command.is_empty() && self.pid.is_none() && !is_wide {
            return Err(
                "there is nothing to record; give a PROGRAM to run, --pid PID, or -a for every process"
                    .into(),
            );
        }
        if (is_wide || self.pid.is_some() && self.trace.is_empty()) && samples.or(switches).is_none() {
            return Err("a running process gives only samples and context switches, and both are off; turn on --sample or --cpuctxsw".into());
        }
        self.check_api_list_is_whole()?;
        let names = [&self.nvtx_domain_include, &self.nvtx_domain_exclude].map(|flag| lists::items(flag));
        let domains = DomainFilter { names: names.concat(), only: !self.nvtx_domain_include.is_empty() };
        if domains.names.len() > DomainFilter::MAX {
            return Err(format!("at most {} NVTX domains can be named", DomainFilter::MAX));
        }
        let named = lists::items(&self.trace);
        let is_named = |api: &Api| named.iter().any(|name| name.eq_ignore_ascii_case(api.name()));
        Ok(Options {
            domains,
            capture: None,
            pid: self.pid,
            has_children: self.children,
            blocked_stacks: self.blocked_stacks.unwrap_or(true),
            kill: Some(self.kill).filter(|&number| number != 0),
            waits_for_orphans: self.wait == WaitFor::All,
            variables: self.env_var.concat(),
            user: self.run_as.as_deref().map(User::find).transpose()?,
            command: self.command.clone(),
            agent: AGENT,
            apis: (!self.trace.is_empty()).then(|| Api::ALL.into_iter().filter(is_named).collect()),
            added_apis: self.python.added_apis(),
            removed_apis: self.python.removed_apis(),
            counters: self.counters.unwrap_or(true),
            python: self.python.options(self.sampling_frequency),
            samples,
            sampling_hz: self.sampling_frequency.unwrap_or(1000),
            backtrace: match self.backtrace {
                BacktraceFlag::Auto => Backtrace::Auto,
                BacktraceFlag::Dwarf => Backtrace::Dwarf,
                BacktraceFlag::Fp => Backtrace::FramePointers,
                BacktraceFlag::None => Backtrace::None,
            },
            stack_bytes: self.stack_size,
            symbol_folders: inputs::all_existing("--symbol-path", &self.symbol_path)?,
            switches,
            shortest_call: self.osrt_threshold,
            // As in Nsight Systems, 0 is no limit.
            duration: self.duration.filter(|duration| !duration.is_zero()),
            wait_when_full: self.when_full == WhenFull::Wait,
            ring_bytes: self.buffer_size,
            compression: if self.compress == Codec::Zstd { Compression::Zstd } else { Compression::None },
            max_overhead: self.max_overhead,
            graph_nodes: self.cuda_graph_trace == GraphDetail::Node,
            gpu_detail: match self.gpu_detail {
                GpuDetailFlag::Frames => GpuDetail::Frames,
                GpuDetailFlag::Passes => GpuDetail::Passes,
                GpuDetailFlag::Commands => GpuDetail::Commands,
            },
            cupti: inputs::all_existing("--cupti", self.cupti.as_slice())?.pop(),
            facts: self.meta.clone(),
        })
    }
}
