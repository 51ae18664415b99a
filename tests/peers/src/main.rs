//! Runs the same workloads through Smial and its peers, and prints the ratios beside the targets.

mod archive;
mod bench;
mod broker;
mod cases;
mod containers;
mod files;
mod fleet;
mod gateway;
mod geographica;
mod http;
mod measure;
mod nats;
mod other_languages;
mod pages;
mod process;
mod rabbitmq;
mod smial;
mod submissions;
mod table;
mod workload;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::bench::Bench;
use crate::cases::Case;
use crate::measure::Method;
use crate::table::Row;

/// As in `smial`, since the gateway and the fleet run in this program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the same workloads through Smial and its peers, on loopback, and prints a Markdown table
#[derive(Parser)]
#[command(subcommand_negates_reqs = true, args_conflicts_with_subcommands = true)]
struct Arguments {
    /// The `smial` program to measure
    #[arg(long, value_name = "PATH", required = true)]
    smial: Option<PathBuf>,
    /// Measure only these cases [default: all]
    #[arg(long, value_name = "CASE", value_delimiter = ',')]
    only: Vec<Case>,
    /// A folder on the disk to measure [default: this program's, as /tmp may be in memory]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    #[command(flatten)]
    method: Method,
    #[command(subcommand)]
    job: Option<Job>,
}

/// Its other jobs. It starts the hidden ones of itself.
#[derive(clap::Subcommand)]
enum Job {
    #[command(hide = true)]
    NatsClient(broker::Job),
    #[command(hide = true)]
    Gateway,
    #[command(hide = true)]
    Fleet(fleet::agents::Fleet),
    /// Write 100,000 results to this folder, for `smial import`
    Archive { folder: PathBuf },
}

fn main() -> Result<()> {
    let Arguments { smial, only, scratch, method, job } = Arguments::parse();
    match job {
        Some(Job::NatsClient(job)) => return nats::client::run(&job),
        Some(Job::Gateway) => return gateway::main(),
        Some(Job::Archive { folder }) => return archive::write(&folder).map(drop),
        Some(Job::Fleet(fleet)) => return fleet.run(),
        None => {}
    }
    let smial = smial.context("name the program to measure with --smial")?;
    let smial = smial.canonicalize().with_context(|| format!("cannot find {}", smial.display()))?;
    let scratch = scratch.unwrap_or(std::env::current_exe()?.with_file_name(""));
    let mut bench = Bench::new(smial, &scratch, method)?;

    let (mut rows, mut failures) = (Vec::new(), 0);
    for case in if only.is_empty() { Case::value_variants() } else { &only } {
        eprintln!("{case}");
        rows.extend(case.measure(&mut bench).unwrap_or_else(|error| {
            eprintln!("  failed: {error:#}");
            failures += 1;
            vec![Row::failed(case)]
        }));
    }
    print!("{}", table::markdown(&rows));
    ensure!(failures == 0, "{failures} of the cases could not be measured");
    Ok(())
}
