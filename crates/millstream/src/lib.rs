//! Stateful stream processing: each event answered at once, and exactly once.

#![allow(dead_code, unused_imports)]

pub mod connect;
mod connectors;
mod model;

pub use connectors::{file, format, stdio};
pub use model::{BoxError, CommitId, Data, Error, ErrorKind, Failure, Origin};
