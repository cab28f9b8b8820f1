//! The sources and sinks that come with the crate. They depend on `connect` and `model` alone, as a user's would.

pub mod file;
pub mod format;
pub mod stdio;
