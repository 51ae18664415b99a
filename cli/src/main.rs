//! The `smial` command. It wires the other crates together, and holds no rules of its own.

mod builtins;
mod commands;
mod failure;
mod keeping;
mod members;
mod output;
mod pages;
mod platform;
mod selection;
mod signals;
mod source;
mod telemetry;
mod upload;

use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use output::Output;

/// The C library's allocator hands freed batches back to the kernel, whose page faults then took a
/// seventh of the data path's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs a benchmark against a system, and keeps results that others can trust.
#[derive(Parser)]
#[command(name = "smial", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print only JSON on standard output, one object a line
    #[arg(long, global = true)]
    json: bool,
}

const AFTER_HELP: &str = "\
Start with: smial run loadtest echo

Environment:
  SMIAL_HOME    The data folder [default: ~/.local/share/smial]
  SMIAL_URL     A coordinator to use in place of the data folder's own
  SMIAL_TOKEN   Its token
  SMIAL_LOG     What Smial logs about itself, such as `debug`";

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    // The allocator has turned them off for the process, and the systems under test would inherit that.
    rustix::thread::disable_transparent_huge_pages(false).ok();
    // The platform starts the first three, which are not for people and want no threads.
    let outcome = match &words[..] {
        [first, rest @ ..] if first == "keeper" => return smial_runtime::keeper::main(rest.into()),
        [first] if first == smial_rdf::worker::ARGUMENT => return smial_rdf::worker::main(),
        [first, name] if first == "component" => builtins::run(&name.to_string_lossy()),
        _ => {
            let Arguments { command, json } = Arguments::parse();
            command.execute(Output { json })
        }
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
