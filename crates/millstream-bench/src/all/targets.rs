//! Judging targets by the lines of JSON that the benchmarks printed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::bound::Bound;

/// A figure is written `step/field`, with more of the path if the field is nested. It is the median over all lines of that
/// step. A `step:text` takes only the lines that have that text as a value.
type Figure = &'static str;

pub(super) struct Target {
    pub(super) work: &'static str,
    pub(super) ours: Figure,
    pub(super) other: Option<Figure>,
    pub(super) rule: Rule,
}

pub(super) enum Rule {
    /// On the ratio to the other figure if there is one, or else on ours.
    Of(Bound),
    /// On how much ours exceeds the other.
    Excess(Bound),
    /// It is only shown.
    None,
}

#[derive(Default)]
pub(super) struct Lines(BTreeMap<&'static str, Vec<Value>>);

impl Lines {
    pub(super) fn add(&mut self, step: &'static str, line: Value) {
        self.0.entry(step).or_default().push(line);
    }

    /// The least, the median and the greatest.
    fn spread(&self, figure: Figure) -> Option<[f64; 3]> {
        let (step, path) = figure.split_at(figure.find('/')?);
        let (step, wanted) = step.split_once(':').map_or((step, None), |(step, wanted)| (step, Some(wanted)));
        let has = |line: &Value, wanted| {
            let mut values = line.as_object().into_iter().flat_map(|fields| fields.values());
            values.any(|value| value.to_string().trim_matches('"') == wanted)
        };
        let lines = self.0.get(step)?.iter().filter(|line| wanted.is_none_or(|wanted| has(line, wanted)));
        let found = lines.filter_map(|line| line.pointer(path));
        let found = found.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let mut values = Vec::from_iter(found.filter_map(Value::as_f64));
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        Some([values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]])
    }

    pub(super) fn table(&self, targets: &[Target]) -> String {
        let head = "| Work | Target | millstream | Other side | Compared | Met |\n|---|---|--:|--:|--:|---|\n";
        targets.first().map(|_| head.to_owned()).into_iter().chain(targets.iter().map(|it| self.row(it))).collect()
    }

    fn row(&self, Target { work, ours, other, rule }: &Target) -> String {
        let (ours, other) = (self.spread(ours), other.map(|other| self.spread(other)));
        let both = ours.zip(other.flatten()).map(|(ours, other)| (ours[1], other[1]));
        let (target, bound, compared) = match rule {
            Rule::Excess(bound) => (format!("{bound} more"), Some(bound), both.map(|(ours, other)| ours - other)),
            Rule::Of(bound) if other.is_none() => (bound.to_string(), Some(bound), None),
            Rule::Of(bound) => (format!("{bound} ×"), Some(bound), both.map(|(ours, other)| ours / other)),
            Rule::None => (String::new(), None, both.map(|(ours, other)| ours / other)),
        };
        let met = match (bound, if other.is_some() { compared } else { ours.map(|ours| ours[1]) }) {
            (_, None) => "not measured",
            (None, _) => "",
            (Some(bound), Some(value)) if bound.holds(value) => "yes",
            (Some(_), Some(_)) => "**no**",
        };
        let cell = |spread: Option<[f64; 3]>| match spread.map(|spread| spread.map(short)) {
            Some([least, median, most]) if least != most => format!("{median} ({least} to {most})"),
            Some([_, median, _]) => median,
            None => String::new(),
        };
        let (ours, other, compared) = (cell(ours), cell(other.flatten()), compared.map(short).unwrap_or_default());
        format!("| {work} | {target} | {ours} | {other} | {compared} | {met} |\n")
    }
}

/// About three digits.
fn short(value: f64) -> String {
    match value.abs() {
        1e6.. => short(value / 1e6) + "M",
        1e4.. => short(value / 1e3) + "k",
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn targets_are_judged_on_medians_and_never_without_both_figures() {
        let mut lines = Lines::default();
        [9e6, 1e6, 3e6].into_iter().for_each(|rate| lines.add("ours", json!({ "rate": rate })));
        lines.add("peer", json!({ "query": 3, "in": { "rates": [1e6, 3e6] } }));
        lines.add("peer", json!({ "query": 5, "in": { "rates": [8e6] } }));
        let row = |other, rule| lines.row(&Target { work: "w", ours: "ours/rate", other, rule });
        let at_least = |bound| Rule::Of(Bound::AtLeast(bound));
        assert_eq!(
            row(Some("peer:3/in/rates"), at_least(1.5)),
            "| w | at least 1.5 × | 3.00M (1.00M to 9.00M) | 2.00M (1.00M to 3.00M) | 1.50 | yes |\n"
        );
        assert!(row(Some("peer:5/in/rates"), at_least(1.5)).ends_with("| 8.00M | 0.38 | **no** |\n"));
        assert!(row(Some("peer:3/in/rates"), Rule::Excess(Bound::Under(1e6))).ends_with("| 1.00M | **no** |\n"));
        assert!(row(None, at_least(3e6)).ends_with("| yes |\n"));
        assert!(row(Some("absent/rate"), at_least(1.5)).ends_with("| not measured |\n"));
    }
}
