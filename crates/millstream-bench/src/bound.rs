//! What a target asks of a figure.

#[derive(Clone, Copy)]
pub(crate) enum Bound {
    Under(f64),
    AtMost(f64),
    AtLeast(f64),
}

impl Bound {
    pub(crate) fn holds(self, value: f64) -> bool {
        match self {
            Self::Under(bound) => value < bound,
            Self::AtMost(bound) => value <= bound,
            Self::AtLeast(bound) => value >= bound,
        }
    }
}

impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (relation, limit) = match self {
            Self::Under(limit) => ("under", limit),
            Self::AtMost(limit) => ("at most", limit),
            Self::AtLeast(limit) => ("at least", limit),
        };
        write!(f, "{relation} {}", (limit * 1e3).round() / 1e3)
    }
}
