//! Text formats for [files](crate::file) and [standard streams](crate::stdio). Each is both a
//! [`Decoder`](crate::connect::Decoder) and an [`Encoder`](crate::connect::Encoder).
//!
//! All are UTF-8, with or without a byte-order mark. A record that cannot be decoded, or is longer than 1 MiB unless
//! another limit is set, is rejected with its line number and its bytes, and reading goes on after it.

mod csv;
mod json_lines;
mod lines;
mod split;

pub use self::csv::Csv;
pub use self::json_lines::JsonLines;
pub use self::lines::Lines;
use crate::connect::Intake;

const MAX_RECORD: usize = 1 << 20;
/// The highest limit on a record that can be set.
const MAX_RECORD_CEILING: usize = 64 << 20;
/// How much of a record that is too long goes into its failure.
const KEPT_OF_LONG: usize = 4 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// `record` holds more than `max` bytes of the record.
fn reject_long<T>(intake: &mut Intake<T>, line: u64, record: &[u8], max: usize) {
    let cause = format!("the record is longer than {max} bytes; check the file's format, or raise `max_record`");
    intake.reject(line, &record[..max.min(KEPT_OF_LONG)], cause);
}

#[inline]
fn text(bytes: &[u8]) -> Result<&str, String> {
    let at = match std::str::from_utf8(bytes) {
        Ok(text) => match memchr::memchr(0, bytes) {
            None => return Ok(text),
            Some(zero) => zero,
        },
        Err(error) => error.valid_up_to(),
    };
    Err(format!("byte {} (0x{:02x}) is not UTF-8 text; save the file as UTF-8", at + 1, bytes[at]))
}
