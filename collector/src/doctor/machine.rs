//! The kernel, its limits, and a place for the agent.

use super::check::{Check, Health};
use crate::diagnosis::advice;
use crate::kernel::KernelEvents;
use crate::launch::Folder;
use crate::options::{Backtrace, Options, Scope};
use crate::{clock, procfs};
use rustix::process::{Resource, getrlimit};
use std::path::Path;

pub fn checks(options: &Options) -> Vec<Check> {
    let mut checks = vec![system(), clock(), agent(options)];
    let perf = match KernelEvents::open(options) {
        Ok(perf) => perf,
        Err(error) => {
            let [why, fix] = advice::perf_denied(&error);
            checks.push(Check::new(
                "perf events",
                Health::Limited,
                format!("no samples or context switches: {why}"),
                fix,
            ));
            return checks;
        }
    };
    let level =
        advice::paranoia().map_or(String::new(), |level| format!(" (perf_event_paranoid is {level})"));
    let (sampling, sees_wakeups) = (perf.sampling(), perf.sees_wakeups());
    drop(perf);
    checks.push(Check::good(
        "perf events",
        format!("{}{level}", sampling.map_or("switches".into(), |sampling| sampling.summary())),
    ));

    let limit = getrlimit(Resource::Memlock)
        .current
        .map_or("unlimited".into(), |bytes| format!("{} KiB", bytes >> 10));
    let has_whole_stacks = sampling.is_none_or(|got| {
        got.stack_bytes == options.stack_bytes && got.backtrace != Backtrace::FramePointers
    });
    checks.push(if has_whole_stacks {
        Check::good("locked memory", format!("enough (ulimit -l is {limit})"))
    } else {
        let finding = format!("ulimit -l is {limit}, so deep stacks will be cut short");
        Check::new("locked memory", Health::Limited, finding, "raise `ulimit -l` to 512 KiB for each CPU")
    });
    checks.push(
        match KernelEvents::open(&Options {
            samples: Some(Scope::SystemWide),
            switches: None,
            ..options.clone()
        }) {
            Ok(_) if sees_wakeups => Check::good("system-wide", "-a works, and wake-ups are recorded"),
            Ok(_) => Check::new(
                "system-wide",
                Health::Absent,
                "-a works, without wake-ups",
                "they need root, tracefs and the machine's own pid namespace",
            ),
            Err(error) => {
                let [why, fix] = advice::system_wide_denied(&error);
                Check::new(
                    "system-wide",
                    Health::Absent,
                    format!("no -a, kernel stacks or wake-ups: {why}"),
                    fix,
                )
            }
        },
    );
    checks
}

fn system() -> Check {
    let marks = [
        ("/.dockerenv", "Docker"),
        ("/run/.containerenv", "Podman"),
        ("/.singularity.d", "Apptainer"),
        ("/run/secrets/kubernetes.io", "Kubernetes"),
    ];
    let container = marks.into_iter().find(|(path, _)| Path::new(path).exists());
    let container =
        container.map_or("no container found".into(), |(_, name)| format!("in a {name} container"));
    let filter = if procfs::own_filters() > 0 { ", under seccomp" } else { "" };
    let name = rustix::system::uname();
    Check::good(
        "system",
        format!(
            "Linux {} on {}, {container}{filter}",
            name.release().to_string_lossy(),
            name.machine().to_string_lossy()
        ),
    )
}

fn clock() -> Check {
    let source = clock::source().unwrap_or("unknown".into());
    if clock::counter_is_trusted() {
        return Check::good("clock", format!("the CPU's counter ({source})"));
    }
    let finding =
        format!("the kernel's clock source is {source}, so each event costs a call of clock_gettime");
    Check::new("clock", Health::Limited, finding, "if the CPU's counter is stable, boot with clocksource=tsc")
}

fn agent(options: &Options) -> Check {
    match Folder::create(options.agent, false) {
        Ok(folder) if folder.is_in_memory() => {
            Check::new("agent", Health::Limited, advice::IN_MEMORY, advice::NEEDS_FOLDER)
        }
        Ok(folder) => Check::good(
            "agent",
            format!("unpacked in {}", folder.agent.parent().unwrap_or(&folder.agent).display()),
        ),
        Err(failures) => Check::new(
            "agent",
            Health::Broken,
            format!("there is nowhere to unpack it: {failures}"),
            advice::NEEDS_FOLDER,
        ),
    }
}
