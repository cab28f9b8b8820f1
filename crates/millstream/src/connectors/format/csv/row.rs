//! Cuts one row into cells.

use csv::ByteRecord;
use csv_core::ReadFieldResult;

/// As many as a spreadsheet has.
pub(super) const MAX_CELLS: usize = 16_384;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    /// A row of this length, not counting its line end.
    Row(usize),
    Unfinished,
    /// A quoted cell goes on after its closing quote, or has none.
    StrayQuote,
    TooWide,
}

pub(super) struct Cutter {
    reader: csv_core::Reader,
    separator: u8,
    scratch: Vec<u8>,
    pub(super) cells: ByteRecord,
}

impl Cutter {
    pub(super) fn new(separator: u8) -> Self {
        let reader = csv_core::ReaderBuilder::new().delimiter(separator).build();
        Self { reader, separator, scratch: Vec::new(), cells: ByteRecord::new() }
    }

    /// Cuts the row at the start of `bytes` into `self.cells`. With `last`, the end of the bytes ends the row too.
    ///
    /// The parser is asked for one cell at a time, because it does not tell which were quoted and forgives stray quotes,
    /// with which one typo would swallow the rows below it.
    pub(super) fn cut(&mut self, bytes: &[u8], last: bool) -> Cut {
        self.reader.reset();
        self.cells.clear();
        if self.scratch.len() <= bytes.len() {
            self.scratch.resize(bytes.len() + 1, 0);
        }
        let mut at = 0;
        while self.cells.len() < MAX_CELLS {
            at += bytes[at..].iter().take_while(|&&byte| self.is_padding(byte)).count();
            let rest = &bytes[at..];
            if rest.first().is_none_or(|&byte| is_line_end(byte)) {
                self.cells.push_field(b"");
                return if rest.is_empty() && !last { Cut::Unfinished } else { Cut::Row(at) };
            }
            let (result, read, written) = self.reader.read_field(rest, &mut self.scratch);
            let (raw, ends_row) = match result {
                ReadFieldResult::Field { record_end } => (&rest[..read - 1], record_end),
                _ if !last => return Cut::Unfinished,
                // Only an open quote takes a line end as part of the cell.
                _ if self.reader.read_field(b"\n", &mut [0]).0 == ReadFieldResult::InputEmpty => {
                    return Cut::StrayQuote;
                }
                _ => (rest, true),
            };
            let padding = raw.iter().rev().take_while(|&&byte| self.is_padding(byte)).count();
            let (inner, cell) = (&raw[..raw.len() - padding], &self.scratch[..written.saturating_sub(padding)]);
            let quoted_len = || cell.len() + 2 + memchr::memchr_iter(b'"', cell).count();
            if inner.starts_with(b"\"") && !(inner.ends_with(b"\"") && inner.len() == quoted_len()) {
                return Cut::StrayQuote;
            }
            self.cells.push_field(cell);
            if ends_row {
                return Cut::Row(at + raw.len());
            }
            at += read;
        }
        Cut::TooWide
    }

    /// How many cells there are, up to the last one that is not empty.
    pub(super) fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }

    fn is_padding(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') && byte != self.separator
    }
}

pub(super) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
