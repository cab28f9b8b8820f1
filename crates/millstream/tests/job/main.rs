//! Jobs in memory and under the test driver, through the public API.

#![allow(clippy::unwrap_used)]

mod billing;
mod branches;
mod channels;
mod driver;
mod failures;
mod faults;
mod flow;
mod graph;
mod handle;
mod model;
mod operators;
mod shapes;
#[path = "../support/mod.rs"]
mod support;
mod types;
