//! Verifies BodyLength and CheckSum, as if every separator were the SOH that it replaced.

use wide::u8x16;

use super::fields::{Fields, Tag};
use super::frame::Trailer;
use super::scan::SOH;
use super::value;

/// What a message says of itself, and what is so.
pub(super) struct Check {
    stated_length: Option<u64>,
    length: u64,
    stated_sum: Option<u64>,
    sum: u8,
}

impl Check {
    #[inline]
    pub(super) fn of(fields: Fields<'_>, separator: &[u8], trailer: &Trailer, sum: u8) -> Self {
        let checked = &fields.bytes[..trailer.start];
        let body = fields.spans.get(Tag::BodyLength).map_or(0, |span| span.end + separator.len());
        let mut check = Self {
            stated_length: fields.get(Tag::BodyLength).and_then(value::count),
            length: checked.len().saturating_sub(body) as u64,
            stated_sum: value::count(&fields.bytes[trailer.digits.clone()]),
            sum,
        };
        if separator != [SOH] {
            let between_fields = check.unswapped(separator, trailer.separators);
            if between_fields.sum_is_right() && between_fields.length_is_right() {
                return between_fields;
            }
            // Those inside a data field may have been swapped too.
            let all = check.unswapped(separator, memchr::memmem::find_iter(checked, separator).count());
            check = if all.sum_is_right() && all.length_is_right() { all } else { between_fields };
        }
        check
    }

    fn unswapped(&self, separator: &[u8], count: usize) -> Self {
        // The two that end BeginString and BodyLength are not in the body.
        let widened = count.saturating_sub(2) * (separator.len() - 1);
        Self {
            length: self.length.saturating_sub(widened as u64),
            sum: self.sum.wrapping_add(SOH.wrapping_sub(sum(separator)).wrapping_mul(count as u8)),
            ..*self
        }
    }

    pub(super) fn length_is_right(&self) -> bool {
        self.stated_length == Some(self.length)
    }

    pub(super) fn sum_is_right(&self) -> bool {
        self.stated_sum == Some(self.sum.into())
    }

    /// Why a strict reader refuses the message.
    pub(super) fn verdict(&self) -> Result<(), String> {
        let mut faults = Vec::new();
        match self.stated_length {
            None => faults.push("BodyLength is missing or not a number".to_owned()),
            Some(stated) if stated != self.length => {
                faults.push(format!("BodyLength is {stated}, computed {}", self.length));
            }
            Some(_) => {}
        }
        if !self.sum_is_right() {
            faults.push(format!("CheckSum is {}, computed {}", self.stated_sum.unwrap_or(0), self.sum));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

/// What one pass over a message's bytes gives.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    pub(super) sum: u8,
    pub(super) line_ends: u64,
}

impl Totals {
    #[inline]
    pub(super) fn of(bytes: &[u8]) -> Self {
        /// Sixteen bytes of this, from `n`, keep the last `n` bytes of a lane.
        const KEEP: [[u8; 16]; 2] = [[0; 16], [0xff; 16]];
        let (lanes, rest) = bytes.as_chunks::<16>();
        let (mut sums, mut line_ends) = (u8x16::splat(0), u8x16::splat(0));
        let mut add = |lane: u8x16| {
            sums += lane;
            line_ends |= lane.simd_eq(u8x16::splat(b'\n'));
        };
        lanes.iter().for_each(|lane| add(u8x16::from_array(*lane)));
        match (bytes.last_chunk(), KEEP.as_flattened()[rest.len()..].first_chunk()) {
            (Some(last), Some(keep)) => add(u8x16::from_array(*last) & u8x16::from_array(*keep)),
            _ => add(u8x16::from_array(std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)))),
        }
        let line_ends = if line_ends.to_bitmask() == 0 { 0 } else { memchr::memchr_iter(b'\n', bytes).count() as u64 };
        Self { sum: sum(&sums.to_array()), line_ends }
    }
}

#[inline]
fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |total, byte| total.wrapping_add(*byte))
}
