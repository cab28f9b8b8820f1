//! Decimal arithmetic with an inlined path for the usual case, in which both numbers have the same places after the
//! point. The library's general routines took a tenth of the monitor's time.

use std::cmp::Ordering;

use rust_decimal::Decimal;

/// Sums saturate, which the bound on a quantity puts out of any real log's reach.
pub(crate) trait Quantity: Copy {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn compared_to(self, other: Self) -> Ordering;

    #[inline(always)]
    fn exceeds(self, other: Self) -> bool {
        self.compared_to(other).is_gt()
    }

    #[inline(always)]
    fn or_more(self, other: Self) -> Self {
        if other.exceeds(self) { other } else { self }
    }
}

impl Quantity for Decimal {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        at_same_scale(self, other, self.mantissa() + other.mantissa()).unwrap_or_else(|| self.saturating_add(other))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        at_same_scale(self, other, self.mantissa() - other.mantissa()).unwrap_or_else(|| self.saturating_sub(other))
    }

    #[inline(always)]
    fn compared_to(self, other: Self) -> Ordering {
        if self.scale() == other.scale() { self.mantissa().cmp(&other.mantissa()) } else { self.cmp(&other) }
    }
}

#[inline(always)]
fn at_same_scale(one: Decimal, other: Decimal, mantissa: i128) -> Option<Decimal> {
    let size = u64::try_from(mantissa.unsigned_abs()).ok().filter(|_| one.scale() == other.scale())?;
    Some(Decimal::from_parts(size as u32, (size >> 32) as u32, 0, mantissa < 0, one.scale()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_library() {
        let sizes = [0, 1, 10, u32::MAX.into(), u64::MAX.into(), 1 << 64, Decimal::MAX.mantissa()];
        let numbers = sizes.map(|size| [0, 1, 18].map(|scale| Decimal::from_i128_with_scale(size, scale)));
        let numbers = numbers.as_flattened().iter().flat_map(|number| [*number, -*number]);
        for (one, other) in numbers.clone().flat_map(|one| numbers.clone().map(move |other| (one, other))) {
            assert_eq!(one.plus(other), one.saturating_add(other));
            assert_eq!(one.minus(other), one.saturating_sub(other));
            assert_eq!(one.compared_to(other), one.cmp(&other));
        }
    }
}
