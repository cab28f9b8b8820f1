//! The latencies of a run, and their histogram as text.

use std::fmt;
use std::time::Duration;

use hdrhistogram::{CreationError, Histogram};
use indicatif::HumanCount;

pub(super) const TARGET_MICROS: u64 = 20_000;
const MAX_MICROS: u64 = 24 * 3600 * 1_000_000;
const BAR_WIDTH: u64 = 44;

pub(super) struct Latency {
    /// To three significant digits.
    micros: Histogram<u64>,
    /// From when the first message was due to the last answer.
    pub(super) span: Duration,
}

/// How many answers took at least `from` microseconds, and less than `to`.
#[derive(Debug, PartialEq)]
pub(super) struct Bin {
    pub(super) from: u64,
    pub(super) to: u64,
    pub(super) count: u64,
}

impl Latency {
    pub(super) fn new() -> Result<Self, CreationError> {
        Histogram::new_with_max(MAX_MICROS, 3).map(|micros| Self { micros, span: Duration::ZERO })
    }

    pub(super) fn record(&mut self, latency: Duration) {
        self.micros.saturating_record(latency.as_micros().try_into().unwrap_or(u64::MAX));
    }

    pub(super) fn count(&self) -> u64 {
        self.micros.len()
    }

    /// Bins that widen by about a half each, from the first that holds an answer to the last.
    pub(super) fn bins(&self) -> Vec<Bin> {
        let edges = (1..=11).flat_map(|power| [10, 15, 20, 30, 50, 70].map(|step| step * 10u64.pow(power) / 10));
        let mut from = 0;
        let mut bins: Vec<Bin> = edges.map(|to| Bin { from: std::mem::replace(&mut from, to), to, count: 0 }).collect();
        for value in self.micros.iter_recorded() {
            if let Some(bin) = bins.iter_mut().find(|bin| value.value_iterated_to() < bin.to) {
                bin.count += value.count_at_value();
            }
        }
        bins.truncate(bins.iter().rposition(|bin| bin.count > 0).map_or(0, |last| last + 1));
        bins.into_iter().skip_while(|bin| bin.count == 0).collect()
    }

    /// The mean, the percentiles and the share under the target, each with its name.
    pub(super) fn figures(&self) -> Vec<(String, String)> {
        let time = |micros: f64| format!("{:.2} ms", micros / 1000.0);
        let mut figures = vec![("mean".to_owned(), time(self.micros.mean()))];
        for percentile in [50.0, 90.0, 99.0, 99.5, 99.9] {
            figures.push((format!("p{percentile}"), time(self.micros.value_at_percentile(percentile) as f64)));
        }
        figures.push(("max".to_owned(), time(self.micros.max() as f64)));

        // Rounded down, so that 100% means every one.
        let under: u64 = self.bins().iter().filter(|bin| bin.to <= TARGET_MICROS).map(|bin| bin.count).sum();
        let share = u128::from(under) * 10_000 / u128::from(self.count().max(1));
        figures.push((format!("under {} ms", millis(TARGET_MICROS)), format!("{}.{:02}%", share / 100, share % 100)));
        figures
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bins = self.bins();
        let tallest = bins.iter().map(|bin| bin.count).fold(1, u64::max);
        for bin in bins {
            let range = format!("{} to {} ms", millis(bin.from), millis(bin.to));
            let bar = "#".repeat((bin.count * BAR_WIDTH).div_ceil(tallest) as usize);
            writeln!(f, "{}", format!("{range:>18} {:>10}  {bar}", HumanCount(bin.count).to_string()).trim_end())?;
        }
        writeln!(f)?;
        self.figures().iter().try_for_each(|(name, value)| writeln!(f, "{name:>18} {value:>10}"))
    }
}

pub(super) fn millis(micros: u64) -> f64 {
    micros as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(micros: impl IntoIterator<Item = u64>) -> Latency {
        let mut latency = Latency::new().unwrap();
        micros.into_iter().for_each(|micros| latency.record(Duration::from_micros(micros)));
        latency
    }

    #[test]
    fn each_answer_falls_in_one_bin() {
        let bin = |from, to, count| Bin { from, to, count };
        assert_eq!(of([500, 699, 1000]).bins(), [bin(500, 700, 2), bin(700, 1000, 0), bin(1000, 1500, 1)]);
        assert_eq!(of([0, 7, u64::MAX]).bins().iter().map(|bin| bin.count).sum::<u64>(), 3);
    }

    #[test]
    fn one_slow_answer_in_many_shows() {
        let figures = of(std::iter::repeat_n(1000, 99_999).chain([20_000])).figures();
        let figure = |name: &str| figures.iter().find(|figure| figure.0 == name).unwrap().1.as_str();
        assert_eq!([figure("mean"), figure("p99.9"), figure("under 20 ms")], ["1.00 ms", "1.00 ms", "99.99%"]);
        assert!(figure("max").starts_with("20.0"));
    }
}
