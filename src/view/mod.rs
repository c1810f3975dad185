//! `trace view`.

mod address;
pub mod companion;
mod following;
mod http;
pub mod page_files;
mod server;
mod token;

use crate::booleans;
use crate::failure::{Failure, say};
use address::Address;
use following::Following;
use std::io::Write;
use std::path::PathBuf;
use trace_analysis::text;

#[derive(clap::Args)]
#[command(mut_args(booleans::allow_value))]
pub struct Arguments {
    /// The trace to show. Several, such as a job's ranks, are lined up, and two can be compared
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The port to serve on, on this machine only. With it, the same files have the same address again [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
}

pub fn run(Arguments { files, port, no_open }: Arguments) -> Result<u8, Failure> {
    let (traces, address) = (Following::open(files.clone())?, Address::bind(port, &files)?);
    let what = match &files[..] {
        [only] => only.display().to_string(),
        several => format!("{} traces", several.len()),
    };
    let _ = writeln!(std::io::stdout(), "{}", address.url());
    say(&text::inert(&format!("trace: serving {what} until Ctrl-C")));
    Err(address.serve(traces.into(), !no_open))
}
