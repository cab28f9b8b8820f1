//! The tables that a monitor starts with.

use std::fmt;
use std::path::Path;

use compact_str::CompactString;

use super::update::{Content, Part};
use super::watch::Watched;
use super::{TableKind, Update};
use crate::limits::{Limit, Limits};
use crate::shared::Shared;
use crate::table::{self, TableError};

/// The limits, rules, prices, instruments, rates and positions that a [`Monitor`](crate::Monitor) starts with. Each
/// loads whole or not at all.
///
/// ```
/// use millstream_limits::{TableKind, Tables};
///
/// let tables = Tables::new()
///     .parse(TableKind::Limits, "limits.csv", b"account,symbol,max_order_value\n*,*,50000\n")?
///     .parse(TableKind::Prices, "prices.csv", b"symbol,price\nIBM,250.5\n")?;
/// let error = tables.parse(TableKind::Rules, "rules.toml", b"[[rule]]\nid = 'big'\nwhen = 'quantiy > 5'").unwrap_err();
/// assert!(error.to_string().starts_with("rules.toml line 3, column 9, rule \"big\": unknown name \"quantiy\""));
/// # Ok::<(), millstream_limits::TableError>(())
/// ```
#[derive(Clone, Default)]
pub struct Tables {
    limits: Limits,
    pub(super) parts: Vec<Part>,
    pub(super) files: Vec<Watched>,
}

impl Tables {
    /// With nothing in them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes a table from a file, which the monitor can [watch](crate::Monitor::watch_files).
    pub fn load(self, table: TableKind, path: impl AsRef<Path>) -> Result<Self, TableError> {
        let path = path.as_ref();
        // Before the reading, so that a change during it is seen.
        let watched = Watched::new(table, path);
        let bytes = table::read_file(path).map_err(|error| error.in_file(path.display()))?;
        let mut tables = self.parse(table, path.display(), &bytes)?;
        tables.files.extend(watched);
        Ok(tables)
    }

    /// Takes a table from the content of a file. `origin` names it in errors and in the audit output.
    pub fn parse(mut self, table: TableKind, origin: impl fmt::Display, bytes: &[u8]) -> Result<Self, TableError> {
        let content = match table {
            TableKind::Limits => Limits::parse(bytes).map(|limits| {
                self.limits = self.limits.default.into_iter().fold(limits, Limits::with_default);
                Content::Limits(self.limits.sheets.clone())
            }),
            _ => Content::parse(table, bytes),
        };
        let content = content.map_err(|error| error.in_file(&origin))?;
        self.leave_out(table);
        self.parts.push(Part { table, origin: origin.to_string(), content });
        Ok(self)
    }

    /// Sets the `max_position` of the pairs for which no row sets one.
    #[must_use]
    pub fn with_default(self, max_position: Limit) -> Self {
        Self { limits: self.limits.with_default(max_position), ..self }
    }

    /// The limits.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn leave_out(&mut self, table: TableKind) {
        self.parts.retain(|part| part.table != table);
        self.files.retain(|file| file.table != table);
    }

    pub(super) fn content(&self, table: TableKind) -> Option<&Content> {
        self.parts.iter().find(|part| part.table == table).map(|part| &part.content)
    }

    /// The accounts that have start-of-day positions.
    pub(crate) fn holders(&self) -> Vec<CompactString> {
        match self.content(TableKind::Positions) {
            Some(Content::Positions(accounts)) => accounts.keys().cloned().collect(),
            _ => Vec::new(),
        }
    }

    /// What makes the stored tables these, in one change. A table that is not given is emptied, unless it is `followed`.
    /// The positions stay, to tell whether the next that are given are new.
    pub(crate) fn update(&self, followed: &[TableKind]) -> Update {
        let blanks = [
            (TableKind::Limits, Content::Limits(self.limits.sheets.clone())),
            (TableKind::Rules, Content::Rules(Shared::default())),
            (TableKind::Prices, Content::Prices { rows: Shared::default(), whole: true }),
            (TableKind::Instruments, Content::Instruments(Shared::default())),
            (TableKind::Rates, Content::Rates(Shared::default())),
        ];
        let blanks =
            blanks.into_iter().filter(|(table, _)| !followed.contains(table) && self.content(*table).is_none());
        let others = blanks.chain([(TableKind::Limits, Content::DefaultLimit(self.limits.default))]);
        let others = others.map(|(table, content)| Part { table, origin: "the settings".into(), content });
        Update { parts: self.parts.iter().cloned().chain(others).collect() }
    }
}

impl From<Limits> for Tables {
    fn from(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.parts.iter().map(|part| (part.table, &part.origin))).finish()
    }
}
