//! The referee's JSON line.

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) events: usize,
    pub(crate) missing: usize,
    pub(crate) doubled: usize,
    pub(crate) wrong: usize,
    pub(crate) reordered: usize,
    pub(crate) faults: usize,
    pub(crate) exited: usize,
    pub(crate) timing: Option<Timing>,
    /// CPU time of the processes alive at the end, from their start.
    pub(crate) cpu_s: f64,
    pub(crate) peak_mib: Option<u64>,
    /// Cores in use from the first timed answer to the last. None if a process was restarted.
    pub(crate) cores: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) burst: Option<Burst>,
    /// For each restart, the time until an event sent after it was answered. No earlier process can have done that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) restarts_ms: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) idle: Option<Idle>,
}

impl Report {
    pub(crate) fn correct(&self) -> bool {
        self.missing + self.doubled + self.wrong + self.reordered == 0
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Timing {
    Paced { mean_ms: f64, p50_ms: f64, p99_ms: f64, p995_ms: f64, p999_ms: f64, max_ms: f64 },
    Drained { events_per_s: f64 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Burst {
    /// The median latency before the burst.
    pub(crate) normal_ms: f64,
    /// The burst's events that had no answer yet when the last was sent. Few means that the monitor kept up.
    pub(crate) backlog: usize,
    /// From the burst to the last of its answers.
    pub(crate) catch_up_ms: f64,
    /// From then until latency was normal, in steps of 100 ms. None if the run ended first.
    pub(crate) recovery_ms: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Idle {
    /// The offsets that the job's log grew by: none without a commit, one or more with each. None if it has no log.
    pub(crate) log_growth: Option<i64>,
    pub(crate) cores: Option<f64>,
}
