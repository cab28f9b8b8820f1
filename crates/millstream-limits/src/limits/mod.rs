//! A desk's limits, and which of them hold for an account and a symbol. `control` has their kinds, `sheet` one account's
//! rows, and `file` reads them from a spreadsheet.
//!
//! It depends on `table` and `number`.

mod control;
mod file;
mod sheet;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use compact_str::CompactString;
use foldhash::HashSet;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

pub(crate) use control::{Control, Scope, Trading};
pub(crate) use sheet::{Applied, Sheet};

use crate::number::stored;
use crate::shared::Shared;
use crate::table::{self, Notation, TableError};

/// Stands for every account or every symbol.
pub(crate) const ANY: &str = "*";

/// What a row allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// Any value passes.
    Unlimited,
    /// A value above this breaches; an equal one passes.
    At(#[serde(with = "stored")] Decimal),
}

impl Limit {
    #[inline(always)]
    fn max(self) -> Option<Decimal> {
        if let Self::At(max) = self { Some(max) } else { None }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unlimited => f.write_str("unlimited"),
            Self::At(max) => max.normalize().fmt(f),
        }
    }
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
/// let limits = Limits::parse(b"account,symbol,max_position\nACME,*,500\n*,IBM,unlimited\n")?;
/// assert_eq!(limits.max_position("ACME", "IBM"), Some(Limit::At(500.into())));
/// assert_eq!(limits.max_position("BIRCH", "IBM"), Some(Limit::Unlimited));
/// assert_eq!(limits.max_position("BIRCH", "MSFT"), None);
/// # Ok::<(), millstream_limits::TableError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub(crate) sheets: Shared<Sheets>,
    /// Every row of the file, in its order.
    rows: Shared<Vec<UnmatchedRow>>,
    pub(crate) default: Option<Limit>,
}

/// All rows of a file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sheets {
    pub(crate) by_account: BTreeMap<CompactString, Shared<Sheet>>,
    pub(crate) need_prices: bool,
}

impl Limits {
    /// The same `max_position` for every account and symbol.
    pub fn uniform(max_position: Decimal) -> Self {
        Self::default().with_default(Limit::At(max_position))
    }

    /// Loads a limits file, whole or not at all.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TableError> {
        let path = path.as_ref();
        table::read_file(path).and_then(|bytes| Self::parse(&bytes)).map_err(|error| error.in_file(path.display()))
    }

    /// Loads the content of a limits file, whole or not at all.
    pub fn parse(bytes: &[u8]) -> Result<Self, TableError> {
        file::parse(bytes)
    }

    /// Sets the `max_position` of the pairs for which no row sets one.
    #[must_use]
    pub fn with_default(self, max_position: Limit) -> Self {
        Self { default: Some(max_position), ..self }
    }

    /// The limit on a pair's worst-case position, or `None` if nothing sets one.
    pub fn max_position(&self, account: &str, symbol: &str) -> Option<Limit> {
        self.applied(account, symbol).limit(Control::Position)
    }

    /// Whether anything sets a limit of any kind for this pair. `unlimited` counts.
    pub fn covers(&self, account: &str, symbol: &str) -> bool {
        !self.applied(account, symbol).is_empty()
    }

    /// The rows that apply to none of these pairs of account and symbol, in the file's order. Such a row may hold a
    /// misspelt name, or one whose leading zeros a spreadsheet has dropped.
    pub fn unmatched_rows<A: AsRef<str>, S: AsRef<str>>(
        &self,
        pairs: impl IntoIterator<Item = (A, S)>,
    ) -> Vec<UnmatchedRow> {
        let mut matched = HashSet::<(CompactString, CompactString)>::default();
        for (account, symbol) in pairs {
            for account in [account.as_ref(), ANY] {
                matched.extend([symbol.as_ref(), ANY].map(|symbol| (account.into(), symbol.into())));
            }
        }
        self.rows.iter().filter(|row| !matched.contains(&(row.account.clone(), row.symbol.clone()))).cloned().collect()
    }

    pub(crate) fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn applied(&self, account: &str, symbol: &str) -> Applied {
        let sheet = |account| self.sheets.by_account.get(account).map(|sheet| &**sheet);
        Applied::of(sheet(account), sheet(ANY), self.default, symbol)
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
