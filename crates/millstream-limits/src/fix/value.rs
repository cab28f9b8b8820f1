//! Reads counts and times.

use jiff::civil::Date;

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
