//! Files, standard streams and their formats, through real jobs and real files.

#![allow(clippy::unwrap_used)]

mod chunking;
mod follow;
mod formats;
mod pipes;
#[cfg(feature = "store")]
mod restart;
#[cfg(feature = "store")]
mod sink;
#[path = "../support/mod.rs"]
mod support;
