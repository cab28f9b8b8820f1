//! A broker of the benchmark's own.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/kafka");

/// Stops, and its data goes, when this is dropped or the process dies.
pub(super) struct Broker {
    pub(super) address: String,
    /// A shell that cleans up when its input closes. It has its own process group, so it outlives a Ctrl-C.
    guard: Child,
}

impl Broker {
    pub(super) fn start(stock: bool) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("millstream-broker-").tempdir()?.keep();
        let guard = Command::new("sh")
            .args(["-c", r#"read -r _; "$0" stop "$1"; rm -rf "$1""#, SCRIPT])
            .arg(&dir)
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let mut broker = Self { address: String::new(), guard };

        let mut start = Command::new(SCRIPT);
        start.arg("start").arg(&dir).arg("free").args(stock.then_some("--stock"));
        let output = start.stderr(Stdio::inherit()).output().context(SCRIPT)?;
        ensure!(output.status.success(), "cannot start a broker");
        broker.address = String::from_utf8(output.stdout)?.trim().to_owned();
        Ok(broker)
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        // Waiting closes the guard's input first. It reports its own failures.
        let _ = self.guard.wait();
    }
}
