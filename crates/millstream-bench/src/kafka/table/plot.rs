//! Each side's latency at each percentile, as an SVG picture.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::row::Row;
use super::side::Side;
use super::trial::Outcome;
use crate::engine::median;
use crate::kafka::referee::report::Timing;

const PERCENTILES: [&str; 4] = ["median", "p99", "p99.5", "p99.9"];
const SIDES: [(Side, RGBColor); 4] = [
    (Side::Flink, RGBColor(0xB8, 0x32, 0x32)),
    (Side::KafkaStreams, RGBColor(0xC0, 0x7A, 0x10)),
    (Side::Bare, RGBColor(0x80, 0x88, 0x90)),
    (Side::Millstream, RGBColor(0x2B, 0x6C, 0xB0)),
];
const FONT: (&str, u32) = ("sans-serif", 18);

/// The median of the runs that passed, for each of [`PERCENTILES`].
fn curve(outcomes: &[Outcome], side: Side) -> Option<[f64; 4]> {
    let runs = outcomes.iter().filter(|outcome| outcome.row == Row::ExactlyOnce && outcome.side == side);
    let runs = Vec::from_iter(runs.filter_map(|outcome| match outcome.passed()?.timing {
        Some(Timing::Paced { p50_ms, p99_ms, p995_ms, p999_ms, .. }) => Some([p50_ms, p99_ms, p995_ms, p999_ms]),
        _ => None,
    }));
    (!runs.is_empty()).then(|| std::array::from_fn(|place| median(runs.iter().map(|run| run[place]).collect())))
}

pub(super) fn write(path: &Path, outcomes: &[Outcome]) -> Result<()> {
    let curves = SIDES.iter().filter_map(|&(side, colour)| Some((side, colour, curve(outcomes, side)?)));
    let curves = Vec::from_iter(curves);
    let top = curves.iter().flat_map(|(_, _, curve)| *curve).fold(10.0, f64::max) * 2.0;
    let ticks = (0..6).flat_map(|power| [1.0, 3.0].map(|step| step * 10f64.powi(power))).filter(|&tick| tick < top);

    let area = SVGBackend::new(path, (860, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let (above, legend) = area.split_vertically(386);
    let mut chart = ChartBuilder::on(&above)
        .caption("Kafka to Kafka, exactly once, 10,000 events/s", ("sans-serif", 21))
        .margin(14)
        .x_label_area_size(34)
        .y_label_area_size(70)
        .build_cartesian_2d(
            -0.5..PERCENTILES.len() as f64 - 0.5,
            (1.0..top).log_scale().with_key_points(ticks.collect()),
        )?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(0xE4, 0xE7, 0xEB))
        .label_style(FONT)
        .x_labels(PERCENTILES.len())
        .x_label_formatter(&|&place| PERCENTILES.get(place.round() as usize).copied().unwrap_or_default().to_owned())
        .y_desc("latency in ms (logarithmic)")
        .y_label_formatter(&|millis| millis.to_string())
        .draw()?;
    const WIDTH: f64 = 0.2;
    for (index, &(side, colour, curve)) in curves.iter().rev().enumerate() {
        let left = |place: usize| place as f64 + WIDTH * (index as f64 - curves.len() as f64 / 2.0);
        let bars = curve.iter().enumerate().map(|(place, &millis)| {
            Rectangle::new([(left(place), 1.0), (left(place) + WIDTH * 0.92, millis.max(1.0))], colour.filled())
        });
        chart.draw_series(bars)?;
        let x = 110 + 180 * index as i32;
        legend.draw(&Rectangle::new([(x, 8), (x + 14, 22)], colour.filled()))?;
        legend.draw(&Text::new(side.title(), (x + 22, 9), FONT))?;
        let centred = TextStyle::from(("sans-serif", 16)).pos(Pos::new(HPos::Center, VPos::Bottom));
        chart.draw_series(curve.iter().enumerate().map(|(place, &millis)| {
            let text = format!("{millis:.*}", usize::from(millis < 10.0));
            Text::new(text, (left(place) + WIDTH * 0.46, millis.max(1.0) * 1.05), centred.clone())
        }))?;
    }
    Ok(area.present()?)
}
