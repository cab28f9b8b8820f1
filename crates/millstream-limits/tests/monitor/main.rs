//! The monitor from FIX bytes to answers and the book, through its public API.

#![allow(clippy::unwrap_used)]

mod cases;
mod identity;
mod input;
mod lifecycle;
mod model;
mod output;
mod refusals;
mod spreads;
mod support;
