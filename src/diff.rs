//! `trace diff`.

use crate::failure::{Failure, finish_writing, say};
use crate::{booleans, inputs, units};
use std::io;
use std::path::PathBuf;
use trace_analysis::{self as analysis, Budget, Diff, Gate, Selection, Side};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Metric {
    /// Elapsed time. On a busy machine, waits for a CPU are left out
    Wall,
    /// Time on a CPU, which other processes barely change
    Cpu,
}

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The traces before and after the change. One is enough to compare two of its processes, or to check a budget
    #[arg(value_names = ["OLD", "NEW"], num_args = 1..=2, required_unless_present_any = ["old", "new"], conflicts_with_all = ["old", "new"])]
    files: Vec<PathBuf>,

    /// Repeats of the run before the change, from which the noise is learnt
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "new")]
    old: Vec<PathBuf>,

    /// Repeats of the run after it
    #[arg(long, value_name = "FILE", num_args = 1..)]
    new: Vec<PathBuf>,

    /// Which time to compare
    #[arg(long, default_value = "wall")]
    metric: Metric,

    /// Exit 1 if a range of the new run takes longer than this. 'step<=20ms' limits its median, and p95(step), mean(step),
    /// max(step) and total(step) limit those
    #[arg(long, value_name = "RANGE<=TIME", value_parser = budget)]
    budget: Vec<Budget>,

    /// Take only this process from the old run
    #[arg(long, value_name = "PID")]
    old_pid: Option<u32>,

    /// Take only this process from the new run
    #[arg(long, value_name = "PID")]
    new_pid: Option<u32>,

    /// Take only this rank from the old run
    #[arg(long, value_name = "RANK")]
    old_rank: Option<u32>,

    /// Take only this rank from the new run
    #[arg(long, value_name = "RANK")]
    new_rank: Option<u32>,

    /// table and markdown show the changes that matter; json and csv have every item, in nanoseconds
    #[arg(short, long, default_value = "table")]
    format: Format,

    /// Exit 1 on a regression: an item that is new, or slower by more than PERCENT and by more than noise. It must also
    /// add over 5% to the old run's length
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_over: Option<f64>,

    /// Compare a Python program's native functions, the interpreter's among them, in place of its Python functions
    #[arg(long)]
    interpreter_frames: bool,
}

fn share(text: &str) -> Result<f64, String> {
    let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .map(|percent| percent / 100.0)
        .ok_or("give a percentage, such as 10%".into())
}

fn budget(text: &str) -> Result<Budget, String> {
    let parts = text
        .rsplit_once("<=")
        .or(text.rsplit_once(['<', '≤']))
        .filter(|(subject, _)| !subject.trim().is_empty());
    let (subject, limit) = parts.ok_or("give a range and its limit, in quotes, such as 'step<=20ms'")?;
    if units::is_bare(limit) {
        return Err(format!("give the limit a unit, such as {}ms", limit.trim()));
    }
    Ok(Budget::new(subject.trim(), units::duration(limit)?))
}

pub fn run(arguments: Arguments) -> Result<u8, Failure> {
    let Arguments {
        files,
        old,
        new,
        metric,
        budget,
        old_pid,
        new_pid,
        old_rank,
        new_rank,
        format,
        fail_over,
        interpreter_frames,
    } = arguments;
    let select = |pid: Option<u32>, rank| Selection {
        pids: pid.into_iter().collect(),
        rank,
        interpreter_frames,
        ..Selection::ALL
    };
    let old_count = if files.len() == 2 { 1 } else { old.len() };
    let inputs = inputs::open_all(&[files, old, new].concat())?;
    let (old, new) = inputs.split_at(old_count);
    let has_two_parts = old_pid.or(old_rank).is_some() && new_pid.or(new_rank).is_some();
    let old = Side {
        inputs: if old.is_empty() && has_two_parts { new } else { old },
        selection: select(old_pid, old_rank),
    };
    let new = Side { inputs: new, selection: select(new_pid, new_rank) };
    if old.inputs.is_empty() && (budget.is_empty() || fail_over.is_some()) {
        return Err(Failure::usage(
            "there is nothing to compare with; give two traces, or two parts of one with --old-pid and --new-pid, or --old-rank and --new-rank".into(),
        ));
    }
    for side in [&old, &new] {
        side.inputs.chunks(1).try_for_each(|input| inputs::check_ids(&side.selection, input))?;
    }
    let gate = Gate { bound: fail_over, budgets: budget, by_cpu_time: metric == Metric::Cpu };
    let diff = Diff::of(&old, &new, gate).map_err(Failure::usage)?;
    let format = match format {
        Format::Table => analysis::Format::Table,
        Format::Json => analysis::Format::Json,
        Format::Csv => analysis::Format::Csv,
        Format::Markdown => analysis::Format::Markdown,
    };
    finish_writing(diff.write(format, &mut io::stdout().lock(), &mut io::stderr()), "the changes")?;
    inputs::repeat_warnings(&inputs);
    if let count @ 1.. = diff.regressions() {
        say(&format!("trace: failing for --fail-over: {count} item(s) regressed"));
    }
    if let count @ 1.. = diff.overspent_budgets() {
        say(&format!("trace: failing for --budget: {count} range(s) took too long"));
    }
    Ok((diff.regressions() + diff.overspent_budgets() > 0).into())
}
