//! Reads numbers and times.

use jiff::civil::Date;
use rust_decimal::Decimal;

/// The most digits on either side of the point. It leaves room to add up billions of the largest quantities.
const MAX_PLACES: usize = 18;
/// What a [`Decimal`] holds exactly.
const MAX_DIGITS: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BadNumber {
    NotANumber,
    TooManyDigits,
}

/// A whole number such as a length, with any leading zeros.
#[inline]
pub(super) fn count(text: &[u8]) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    text.iter().try_fold(0u64, |number, byte| {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 { None } else { number.checked_mul(10)?.checked_add(digit.into()) }
    })
}

/// FIX's `float`: digits, with an optional point and minus sign. Trailing zeros are dropped.
#[inline(always)]
pub(super) fn decimal(text: &[u8]) -> Result<Decimal, BadNumber> {
    match usual_decimal(text) {
        Some((mantissa, scale)) => Ok(Decimal::from_parts(mantissa as u32, (mantissa >> 32) as u32, 0, false, scale)),
        None => unusual_decimal(text),
    }
}

/// Mantissa and scale.
#[inline(always)]
fn usual_decimal(text: &[u8]) -> Option<(u64, u32)> {
    if text.len() > MAX_PLACES {
        return None;
    }
    let (mut mantissa, mut point) = (0u64, None);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + u64::from(byte - b'0'),
            b'.' if point.is_none() && text.len() > 1 => point = Some(index),
            _ => return None,
        }
    }
    let mut scale = point.map_or(0, |point| text.len() - point - 1) as u32;
    while scale > 0 && mantissa % 10 == 0 {
        mantissa /= 10;
        scale -= 1;
    }
    Some((mantissa, scale))
}

/// One that is long, negative or wrong.
#[cold]
fn unusual_decimal(text: &[u8]) -> Result<Decimal, BadNumber> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (mut whole, mut fraction) = match memchr::memchr(b'.', unsigned) {
        Some(point) => (&unsigned[..point], &unsigned[point + 1..]),
        None => (unsigned, &[][..]),
    };
    if whole.len() + fraction.len() == 0 || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return Err(BadNumber::NotANumber);
    }
    while let [b'0', rest @ ..] = whole {
        whole = rest;
    }
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    if whole.len().max(fraction.len()) > MAX_PLACES || whole.len() + fraction.len() > MAX_DIGITS {
        return Err(BadNumber::TooManyDigits);
    }
    let mantissa = whole.iter().chain(fraction).fold(0i128, |number, byte| number * 10 + i128::from(byte - b'0'));
    let mantissa = if unsigned.len() < text.len() { -mantissa } else { mantissa };
    Decimal::try_from_i128_with_scale(mantissa, fraction.len() as u32).map_err(|_| BadNumber::TooManyDigits)
}

/// Reads UTC timestamps. It remembers the last minute, which a log seldom changes.
#[derive(Default)]
pub(super) struct Times {
    minute: Option<([u8; 15], i64)>,
}

impl Times {
    /// Nanoseconds since the Unix epoch, from `YYYYMMDD-HH:MM:SS` with any fraction.
    #[inline]
    pub(super) fn nanoseconds(&mut self, text: &[u8]) -> Option<i64> {
        let (minute, rest) = text.split_first_chunk::<15>()?;
        let minute = match self.minute {
            Some((known, seconds)) if known == *minute => seconds,
            _ => self.minute.insert((*minute, start_of_minute(minute)?)).1,
        };
        let (second, fraction) = rest.split_first_chunk::<2>()?;
        // 60 is a leap second.
        let second = count(second).filter(|second| *second <= 60)?;
        let fraction = match fraction.strip_suffix(b"Z").unwrap_or(fraction) {
            [] => 0,
            [b'.', digits @ ..] => {
                const SCALE: [u64; 10] = [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
                let digits = &digits[..digits.len().min(9)];
                count(digits)? * SCALE[digits.len()]
            }
            _ => return None,
        };
        (minute + second as i64).checked_mul(1_000_000_000)?.checked_add(fraction as i64)
    }
}

#[cold]
fn start_of_minute(text: &[u8; 15]) -> Option<i64> {
    if [text[8], text[11], text[14]] != *b"-::" {
        return None;
    }
    let two = |at: usize| count(&text[at..at + 2]).map(|number| number as i8);
    let date = Date::new(count(&text[..4])? as i16, two(4)?, two(6)?).ok()?;
    let time = jiff::civil::Time::new(two(9)?, two(12)?, 0, 0).ok()?;
    Some(jiff::tz::Offset::UTC.to_timestamp(date.to_datetime(time)).ok()?.as_second())
}
