//! The latencies as one page that needs no other file.

use plotters::prelude::*;

use super::latency::{Latency, TARGET_MICROS, millis};

const BAR: RGBColor = RGBColor(0x2B, 0x6C, 0xB0);
const TARGET: RGBColor = RGBColor(0xB8, 0x32, 0x32);
const GRID: RGBColor = RGBColor(0xE4, 0xE7, 0xEB);

/// `run` and `until` are words of ours on what was measured. Nothing on the page comes from a user.
pub(super) fn page(latency: &Latency, run: &str, until: &str) -> anyhow::Result<String> {
    let figures = latency.figures();
    let figures: String =
        figures.iter().map(|(name, value)| format!("<div><dt>{name}</dt><dd>{value}</dd></div>")).collect();
    let page =
        include_str!("report.html").replace("{run}", run).replace("{until}", until).replace("{figures}", &figures);
    Ok(page.replace("{plot}", &plot(latency)?))
}

fn plot(latency: &Latency) -> anyhow::Result<String> {
    let bins = latency.bins();
    let share = |count: u64| 100.0 * count as f64 / latency.count() as f64;
    // A logarithmic axis has no zero, and the target stays in view wherever the answers lie.
    let at = |micros: u64| millis(micros.max(7));
    let left = at(bins.first().map_or(0, |bin| bin.from).min(TARGET_MICROS / 2)) / 1.5;
    let right = at(bins.last().map_or(0, |bin| bin.to).max(TARGET_MICROS * 2)) * 1.5;
    let top = bins.iter().map(|bin| share(bin.count)).fold(1.0, f64::max) * 1.1;
    let ticks = (1..=11).flat_map(|power| [1, 2, 5].map(|step| millis(step * 10u64.pow(power))));
    let ticks: Vec<f64> = ticks.filter(|tick| (left..right).contains(tick)).collect();

    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (860, 420)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(12)
            .x_label_area_size(52)
            .y_label_area_size(64)
            .build_cartesian_2d((left..right).log_scale().with_key_points(ticks), 0.0..top)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .label_style(("sans-serif", 17))
            .x_desc("latency in milliseconds (logarithmic)")
            .y_desc("share of answers")
            .x_label_formatter(&|millis| millis.to_string())
            .y_label_formatter(&|share| format!("{share}%"))
            .y_labels(6)
            .draw()?;
        chart.draw_series(bins.iter().filter(|bin| bin.count > 0).map(|bin| {
            // The rare slow answers are the ones that matter, so no bar is too low to see.
            let height = share(bin.count).max(top / 150.0);
            let mut bar = Rectangle::new([(at(bin.from), 0.0), (at(bin.to), height)], BAR.filled());
            bar.set_margin(0, 0, 1, 1);
            bar
        }))?;
        let target = at(TARGET_MICROS);
        chart.draw_series(LineSeries::new([(target, 0.0), (target, top)], TARGET.stroke_width(2)))?;
        let font = ("sans-serif", 17).into_font().color(&TARGET);
        chart.draw_series([Text::new(format!("{target} ms"), (target * 1.06, top * 0.98), font)])?;
        area.present()?;
    }
    Ok(svg)
}
