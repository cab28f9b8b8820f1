//! Rows under a header. `row` cuts one row into cells, `header` knows a header, and `read` and `write` use them.

mod header;
mod read;
mod row;
mod write;

use std::fmt;
use std::marker::PhantomData;

use super::{MAX_RECORD, MAX_RECORD_CEILING};

/// CSV with a header, for a struct `T`.
///
/// It **reads** files as spreadsheets save them. Columns are found by name, whatever their order, letter case and
/// spacing (`Unit Price` is `unit_price`), and others are ignored. The separator is whichever of comma, semicolon, tab
/// and `|` the header uses. Titles above the header, empty rows and spaces around unquoted cells are skipped.
///
/// It **writes** the header with the first row, and [guards](Self::keep_formulas) text that a spreadsheet would run.
///
/// ```
/// use millstream::{Config, Job, format::Csv, sink, stdio};
///
/// #[derive(serde::Deserialize, Debug, PartialEq)]
/// struct Price {
///     item: String,
///     unit_price: u32,
/// }
///
/// let saved = "Price list;\r\n;\r\nUnit Price;Item\r\n3;\"nuts; salted\"\r\n";
/// let job = Job::new("prices");
/// let (out, prices) = sink::collect();
/// job.read("in", stdio::reader("prices", saved.as_bytes(), Csv::<Price>::new())).stream().write("out", out);
/// job.run(Config::in_memory())?;
/// assert_eq!(prices.take(), [Price { item: "nuts; salted".into(), unit_price: 3 }]);
/// # Ok::<(), millstream::Error>(())
/// ```
pub struct Csv<T> {
    separator: Option<u8>,
    max_record: usize,
    guard_formulas: bool,
    reading: read::Reading,
    writer: Option<write::Writer>,
    event: PhantomData<fn(T) -> T>,
}

impl<T> Csv<T> {
    /// Reads rows of up to 1 MiB with any usual separator, and writes commas.
    pub fn new() -> Self {
        Self {
            separator: None,
            max_record: MAX_RECORD,
            guard_formulas: true,
            reading: read::Reading::default(),
            writer: None,
            event: PhantomData,
        }
    }

    /// Reads and writes this separator alone.
    pub fn separator(mut self, separator: u8) -> Self {
        self.separator = Some(separator);
        self
    }

    /// Sets the length of the longest row that is read, up to 64 MiB.
    pub fn max_record(mut self, bytes: usize) -> Self {
        self.max_record = bytes.min(MAX_RECORD_CEILING);
        self
    }

    /// Writes each cell as it is, for a file that only programs read. By default one that starts with `=`, `+`, `-`, `@`,
    /// a tab or a CR and is not a number gets a `'` before it, so that a spreadsheet takes it as text.
    ///
    /// ```
    /// use millstream::{connect::Encoder, format::Csv};
    ///
    /// let mut out = Vec::new();
    /// Csv::new().encode(&("=1+1", -5), &mut out)?;
    /// Csv::new().keep_formulas().encode(&("=1+1", -5), &mut out)?;
    /// assert_eq!(out, b"'=1+1,-5\n=1+1,-5\n");
    /// # Ok::<(), millstream::BoxError>(())
    /// ```
    pub fn keep_formulas(mut self) -> Self {
        self.guard_formulas = false;
        self
    }
}

impl<T> Default for Csv<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Csv<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Csv")
            .field("separator", &self.separator.map(char::from))
            .field("max_record", &self.max_record)
            .field("guard_formulas", &self.guard_formulas)
            .finish_non_exhaustive()
    }
}
