//! Tests of the real binary, on real files, with real signals, and against a real broker.

#![cfg(test)]

mod damaged_state;
mod demo;
mod desk;
mod files_changed;
mod kafka;
mod kills;
mod run;
mod signals;
mod state;
mod usage;
