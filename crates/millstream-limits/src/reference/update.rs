//! A change of the tables, parsed and ready to apply.

use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::market::{self, ByName, Holdings, Instrument};
use crate::limits::{Limit, Limits, Sheets};
use crate::number::stored::Stored;
use crate::order_event::OrderEvent;
use crate::rules::Rules;
use crate::shared::Shared;
use crate::table::{TableError, quoted};

/// One of the tables that orders are judged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TableKind {
    /// `account`, `symbol`, and a column for each limit.
    Limits,
    /// The desk's own conditions, in TOML.
    Rules,
    /// `symbol` and `price`.
    Prices,
    /// `symbol`, and `multiplier`, `currency` or both.
    Instruments,
    /// `currency`, and as its `rate` what one unit is worth in the currency of the limits.
    Rates,
    /// `account`, `symbol`, `position`, and perhaps the opening `price`.
    Positions,
}

impl TableKind {
    /// Its name in the audit output, such as `limits`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Limits => "limits",
            Self::Rules => "rules",
            Self::Prices => "prices",
            Self::Instruments => "instruments",
            Self::Rates => "rates",
            Self::Positions => "positions",
        }
    }
}

/// A change that applies whole, between two events. Give a stream of them to [`Monitor::follow`](crate::Monitor::follow).
#[derive(Clone, Serialize, Deserialize)]
pub struct Update {
    pub(super) parts: Vec<Part>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) table: TableKind,
    /// The file or the record that it is from.
    pub(super) origin: String,
    pub(super) content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    Limits(Shared<Sheets>),
    DefaultLimit(Option<Limit>),
    Rules(Shared<Rules>),
    /// Unless it is whole, the symbols that it does not name keep their prices.
    Prices {
        rows: Shared<ByName<Option<Stored>>>,
        whole: bool,
    },
    Instruments(Shared<ByName<Instrument>>),
    Rates(Shared<ByName<Stored>>),
    Positions(Shared<ByName<Holdings>>),
    /// Why it changes nothing.
    Refused(String),
}

impl Content {
    pub(super) fn parse(table: TableKind, bytes: &[u8]) -> Result<Self, TableError> {
        Ok(match table {
            TableKind::Limits => Self::Limits(Limits::parse(bytes)?.sheets),
            TableKind::Rules => Self::Rules(Shared::new(Rules::parse(bytes)?)),
            TableKind::Prices => Self::Prices { rows: Shared::new(market::all_prices(bytes)?), whole: true },
            TableKind::Instruments => Self::Instruments(Shared::new(market::instruments(bytes)?)),
            TableKind::Rates => Self::Rates(Shared::new(market::rates(bytes)?)),
            TableKind::Positions => Self::Positions(Shared::new(market::positions(bytes)?)),
        })
    }
}

impl Update {
    /// Replaces a table with the content of a file. If that is refused, the update says why and changes nothing.
    pub fn whole(table: TableKind, origin: impl fmt::Display, bytes: &[u8]) -> Self {
        Self::of(table, origin, Content::parse(table, bytes))
    }

    /// From a record of a topic, whose value is a whole file. A record of prices sets only those that it names, and may
    /// also be a `limits.v1.OrderEvent` of `KIND_PRICE`, or a number with its symbol as the key.
    pub fn from_record(table: TableKind, origin: impl fmt::Display, key: Option<&[u8]>, value: Option<&[u8]>) -> Self {
        let content = match (table, value) {
            (TableKind::Prices, _) => {
                prices(key, value).map(|rows| Content::Prices { rows: Shared::new(rows), whole: false })
            }
            (_, Some(value)) => Content::parse(table, value),
            (_, None) => Err(TableError::new("the record is a tombstone, with no value")),
        };
        Self::of(table, origin, content)
    }

    pub(super) fn of(table: TableKind, origin: impl fmt::Display, content: Result<Content, TableError>) -> Self {
        let content = content.unwrap_or_else(|error| Content::Refused(error.in_file(&origin).to_string()));
        Self { parts: vec![Part { table, origin: origin.to_string(), content }] }
    }

    /// Without the limits and the rules.
    pub(crate) fn of_market(mut self) -> Self {
        self.parts.retain(|part| !matches!(part.table, TableKind::Limits | TableKind::Rules));
        self
    }

    pub(crate) fn log_refusals(&self) {
        for part in &self.parts {
            if let Content::Refused(cause) = &part.content {
                tracing::error!("a change is refused, and the old {} stay in force: {cause}", part.table.name());
            }
        }
    }
}

impl fmt::Debug for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.parts.iter().map(|part| (part.table, &part.origin))).finish()
    }
}

fn prices(key: Option<&[u8]>, value: Option<&[u8]>) -> Result<ByName<Option<Stored>>, TableError> {
    let price = match value.map(|value| (value, value.trim_ascii())) {
        None => None,
        // No text has the control character that introduces an event's kind.
        Some((event, _)) if event.contains(&8) => {
            let (symbol, price) =
                OrderEvent::decode_price(event).map_err(|error| TableError::new(error.to_string()))?;
            return Ok([(symbol, Some(Stored(price)))].into());
        }
        Some((table, text)) if text.contains(&b'\n') || text.contains(&b'\r') => return market::prices(table),
        Some((_, text)) => {
            Some(Stored(crate::number::decimal(text).ok().filter(|_| !text.is_empty()).ok_or_else(|| {
                let text = quoted(&String::from_utf8_lossy(text));
                TableError::new(format!("{text} is not a plain number, a table with a header, or a KIND_PRICE"))
            })?))
        }
    };
    let symbol = key.and_then(|key| CompactString::from_utf8(key).ok()).filter(|symbol| !symbol.is_empty());
    Ok([(symbol.ok_or_else(|| TableError::new("a bare price needs its symbol as the record's key"))?, price)].into())
}
