//! A desk's limits, and which of them holds for an account and a symbol. `file` reads them from a spreadsheet.
//!
//! It depends on `table` alone.

mod file;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use rust_decimal::Decimal;

use crate::table::{self, Notation, TableError};

/// Stands for every account or every symbol.
const ANY: &str = "*";

/// What a row allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Any value passes.
    Unlimited,
    /// A value above this breaches; an equal one passes.
    At(Decimal),
}

/// Reads `unlimited` or a plain number, as in a comma-separated limits file.
impl FromStr for Limit {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        if file::is_unlimited(text) {
            return Ok(Self::Unlimited);
        }
        table::parse_number(text, Notation::Point).map(Self::At).map_err(TableError::new)
    }
}

/// A set of limits. The default has none.
///
/// For each limit the closest row that sets it wins: the pair's, the account's, the symbol's, that of `*,*`, and last
/// the [default](Self::with_default).
///
/// ```
/// use millstream_limits::{Limit, Limits};
///
/// let limits = Limits::from_bytes(b"account,symbol,max_position\nACME,*,500\n*,IBM,unlimited\n")?;
/// assert_eq!(limits.max_position("ACME", "IBM"), Some(Limit::At(500.into())));
/// assert_eq!(limits.max_position("BIRCH", "IBM"), Some(Limit::Unlimited));
/// assert_eq!(limits.max_position("BIRCH", "MSFT"), None);
/// # Ok::<(), millstream_limits::TableError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Limits {
    rows: OrAny<OrAny<Option<Row>>>,
    default_max_position: Option<Limit>,
}

/// What one row of the file sets. `None` inherits.
#[derive(Clone, Debug)]
struct Row {
    number: usize,
    max_position: Option<Limit>,
}

/// Values by name, and one for `*`.
#[derive(Clone, Debug, Default)]
struct OrAny<T> {
    named: HashMap<CompactString, T>,
    any: T,
}

impl<T: Default> OrAny<T> {
    fn slot(&mut self, name: &str) -> &mut T {
        if name == ANY { &mut self.any } else { self.named.entry(name.into()).or_default() }
    }

    fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.named.iter().map(|(name, value)| (name.as_str(), value)).chain([(ANY, &self.any)])
    }

    #[inline]
    fn closest<U>(&self, name: &str, pick: impl Fn(&T) -> Option<U>) -> Option<U> {
        self.named.get(name).and_then(&pick).or_else(|| pick(&self.any))
    }
}

impl Limits {
    /// The same `max_position` for every account and symbol.
    pub fn uniform(max_position: Decimal) -> Self {
        Self::default().with_default(Limit::At(max_position))
    }

    /// Loads a limits file, whole or not at all.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TableError> {
        let path = path.as_ref();
        table::read_file(path).and_then(|bytes| Self::from_bytes(&bytes)).map_err(|error| error.in_file(path))
    }

    /// Loads the content of a limits file, whole or not at all.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, TableError> {
        file::parse(bytes)
    }

    /// Sets the `max_position` of the pairs for which no row sets one.
    #[must_use]
    pub fn with_default(self, max_position: Limit) -> Self {
        Self { default_max_position: Some(max_position), ..self }
    }

    /// The limit on a pair's worst-case position, or `None` if nothing sets one.
    #[inline]
    pub fn max_position(&self, account: &str, symbol: &str) -> Option<Limit> {
        self.closest(account, symbol, |row| row.max_position).or(self.default_max_position)
    }

    /// The rows that apply to none of these pairs of account and symbol, in the file's order. Such a row may hold a
    /// misspelt name, or one whose leading zeros a spreadsheet has dropped.
    pub fn unmatched_rows<A: AsRef<str>, S: AsRef<str>>(
        &self,
        pairs: impl IntoIterator<Item = (A, S)>,
    ) -> Vec<UnmatchedRow> {
        let mut matched = HashSet::default();
        for (account, symbol) in pairs {
            for rows in self.rows.named.get(account.as_ref()).into_iter().chain([&self.rows.any]) {
                let rows = rows.named.get(symbol.as_ref()).into_iter().chain([&rows.any]);
                matched.extend(rows.flatten().map(|row| row.number));
            }
        }
        let mut unmatched = Vec::new();
        for (account, rows) in self.rows.iter() {
            for (symbol, row) in rows.iter() {
                if let Some(row) = row.as_ref().filter(|row| !matched.contains(&row.number)) {
                    unmatched.push(UnmatchedRow { number: row.number, account: account.into(), symbol: symbol.into() });
                }
            }
        }
        unmatched.sort_unstable_by_key(|row| row.number);
        unmatched
    }

    #[inline]
    fn closest<T>(&self, account: &str, symbol: &str, cell: impl Fn(&Row) -> Option<T>) -> Option<T> {
        self.rows.closest(account, |rows| rows.closest(symbol, |row| row.as_ref().and_then(&cell)))
    }
}

/// A row of the limits file that applied to nothing. It reads `row 4 (ACME, 700)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnmatchedRow {
    number: usize,
    account: CompactString,
    symbol: CompactString,
}

impl fmt::Display for UnmatchedRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {} ({}, {})", self.number, self.account, self.symbol)
    }
}
