//! Hides RawData (96), Password (554) and NewPassword (925) in whatever is shown or kept.

use super::scan::{self, SOH, Start};
use super::value;

const MASK: &[u8] = b"***";
/// The most of a value that an error shows.
const MAX_SHOWN: usize = 48;

/// A copy of `raw` without its secrets.
///
/// It does not rely on `raw` being a well-formed message: the tags are found wherever they stand, as in a text that
/// quotes a logon, and in doubt it hides too much.
pub(super) fn masked(raw: &[u8], separator: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(raw.len());
    let mut copied = 0;
    let mut raw_data_length = 0;
    for equals in memchr::memchr_iter(b'=', raw) {
        if equals < copied {
            continue;
        }
        let in_tag = |at: &usize| raw[*at].is_ascii_digit() && !scan::ends_in_spelt_separator(&raw[..=*at]);
        let digits = (0..equals).rev().take_while(in_tag).count();
        let value = equals + 1;
        let length = match value::count(&raw[equals - digits..equals]) {
            Some(95) => {
                let digits = raw[value..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                raw_data_length = value::count(&raw[value..value + digits]).unwrap_or(0);
                continue;
            }
            Some(96) => raw_data_length,
            Some(554 | 925) => 0,
            _ => continue,
        };
        let length = if raw[value..].starts_with(&[MASK, separator].concat()) { 0 } else { length };
        let mut end = value;
        for _ in 0..length.min((raw.len() - value) as u64) {
            end += if scan::is_at(raw, end, separator) { separator.len() } else { 1 };
        }
        let ends_value =
            |at: &usize| scan::is_at(raw, *at, separator) && scan::field_at(raw, at + separator.len()).is_some();
        out.extend_from_slice(&raw[copied..value]);
        out.extend_from_slice(MASK);
        copied = (end..raw.len()).find(ends_value).unwrap_or(raw.len());
    }
    out.extend_from_slice(&raw[copied..]);
    out
}

/// Hides RawData, Password and NewPassword in bytes that hold FIX. Other bytes, and what is masked already, stay.
///
/// ```
/// let logon = b"8=FIX.4.4|35=A|554=secret|10=000|";
/// assert_eq!(millstream_limits::mask_passwords(logon), b"8=FIX.4.4|35=A|554=***|10=000|");
/// ```
pub fn mask_passwords(raw: &[u8]) -> Vec<u8> {
    let rest = &raw[scan::find_start(raw, 0)..];
    match (!rest.is_empty()).then(|| scan::start_of(rest, true)) {
        Some(Start::Header(header)) => masked(raw, header.separator),
        Some(_) => masked(raw, &[SOH]),
        None => raw.to_vec(),
    }
}

/// A value in quotes, short enough for an error.
pub(super) fn shown(value: &[u8]) -> String {
    let value = masked(value, &[SOH]);
    let more = if value.len() > MAX_SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&value[..value.len().min(MAX_SHOWN)]))
}
