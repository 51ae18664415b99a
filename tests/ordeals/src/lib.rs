//! What tests put the code through: damaged input and full disks.

mod disk;
mod mutation;

pub use disk::SmallDisk;
pub use mutation::{fuzz, fuzz_text, mutate, nested, seeds};
