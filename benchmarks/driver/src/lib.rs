//! The HTTP driver: it puts requests to a URL, in a closed or an open loop, and records each.
//!
//! A [`Server`] builds [`Request`]s, and a [`Connection`] exchanges them for replies that a
//! [`Reader`] judges. A [`Crew`] runs many [`Client`]s under a [`Load`], a [`Team`] keeps several
//! drivers in step, and a [`Tally`] sums up the sealed records.

mod access;
mod auth;
mod connection;
mod crew;
mod doubt;
mod failure;
mod greeting;
mod link;
mod log;
mod reply;
mod request;
mod section;
mod server;
mod tally;
mod team;
mod timer;
mod times;

use smial_sdk::{Benchmark, Result};

pub use access::{Access, AccessParameters, Credentials, header_name};
pub use connection::{Connection, Exchange, Reader, Trace};
pub use crew::{Arrivals, Client, Crew, Load, Turn};
pub use doubt::doubt_about;
pub use failure::{Failure, FailureKind};
pub use greeting::Greeting;
pub use log::{Log, Notes};
pub use reply::Reply;
pub use request::{Body, Request};
pub use section::with_entries;
pub use server::{Protocol, Server};
pub use tally::{Tally, Verdict, merge_maps};
pub use team::Team;

/// Runs a benchmark's program, and makes its error the cause that the experiment shows.
pub fn main(program: impl FnOnce(&Benchmark) -> Result<()>) -> Result<()> {
    let benchmark = Benchmark::connect()?;
    program(&benchmark).or_else(|error| benchmark.fail(format!("{error:#}")).and(Err(error)))
}

/// A runtime for one thread, on which a connection's task wakes its client without a system call.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
