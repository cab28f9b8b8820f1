//! Finds the start of a message, its separators and its tags.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use wide::u8x16;

pub(super) const SOH: u8 = 1;
pub(super) const START: &[u8] = b"8=FIX";
/// More than it takes to tell a [`Header`] from other text.
pub(super) const MAX_HEADER: usize = 32;
const MAX_VERSION: usize = 10;
const MAX_TAG_DIGITS: usize = 9;
const BLOCK: usize = 64;

/// The separators of one byte: SOH, and what a log may have in its place.
const SINGLE: &[u8] = b"\x01|^; \t,~!#$%&*+/:@\\`\x02\x03\x1c\x1d\x1e\x1f";
/// Those of several.
const SPELT: [&str; 12] = ["^A", " | ", "| ", "; ", ", ", "<SOH>", "[SOH]", "␁", "☺", r"\u0001", r"\x01", r"\001"];

/// Where the next `8=FIX` is, at `from` or after. With none, the length of `bytes`.
#[inline]
pub(super) fn find_start(bytes: &[u8], from: usize) -> usize {
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(START));
    FINDER.find(&bytes[from..]).map_or(bytes.len(), |at| from + at)
}

/// A field's tag, and where its value starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub(super) tag: u32,
    pub(super) value: usize,
}

/// Reads `digits=` at `at`.
#[inline(always)]
pub(super) fn field_at(bytes: &[u8], at: usize) -> Option<Field> {
    let rest = bytes.get(at..)?;
    if let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'=', ..] = *rest {
        return Some(Field { tag: u32::from(tens - b'0') * 10 + u32::from(ones - b'0'), value: at + 3 });
    }
    let mut tag = 0;
    for (index, &byte) in rest.iter().enumerate() {
        match byte {
            b'0'..=b'9' if index < MAX_TAG_DIGITS => tag = tag * 10 + u32::from(byte - b'0'),
            b'=' if index > 0 => return Some(Field { tag, value: at + index + 1 }),
            _ => break,
        }
    }
    None
}

/// The start of a message, up to the tag of its second field.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) separator: &'static [u8],
    pub(super) second: Field,
}

pub(super) enum Start {
    Header(Header),
    /// Text that only looks like one, such as `8=FIX.4.4 session is up`.
    Other,
    /// More bytes will tell.
    Undecided,
}

/// Judges the `8=FIX` that `bytes` begin with. `last` says that no more bytes will come.
#[inline]
pub(super) fn start_of(bytes: &[u8], last: bool) -> Start {
    // As an engine writes it.
    if let [_, _, _, _, _, b'.', b'4', b'.', b'0'..=b'4', SOH, b'9', b'=', ..] = bytes {
        return Start::Header(Header { separator: &[SOH], second: Field { tag: 9, value: 12 } });
    }
    unusual_start(bytes, last)
}

fn unusual_start(bytes: &[u8], last: bool) -> Start {
    let version = bytes[START.len()..].iter().take(MAX_VERSION);
    let after =
        START.len() + version.take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'T' | b'S' | b'P')).count();
    for separator in SINGLE.chunks(1).chain(SPELT.iter().map(|text| text.as_bytes())) {
        // Without a version it is the end of a field such as `48=FIX`.
        if after > START.len()
            && is_at(bytes, after, separator)
            && let Some(second @ Field { tag: 9 | 35 | 34 | 49 | 52 | 56, .. }) =
                field_at(bytes, after + separator.len())
        {
            return Start::Header(Header { separator, second });
        }
    }
    let head = &bytes[..bytes.len().min(MAX_HEADER)];
    if last || head.len() == MAX_HEADER || head.contains(&b'\n') { Start::Other } else { Start::Undecided }
}

#[inline(always)]
pub(super) fn is_at(bytes: &[u8], at: usize, separator: &[u8]) -> bool {
    bytes.get(at) == separator.first() && (separator.len() == 1 || bytes[at..].starts_with(separator))
}

/// Whether `bytes` end in a separator that is spelt out. Some end in digits, which are no part of the next tag.
pub(super) fn ends_in_spelt_separator(bytes: &[u8]) -> bool {
    SPELT.iter().any(|separator| bytes.ends_with(separator.as_bytes()))
}

/// The places of one byte, found 64 bytes at a time.
pub(super) struct Places<'a> {
    bytes: &'a [u8],
    needle: u8,
    /// Where the block starts that `mask` is about.
    base: usize,
    /// A bit for each place in the block that has not been given out.
    mask: u64,
}

impl<'a> Places<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8], needle: u8, from: usize) -> Self {
        Self { bytes, needle, base: from, mask: block_mask(&bytes[from..], needle) }
    }

    /// The next place, if it is before `limit`. It can be asked again with a higher limit.
    #[inline(always)]
    pub(super) fn next_before(&mut self, limit: usize) -> Option<usize> {
        while self.mask == 0 {
            if self.base + BLOCK >= limit {
                return None;
            }
            self.base += BLOCK;
            self.mask = block_mask(&self.bytes[self.base..], self.needle);
        }
        let at = self.base + self.mask.trailing_zeros() as usize;
        if at >= limit {
            return None;
        }
        self.mask &= self.mask - 1;
        Some(at)
    }
}

#[inline(always)]
fn block_mask(bytes: &[u8], needle: u8) -> u64 {
    let Some(block) = bytes.first_chunk::<BLOCK>() else {
        return short_block_mask(bytes, needle);
    };
    let needle = u8x16::splat(needle);
    let lanes = block.as_chunks::<16>().0.iter().enumerate();
    lanes.fold(0, |mask, (index, lane)| {
        mask | u64::from(u8x16::from_array(*lane).simd_eq(needle).to_bitmask()) << (16 * index)
    })
}

#[cold]
fn short_block_mask(bytes: &[u8], needle: u8) -> u64 {
    memchr::memchr_iter(needle, bytes).fold(0, |mask, at| mask | 1 << at)
}
