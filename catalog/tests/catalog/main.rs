//! The catalog through its public interface.

mod containers;
mod extending;
mod reading;
mod setting_up;
mod turtle;
