//! One process of the system under test.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};

/// A running command, killed when dropped. The command must be the process itself or `exec` it.
pub(super) struct Subject {
    words: Vec<String>,
    child: Child,
}

impl Subject {
    pub(super) fn start(words: Vec<String>) -> Result<Self> {
        let child = Command::new(&words[0])
            .args(&words[1..])
            .stdout(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start {}", words[0]))?;
        Ok(Self { words, child })
    }

    /// Kills the process with SIGKILL, if it still runs, and starts the same command again. Returns the moment between.
    pub(super) fn restart(&mut self) -> Result<Instant> {
        self.stop();
        let dead = Instant::now();
        *self = Self::start(self.words.clone())?;
        Ok(dead)
    }

    pub(super) fn signal(&self, name: &str) -> Result<()> {
        Command::new("kill").args(["-s", name, &self.child.id().to_string()]).status()?;
        Ok(())
    }

    pub(super) fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// User and system time so far. Linux counts it in hundredths of a second.
    pub(super) fn cpu_seconds(&self) -> Option<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).ok()?;
        let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        Some(ticks.filter_map(|field| field.parse::<f64>().ok()).sum::<f64>() / 100.0)
    }

    pub(super) fn peak_mib(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(kib.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
    }

    fn stop(&mut self) {
        // Both fail only when the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        self.stop();
    }
}
