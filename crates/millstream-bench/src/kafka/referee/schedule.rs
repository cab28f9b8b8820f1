//! When each event is due.

use std::ops::Range;
use std::time::Duration;

/// Event 0 goes first, alone, to learn that the monitor is up. Then come the warm-up and the timed events.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub(super) warmup: usize,
    pub(super) events: usize,
    pub(super) burst: usize,
    /// Zero for a backlog, where nothing is due at any time.
    pub(super) rate: usize,
}

impl Schedule {
    pub(super) fn paced(&self) -> bool {
        self.rate > 0
    }

    pub(super) fn total(&self) -> usize {
        1 + self.warmup + self.events + self.burst
    }

    pub(super) fn timed(&self) -> Range<usize> {
        1 + self.warmup..self.total()
    }

    pub(super) fn burst(&self) -> Range<usize> {
        let first = self.timed().start + self.events / 4;
        first..first + self.burst
    }

    /// How long after event 1 a later event is due. Latency counts from then, so a stalled sender hides nothing.
    pub(super) fn due(&self, sequence: usize) -> Duration {
        let in_burst = sequence.saturating_sub(self.burst().start).min(self.burst);
        Duration::from_millis(((sequence - 1 - in_burst) * 1_000 / self.rate) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_due_at_once_and_delays_nothing() {
        let schedule = Schedule { warmup: 1, events: 4, burst: 3, rate: 100 };
        let due: Vec<_> = (1..schedule.total()).map(|sequence| schedule.due(sequence).as_millis()).collect();
        assert_eq!(due, [0, 10, 20, 20, 20, 20, 30, 40]);
        assert_eq!(schedule.burst(), 3..6);
    }
}
