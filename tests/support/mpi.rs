//! Jobs under Open MPI and MPICH, on one machine.

use super::{Scratch, TRACE, program, succeed};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mpi {
    Open,
    Mpich,
    /// conda-forge's MPICH, through the standard ABI of MPI 5.
    Standard,
}

pub const BOTH: [Mpi; 2] = [Mpi::Open, Mpi::Mpich];

impl Mpi {
    fn tool(self, name: &str) -> String {
        if self == Self::Standard {
            return super::tool(&format!("mpich/bin/{name}"));
        }
        format!("{name}.{}", if self == Self::Open { "openmpi" } else { "mpich" })
    }

    /// Gives the path of what it built.
    pub fn build(self, scratch: &Scratch, source: &str, flags: &[&str]) -> String {
        let (name, ending) = source.split_once('.').unwrap();
        let mut compiler = scratch.command(self.tool(if ending == "c" { "mpicc" } else { "mpifort" }));
        if self == Self::Standard {
            compiler.args(["-cc=cc", "-mpi_abi", &format!("-Wl,-rpath,{}", super::tool("mpich/lib"))]);
        }
        succeed(compiler.args(["-O2", "-g", "-w", "-o", name, &program(source)]).args(flags));
        scratch.path(name).display().to_string()
    }

    pub fn run(self, scratch: &Scratch, ranks: u32) -> Command {
        if self != Self::Open {
            // Its launcher listens on every interface, so it gets a network that has only loopback.
            let mut command = scratch.command("bwrap");
            command.args([
                "--dev-bind",
                "/",
                "/",
                "--unshare-net",
                &self.tool("mpirun"),
                "-hosts",
                "localhost",
            ]);
            command.args(["-iface", "lo", "-n", &ranks.to_string()]);
            return command;
        }
        let mut command = scratch.command(self.tool("mpirun"));
        command.args(["-n", &ranks.to_string()]);
        command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
        // A rank that yields as it waits would be sampled less, the busier the machine is.
        for [name, value] in [
            ["btl", "self,vader"],
            ["pml", "ob1"],
            ["oob_tcp_if_include", "lo"],
            ["mpi_yield_when_idle", "0"],
        ] {
            command.args(["--mca", name, value]);
        }
        command
    }

    /// The name of a rank's trace, for `-o`.
    pub fn trace_name(self) -> &'static str {
        if self == Self::Open { "r%q{OMPI_COMM_WORLD_RANK}" } else { "r%q{PMI_RANK}" }
    }

    /// Records each rank into `rN.trace`, merges those into `out.trace`, and gives what the job printed.
    pub fn record(self, scratch: &Scratch, ranks: u32, args: &[&str]) -> String {
        let printed = succeed(
            self.run(scratch, ranks).args([TRACE, "record", "-f", "-o", self.trace_name()]).args(args),
        );
        let files = (0..ranks).map(|rank| format!("r{rank}.trace"));
        succeed(scratch.command(TRACE).args(["merge", "-f", "-o", "out"]).args(files));
        printed
    }
}

pub fn build(scratch: &Scratch) -> String {
    Mpi::Open.build(scratch, "ranks.c", &["-I", &super::tool("include"), "-ldl"])
}

pub fn run(scratch: &Scratch) -> Command {
    Mpi::Open.run(scratch, 2)
}
