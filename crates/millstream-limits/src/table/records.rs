//! Cuts text into numbered rows of clean cells.

use compact_str::CompactString;

use super::TableError;

/// As many as a worksheet has.
const MAX_COLUMNS: usize = 16_384;
const MAX_ROW_BYTES: usize = 1 << 20;

/// A row with at least one cell that is not empty.
pub(super) struct Record {
    /// Counted as a spreadsheet does: an empty line is a row, and a line break in a cell is not.
    pub(super) number: usize,
    pub(super) cells: Vec<CompactString>,
}

impl Record {
    pub(super) fn is_comment(&self) -> bool {
        self.cells.first().is_some_and(|cell| cell.starts_with('#') && !is_formula_error(cell))
    }
}

/// `#N/A`, `#REF!`, `#NAME?` and their translations.
pub(super) fn is_formula_error(cell: &str) -> bool {
    let Some(name) = cell.strip_prefix('#') else { return false };
    let shouted = name.starts_with(char::is_uppercase) && !name.contains(|c: char| c.is_lowercase() || c == ' ');
    shouted && (name.ends_with(['!', '?']) || matches!(name, "N/A" | "NV" | "N/D" | "N/B"))
}

/// The rows of a text whose lines end in `\n`.
pub(super) struct Records<'a> {
    text: &'a str,
    separator: u8,
    reader: csv::Reader<&'a [u8]>,
    fields: csv::StringRecord,
    number: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
        Self { text, separator, reader, fields: csv::StringRecord::new(), number: 0 }
    }

    fn read(&mut self) -> Result<Option<Record>, String> {
        loop {
            let start = self.reader.position().byte() as usize;
            if !self.reader.read_record(&mut self.fields).map_err(|error| error.to_string())? {
                return Ok(None);
            }
            let consumed = self.text.get(start..self.reader.position().byte() as usize).unwrap_or_default();
            let raw = consumed.trim_start_matches('\n');
            self.number += 1 + consumed.len() - raw.len();

            // The CSV reader forgives a stray quote, which would then swallow the rows after it.
            let closed = |field: &str| raw.contains(&format!("\"{}\"", field.replace('"', "\"\"")));
            if raw.len() > MAX_ROW_BYTES || self.fields.len() > MAX_COLUMNS {
                return Err(format!("a row may have at most 1 MiB and {MAX_COLUMNS} cells; is a quote left open?"));
            }
            if self.fields.iter().any(|field| field.contains('\n') && !closed(field)) {
                return Err("a quote opens here and is not closed".into());
            }
            // Two stray quotes, such as ditto marks, close each other.
            let width = |line: &str| line.split(char::from(self.separator)).count();
            let mut inner_lines = self.fields.iter().flat_map(|field| field.split('\n').skip(1));
            if self.fields.len() > 1 && inner_lines.any(|line| width(line) == self.fields.len()) {
                return Err("a quoted cell runs over what looks like another row; check the quotes".into());
            }
            let cells = self.cells();
            if cells.iter().any(|cell| !cell.is_empty()) {
                return Ok(Some(Record { number: self.number, cells }));
            }
        }
    }

    /// To the CSV reader a quote after padding, as in `a, "1,000"`, is plain text, so such a cell is put together here.
    fn cells(&self) -> Vec<CompactString> {
        let fields: Vec<&str> = self.fields.iter().collect();
        let mut cells = Vec::with_capacity(fields.len());
        let (mut at, mut quotes_close) = (0, true);
        while let Some(field) = fields.get(at) {
            let opens = quotes_close && field.starts_with(is_padding) && trim(field).starts_with('"');
            let closes = |end: &usize| trim(fields[*end]).ends_with('"') && (*end > at || trim(field).len() > 1);
            if let Some(end) = (at..fields.len()).take_while(|_| opens).find(closes) {
                let joined = fields[at..=end].join(char::from(self.separator).encode_utf8(&mut [0; 4]));
                let joined = trim(&joined);
                cells.push(trim(&joined[1..joined.len() - 1]).replace("\"\"", "\"").into());
                at = end + 1;
            } else {
                quotes_close &= !opens;
                cells.push(trim(field).into());
                at += 1;
            }
        }
        cells
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record, TableError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(|cause| TableError::new(cause).in_row(self.number)).transpose()
    }
}

/// Pasting from a web page brings characters of no width along.
fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}')
}

fn trim(field: &str) -> &str {
    field.trim_matches(is_padding)
}
