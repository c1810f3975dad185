//! A job of two ranks under Open MPI, on loopback.

use super::{Scratch, succeed};
use std::process::Command;

pub fn build(scratch: &Scratch) -> String {
    let flags = succeed(Command::new("mpicc").arg("--showme"));
    scratch.build("ranks.c", &flags.split_whitespace().skip(1).collect::<Vec<_>>())
}

pub fn run(scratch: &Scratch) -> Command {
    let mut command = scratch.command("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]);
    // A rank that yields as it waits would be sampled less, the busier the machine is.
    for [name, value] in
        [["btl", "self,vader"], ["pml", "ob1"], ["oob_tcp_if_include", "lo"], ["mpi_yield_when_idle", "0"]]
    {
        command.args(["--mca", name, value]);
    }
    command
}
