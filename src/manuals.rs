//! `trace completions`, and the manual pages. Both are made from the definitions of the flags.

use crate::failure::{Failure, finish_writing};
use clap::Command;
use std::io::{self, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell. Use it as in `source <(trace completions bash)`
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Manuals {
    /// Where to put a page for each command
    folder: PathBuf,
}

pub fn completions(Completions { shell }: Completions, mut command: Command) -> Result<u8, Failure> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "trace", &mut script);
    finish_writing(io::stdout().write_all(&script), "the completions")
}

pub fn manuals(Manuals { folder }: Manuals, command: Command) -> Result<u8, Failure> {
    finish_writing(clap_mangen::generate_to(command, &folder), &folder.display().to_string())
}
