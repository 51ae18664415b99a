//! The pages of the built-in benchmarks.
