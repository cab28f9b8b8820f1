//! The book at the end of a run.

use std::borrow::Cow;
use std::io::{self, Write};

use compact_str::CompactString;
use millstream::{BoxError, Outcome};

use crate::account::{Account, Pair};
use crate::monitor::ACCOUNTS;

/// Every account and symbol that ever had an order, sorted by the bytes of account, then symbol.
#[derive(Clone, Debug)]
pub struct Book {
    rows: Vec<(CompactString, CompactString, Pair)>,
}

impl Book {
    /// The book that a job with a [`Monitor`](crate::Monitor) ended with.
    pub fn of(outcome: &Outcome) -> Result<Self, millstream::Error> {
        let mut rows = Vec::new();
        outcome.for_each_state::<str, Account>(ACCOUNTS, |name, account| {
            let pairs = account.pairs.iter();
            rows.extend(
                pairs.map(|(symbol, pair)| (CompactString::from(name), CompactString::from(&**symbol), pair.clone())),
            );
        })?;
        rows.sort_unstable_by(|one, other| (&one.0, &one.1).cmp(&(&other.0, &other.1)));
        Ok(Self { rows })
    }

    /// Each row's account and symbol, as [`Limits::unmatched_rows`](crate::Limits::unmatched_rows) takes them.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rows.iter().map(|(account, symbol, _)| (account.as_str(), symbol.as_str()))
    }

    /// Those of the [`pairs`](Self::pairs) whose last answer was [`breached`](crate::Answer::breached).
    pub fn pairs_in_breach(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs().zip(&self.rows).filter(|(_, (_, _, pair))| pair.breached).map(|(names, _)| names)
    }

    /// Writes the columns `account`, `symbol`, `position`, `open_buy` and `open_sell`. A name that a spreadsheet
    /// would take for a formula gets a leading `'`.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(["account", "symbol", "position", "open_buy", "open_sell"])?;
        for (account, symbol, pair) in &self.rows {
            let numbers = [pair.position, pair.open_buy, pair.open_sell].map(|number| number.normalize().to_string());
            let names = [as_text(account), as_text(symbol)];
            csv.write_record(names.iter().map(|name| &**name).chain(numbers.iter().map(String::as_str)))?;
        }
        csv.flush()
    }
}

/// Writes the [`Book`] that a job ended with as CSV.
pub fn write_book(outcome: &Outcome, out: impl Write) -> Result<(), BoxError> {
    Ok(Book::of(outcome)?.write_csv(out)?)
}

fn as_text(name: &str) -> Cow<'_, str> {
    let formula = name.starts_with(['\t', '\r', '\n']) || name.trim_start().starts_with(['=', '+', '-', '@']);
    if formula { format!("'{name}").into() } else { name.into() }
}
