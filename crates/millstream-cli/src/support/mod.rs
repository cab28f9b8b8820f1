//! What every subcommand needs of the process: its options, exit code, logs, signals, safe paths and Kafka.
//!
//! It depends on no subcommand.

pub(crate) mod console;
pub(crate) mod exit;
pub(crate) mod kafka;
pub(crate) mod logs;
pub(crate) mod options;
pub(crate) mod paths;
pub(crate) mod signals;
pub(crate) mod whole_file;
