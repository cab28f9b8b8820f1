//! Walks a message's fields to find where it ends. BodyLength plays no part, since real logs get it wrong.

use std::ops::Range;

use super::scan::{self, Field, Header, Places, SOH, Start};
use super::value;

/// The most that one message may take.
pub(super) const MAX_MESSAGE: usize = 1 << 20;
/// The longest data field in which a separator of several bytes is counted as the one SOH that it replaced.
const MAX_WIDENED_DATA: usize = 4096;

const BEGIN_STRING: u32 = 8;
const CHECKSUM: u32 = 10;
const TEXT: u32 = 58;

/// How a message ends. Places count from its start.
pub(super) enum Ending {
    Whole(Trailer),
    /// It has no tag 10, and the search for messages goes on at `resume`.
    Cut {
        resume: usize,
    },
    /// More bytes will tell.
    Undecided,
}

pub(super) struct Trailer {
    /// Where `10=` starts.
    pub(super) start: usize,
    pub(super) digits: Range<usize>,
    /// How many separators stand between fields, before `start`.
    pub(super) separators: usize,
    /// Where the next `8=FIX` is, if it has been found.
    pub(super) next: Option<usize>,
}

/// Gives `visit` each field after BeginString and before CheckSum of the message that `bytes` start with.
#[inline(always)]
pub(super) fn walk(bytes: &[u8], header: Header, last: bool, mut visit: impl FnMut(u32, Range<usize>)) -> Ending {
    let last = last || bytes.len() >= MAX_MESSAGE;
    let bytes = &bytes[..bytes.len().min(MAX_MESSAGE)];
    let Header { separator, second: mut field } = header;
    let mut places = Places::new(bytes, separator[0], field.value);
    // The next message may start in the middle of any field of this one.
    let mut suspect = scan::find_start(bytes, field.value);
    let mut separators = 1;
    let mut data = None;
    loop {
        let mut searched_from = field.value;
        if let Some((tag, length)) = data.take()
            && tag == field.tag
        {
            match data_end(bytes, field.value, length, separator, last) {
                DataEnd::At(end) => {
                    searched_from = end;
                    places = Places::new(bytes, separator[0], end);
                    if suspect < end {
                        suspect = scan::find_start(bytes, end);
                    }
                }
                DataEnd::Elsewhere => {}
                DataEnd::Undecided => return Ending::Undecided,
            }
        }

        // A separator that no tag follows is part of the value, as a space is in a text.
        let mut stray = false;
        let (mut end, next) = loop {
            if let Some(at) = places.next_before(suspect) {
                if (separator.len() == 1 || scan::is_at(bytes, at, separator))
                    && let Some(next) = scan::field_at(bytes, at + separator.len())
                {
                    break (at, next);
                }
                stray = true;
                continue;
            }
            let ending = match interruption(bytes, suspect, field, separator, last) {
                Some(Ending::Undecided) => return Ending::Undecided,
                Some(ending) => ending,
                None => {
                    suspect = scan::find_start(bytes, suspect + 1);
                    continue;
                }
            };
            visit(field.tag, last_value(bytes, field.value.min(suspect)..suspect, separator));
            return ending;
        };

        let next_start = end + separator.len();
        if stray {
            end = without_strays(bytes, searched_from..end, separator);
        }
        if let Some(tag) = data_tag(field.tag) {
            data = value::count(&bytes[field.value..end]).map(|length| (tag, length));
        }
        visit(field.tag, field.value..end);
        separators += 1;
        if next.tag == CHECKSUM {
            let digits = bytes[next.value..].iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
            let digits = next.value..next.value + digits;
            return match digits.len() {
                0..3 if digits.end == bytes.len() && !last => Ending::Undecided,
                0 => Ending::Cut { resume: digits.end },
                _ => Ending::Whole(Trailer {
                    start: next_start,
                    digits,
                    separators,
                    next: (suspect < bytes.len()).then_some(suspect),
                }),
            };
        }
        field = next;
    }
}

/// What it means that `field` runs into `suspect`, which is an `8=FIX` or the end of the bytes. `None` if the message
/// goes on.
#[cold]
fn interruption(bytes: &[u8], suspect: usize, field: Field, separator: &[u8], last: bool) -> Option<Ending> {
    if suspect == bytes.len() {
        return Some(match last {
            false => Ending::Undecided,
            // The bound may have cut through the start of the next message.
            true if suspect == MAX_MESSAGE => Ending::Cut { resume: suspect - scan::MAX_HEADER },
            true => Ending::Cut { resume: suspect },
        });
    }
    if field.tag == TEXT && suspect < field.value {
        return None;
    }
    match scan::start_of(&bytes[suspect..], last) {
        Start::Other => None,
        Start::Undecided => Some(Ending::Undecided),
        Start::Header(inner) => {
            // A reject's text may quote the message that it rejects, with the separators swapped. Or it may end in a
            // BeginString, and this message's next field follows.
            let quoted = field.tag == TEXT
                && (inner.separator != separator || !matches!(inner.second.tag, 9 | 35))
                && memchr::memchr(b'\n', &bytes[field.value..suspect]).is_none();
            (!quoted).then_some(Ending::Cut { resume: suspect })
        }
    }
}

/// The value of the field in which a message was cut.
#[cold]
fn last_value(bytes: &[u8], range: Range<usize>, separator: &[u8]) -> Range<usize> {
    let length = memchr::memchr3(b'\n', b'\r', separator[0], &bytes[range.clone()]).unwrap_or(range.len());
    range.start..range.start + length
}

/// Where a value ends that has separators in it.
#[cold]
fn without_strays(bytes: &[u8], range: Range<usize>, separator: &[u8]) -> usize {
    let mut value = &bytes[range.clone()];
    if separator == [SOH] {
        return range.start + memchr::memchr(SOH, value).unwrap_or(value.len());
    }
    while let Some(shorter) = value.strip_suffix(separator) {
        value = shorter;
    }
    range.start + value.len()
}

/// The data field whose length a tag gives.
#[inline(always)]
fn data_tag(tag: u32) -> Option<u32> {
    match tag {
        ..90 => None,
        93 => Some(89),
        90 | 95 | 212 | 348 | 350 | 352 | 354 | 356 | 358 | 360 | 362 | 364 | 445 | 618 | 621 | 1184 | 1401 | 1403 => {
            Some(tag + 1)
        }
        _ => None,
    }
}

enum DataEnd {
    At(usize),
    /// The length is wrong, so the field is read like any other.
    Elsewhere,
    Undecided,
}

#[cold]
fn data_end(bytes: &[u8], start: usize, length: u64, separator: &[u8], last: bool) -> DataEnd {
    let Some(length) = usize::try_from(length).ok().filter(|length| *length < MAX_MESSAGE) else {
        return DataEnd::Elsewhere;
    };
    let mut widened = start + length;
    if separator.len() > 1 && length <= MAX_WIDENED_DATA {
        let step = |at| if scan::is_at(bytes, at, separator) { separator.len() } else { 1 };
        widened = (0..length).fold(start, |at, _| at + step(at));
    }
    for end in [widened, start + length] {
        if scan::is_at(bytes, end, separator)
            && let Some(next) = scan::field_at(bytes, end + separator.len())
        {
            let overshot = next.tag == BEGIN_STRING || ends_within_a_message(&bytes[start..end], separator);
            return if overshot { DataEnd::Elsewhere } else { DataEnd::At(end) };
        }
        if !last && end + scan::MAX_HEADER > bytes.len() {
            return DataEnd::Undecided;
        }
    }
    DataEnd::Elsewhere
}

/// A message that is wrapped in `data` is whole. One that is not has come after a cut, and the length reaches into it.
fn ends_within_a_message(data: &[u8], separator: &[u8]) -> bool {
    memchr::memmem::rfind(data, scan::START).is_some_and(|at| {
        let is_quoted = matches!(scan::start_of(&data[at..], true), Start::Header(it) if it.separator != separator);
        let has_version = matches!(data.get(at + scan::START.len()), Some(b'.' | b'T'));
        has_version && !is_quoted && memchr::memmem::find(&data[at..], &[separator, b"10="].concat()).is_none()
    })
}
