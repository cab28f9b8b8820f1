//! The tables.

use clap::ValueEnum;

use super::row::Row;
use super::side::Side;
use super::target::{Figure, Target, figures, targets};
use super::trial::Outcome;

const NONE: &str = "not measured";

/// The runs of one side on one row.
struct Runs<'a>(Vec<&'a Outcome>);

impl<'a> Runs<'a> {
    fn of(outcomes: &'a [Outcome], row: Row, side: Side) -> Self {
        Self(outcomes.iter().filter(|outcome| outcome.row == row && outcome.side == side).collect())
    }

    fn failed(&self) -> usize {
        self.0.iter().filter(|outcome| outcome.passed().is_none()).count()
    }

    /// The least, the median and the greatest, of the runs that passed.
    fn spread(&self, figure: Figure) -> Option<[f64; 3]> {
        let mut values: Vec<_> = self.0.iter().filter_map(|outcome| figure.of(outcome.passed()?)).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        Some([values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]])
    }

    fn median(&self, figure: Figure) -> Option<f64> {
        self.spread(figure).map(|[_, median, _]| median)
    }
}

/// Each target with its verdict, and then each side's figures.
pub(super) fn tables(rows: &[Row], outcomes: &[Outcome]) -> String {
    let mut text =
        String::from("| Work | Target | millstream | Other side | Ratio | Met |\n|---|---|--:|--:|--:|---|\n");
    for &row in rows {
        text.extend(targets(row).iter().map(|target| verdict(row, *target, outcomes)));
    }
    text += "\n| Work | Side | Runs | Events a run | Median (least to greatest) |\n|---|---|--:|--:|---|\n";
    for &row in rows {
        text.extend(Side::value_variants().iter().filter_map(|side| detail(row, *side, outcomes)));
    }
    text
}

fn verdict(row: Row, (figure, bound, other): Target, outcomes: &[Outcome]) -> String {
    let runs = Runs::of(outcomes, row, Side::Millstream);
    let ours = runs.median(figure);
    let theirs = other.map(|side| Runs::of(outcomes, row, side).median(figure));
    let ratio = ours.zip(theirs.flatten()).map(|(ours, theirs)| ours / theirs);
    let met = match if other.is_some() { ratio } else { ours } {
        _ if runs.failed() > 0 => "**a run failed**",
        Some(value) if bound.holds(value) => "yes",
        Some(_) => "**no**",
        None => NONE,
    };

    let (name, unit, _) = figure.style();
    let scale = other.map_or(unit.to_owned(), |side| format!(" × {}", side.title()));
    let cell = |value: Option<f64>| value.map_or(NONE.to_owned(), |value| quantity(figure, value));
    format!(
        "| {} | {name} {bound}{scale} | {} | {} | {} | {met} |\n",
        row.title(),
        cell(ours),
        theirs.map(cell).unwrap_or_default(),
        ratio.map(|ratio| format!("{ratio:.3}")).unwrap_or_default(),
    )
}

fn detail(row: Row, side: Side, outcomes: &[Outcome]) -> Option<String> {
    let runs = Runs::of(outcomes, row, side);
    let timed = || runs.0.iter().map(|outcome| outcome.timed);
    let events = match (timed().min()?, timed().max()?) {
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    let count = match runs.failed() {
        0 => runs.0.len().to_string(),
        failed => format!("{}, **{failed} failed**", runs.0.len()),
    };
    // A peer's heap has a fixed size, so its memory says nothing.
    let shown = figures(row).iter().filter(|figure| **figure != Figure::Memory || side.peer().is_none());
    let cells: Vec<_> = shown
        .filter_map(|&figure| {
            let ((name, _, places), [least, median, most]) = (figure.style(), runs.spread(figure)?);
            let range = if least < most { format!(" ({least:.places$} to {most:.places$})") } else { String::new() };
            Some(format!("{name} {}{range}", quantity(figure, median)))
        })
        .collect();
    Some(format!("| {} | {} | {count} | {events} | {} |\n", row.title(), side.title(), cells.join("; ")))
}

fn quantity(figure: Figure, value: f64) -> String {
    let (_, unit, places) = figure.style();
    if value.is_finite() { format!("{value:.places$}{unit}") } else { "never".to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::referee::report::{Burst, Report, Timing};

    fn outcome(row: Row, side: Side, report: Report) -> Outcome {
        Outcome { row, side, stock: false, timed: 10, report: Some(report) }
    }

    fn drained(side: Side, events_per_s: f64, doubled: usize) -> Outcome {
        let timing = Some(Timing::Drained { events_per_s });
        outcome(Row::Drain, side, Report { timing, doubled, peak_mib: Some(600), ..Report::default() })
    }

    #[test]
    fn targets_are_judged_on_medians() {
        let ours = [900.0, 100.0, 300.0].map(|rate| drained(Side::Millstream, rate, 0));
        let theirs = [150.0, 250.0].map(|rate| drained(Side::Flink, rate, 0));
        let text = tables(&[Row::Drain, Row::Idle], &ours.into_iter().chain(theirs).collect::<Vec<_>>());
        assert!(text.contains("| rate at least 1.5 × Flink | 300 events/s | 200 events/s | 1.500 | yes |"), "{text}");
        assert!(text.contains("| peak memory at most 512 MiB | 600 MiB |  |  | **no** |"), "{text}");
        assert!(text.contains("| CPU under 1% of a core | not measured |  |  | not measured |"), "{text}");
        assert!(text.contains("| Flink | 2 | 10 | rate 200 events/s (150 to 250) |"), "{text}");
    }

    #[test]
    fn no_target_is_met_with_a_wrong_run() {
        let runs = [drained(Side::Millstream, 9.0, 0), drained(Side::Millstream, 9.0, 1), drained(Side::Flink, 1.0, 0)];
        let text = tables(&[Row::Drain], &runs);
        assert!(!text.contains("yes") && text.contains("| 2, **1 failed** |"), "{text}");
    }

    #[test]
    fn a_run_that_never_recovers_counts() {
        let runs = [Some(0.0), None, None].map(|recovery_ms| {
            let burst = Some(Burst { normal_ms: 5.0, backlog: 9, catch_up_ms: 9.0, recovery_ms });
            outcome(Row::Burst, Side::Millstream, Report { burst, ..Report::default() })
        });
        assert!(tables(&[Row::Burst], &runs).contains("| never |  |  | **no** |"));
    }
}
