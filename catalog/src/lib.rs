//! Descriptions of benchmarks and systems: what they are called, how they start, which parameters
//! they take and what they measure. This crate does not know how anything runs.

mod catalog;
mod container;
mod download;
mod endpoint;
mod error;
mod kpi;
mod lending;
mod marks;
mod model;
mod names;
mod parameter;
mod paths;
mod setup;
mod toml;
pub mod turtle;
mod value;

pub use catalog::Catalog;
pub use container::{Container, Endpoint, Limits, Probe, check_image, check_privilege};
pub use download::Download;
pub use endpoint::is_url;
pub use error::{InputError, ReadError};
pub use kpi::{Better, Kpi, platform_kpis};
pub use marks::fill_marks;
pub use model::{Benchmark, Concurrency, Description, File, Launch, MAIN_ROLE, Program, System};
pub use names::{advice, check_name, list};
pub use parameter::{Kind, Parameter, Parameters, SECRET_PREFIX, Values};
pub use paths::PathValue;
pub use setup::Setup;
pub use value::{json_number, parse_duration};
