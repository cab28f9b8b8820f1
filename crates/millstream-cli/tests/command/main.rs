//! Tests of the real binary, on real files, with real signals.

#![cfg(test)]

mod damaged_state;
mod demo;
mod desk;
mod files_changed;
mod kills;
mod run;
mod signals;
mod state;
mod usage;
