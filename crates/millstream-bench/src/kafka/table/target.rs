//! The figures, and what each must be.

use super::row::Row;
use super::side::Side;
use crate::bound::Bound;
use crate::kafka::referee::report::{Report, Timing};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Figure {
    Mean,
    Tail,
    Rate,
    Cores,
    Memory,
    Backlog,
    CatchUp,
    Recovery,
    Restart,
    IdleCommits,
    IdleCpu,
}

impl Figure {
    /// Its name, its unit and its decimal places.
    pub(super) fn style(self) -> (&'static str, &'static str, usize) {
        match self {
            Self::Mean => ("mean", " ms", 2),
            Self::Tail => ("p99.5", " ms", 1),
            Self::Rate => ("rate", " events/s", 0),
            Self::Cores => ("CPU", " cores", 2),
            Self::Memory => ("peak memory", " MiB", 0),
            Self::Backlog => ("backlog", " events", 0),
            Self::CatchUp => ("catching up", " ms", 0),
            Self::Recovery => ("from catching up to normal latency", " ms", 0),
            Self::Restart => ("first answer (a run's slowest)", " ms", 0),
            Self::IdleCommits => ("growth of the log", " records", 0),
            Self::IdleCpu => ("CPU", "% of a core", 2),
        }
    }

    pub(super) fn of(self, report: &Report) -> Option<f64> {
        match (self, &report.timing) {
            (Self::Mean, Some(Timing::Paced { mean_ms, .. })) => Some(*mean_ms),
            (Self::Tail, Some(Timing::Paced { p995_ms, .. })) => Some(*p995_ms),
            (Self::Rate, Some(Timing::Drained { events_per_s })) => Some(*events_per_s),
            (Self::Mean | Self::Tail | Self::Rate, _) => None,
            (Self::Cores, _) => report.cores,
            (Self::Memory, _) => report.peak_mib.map(|mib| mib as f64),
            (Self::Backlog, _) => Some(report.burst.as_ref()?.backlog as f64),
            (Self::CatchUp, _) => Some(report.burst.as_ref()?.catch_up_ms),
            // A run that never came back to normal must count against the median, not drop out of it.
            (Self::Recovery, _) => Some(report.burst.as_ref()?.recovery_ms.unwrap_or(f64::INFINITY)),
            (Self::Restart, _) => report.restarts_ms.iter().copied().reduce(f64::max),
            (Self::IdleCommits, _) => Some(report.idle.as_ref()?.log_growth? as f64),
            (Self::IdleCpu, _) => Some(report.idle.as_ref()?.cores? * 100.0),
        }
    }
}

/// A bound on a figure of millstream's or, with another side, on the ratio to that side's.
pub(super) type Target = (Figure, Bound, Option<Side>);

pub(super) fn targets(row: Row) -> &'static [Target] {
    use {Bound::*, Figure::*, Side::*};
    match row {
        Row::ExactlyOnce => &[
            (Mean, AtMost(1.1), Some(Bare)),
            (Mean, AtMost(0.6), Some(KafkaStreams)),
            (Tail, AtMost(0.6), Some(KafkaStreams)),
            (Mean, AtMost(0.1), Some(Flink)),
            (Tail, AtMost(0.1), Some(Flink)),
            (Mean, Under(10.0), None),
            (Tail, Under(20.0), None),
        ],
        Row::Rules => &[(Mean, AtMost(1.15), Some(PositionOnly)), (Tail, AtMost(1.15), Some(PositionOnly))],
        Row::AtLeastOnce => &[(Mean, AtMost(1.1), Some(Bare)), (Cores, AtMost(1.0 / 3.0), Some(Flink))],
        Row::Drain => &[(Rate, AtLeast(1.5), Some(Flink)), (Memory, AtMost(512.0), None)],
        Row::Fast => &[(Tail, Under(100.0), None)],
        Row::Burst => &[(Recovery, AtMost(1_000.0), None)],
        Row::Restart => &[(Restart, AtMost(2_000.0), None)],
        Row::Idle => &[(IdleCommits, AtMost(0.0), None), (IdleCpu, Under(1.0), None)],
    }
}

/// The figures that are shown for each side of a row.
pub(super) fn figures(row: Row) -> &'static [Figure] {
    use Figure::*;
    match row {
        Row::ExactlyOnce | Row::Rules | Row::AtLeastOnce | Row::Fast => &[Mean, Tail, Cores],
        Row::Drain => &[Rate, Cores, Memory],
        Row::Burst => &[Backlog, CatchUp, Recovery],
        Row::Restart => &[Restart],
        Row::Idle => &[IdleCommits, IdleCpu],
    }
}
