//! The system under test: all its processes.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::subject::Subject;

pub(super) struct Monitor(Vec<Mutex<Subject>>);

/// The CPU time used up to a moment.
pub(super) struct Usage {
    at: Instant,
    pub(super) cpu_s: Option<f64>,
}

impl Usage {
    pub(super) fn cores_since(&self, earlier: &Self) -> Option<f64> {
        let cores = (self.cpu_s? - earlier.cpu_s?) / (self.at - earlier.at).as_secs_f64();
        cores.is_finite().then(|| (cores * 1e4).round() / 1e4)
    }
}

impl Monitor {
    pub(super) fn start(commands: impl Iterator<Item = Vec<String>>) -> Result<Self> {
        commands.map(|words| Subject::start(words).map(Mutex::new)).collect::<Result<_>>().map(Self)
    }

    /// Kills the instance whose turn it is, and returns when it was started again.
    pub(super) fn restart(&self, turn: usize) -> Result<Instant> {
        self.instance(turn).restart()
    }

    pub(super) fn freeze(&self, turn: usize, time: Duration) -> Result<()> {
        self.instance(turn).signal("STOP")?;
        sleep(time);
        self.instance(turn).signal("CONT")
    }

    pub(super) fn usage(&self) -> Usage {
        let each = self.instances().filter_map(|subject| subject.cpu_seconds());
        Usage { cpu_s: each.reduce(|sum, seconds| sum + seconds), at: Instant::now() }
    }

    pub(super) fn peak_mib(&self) -> Option<u64> {
        self.instances().filter_map(|subject| subject.peak_mib()).max()
    }

    pub(super) fn exited(&self) -> usize {
        self.instances().map(|mut subject| usize::from(subject.has_exited())).sum()
    }

    fn instance(&self, turn: usize) -> MutexGuard<'_, Subject> {
        self.0[turn % self.0.len()].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn instances(&self) -> impl Iterator<Item = MutexGuard<'_, Subject>> {
        (0..self.0.len()).map(|turn| self.instance(turn))
    }
}
