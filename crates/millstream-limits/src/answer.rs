//! What the monitor says to each order message.

use compact_str::CompactString;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::flags::Flags;

/// The state of an account and symbol just after one order message, and the limits that it breaches.
///
/// [`AnswerJson`](crate::AnswerJson) writes it in the documented form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub(crate) sequence: u64,
    pub(crate) time_ns: i64,
    pub(crate) order_id: CompactString,
    pub(crate) account: CompactString,
    pub(crate) symbol: CompactString,
    pub(crate) position: Decimal,
    pub(crate) open_buy: Decimal,
    pub(crate) open_sell: Decimal,
    pub(crate) breached: bool,
    pub(crate) breaches: Vec<Breach>,
    pub(crate) flags: Flags,
}

impl Answer {
    /// The message's place among the order messages of the input, from 0. Refused ones have a place too.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// TransactTime, else SendingTime, in nanoseconds since the Unix epoch. 0 if the message has neither.
    pub fn time_ns(&self) -> i64 {
        self.time_ns
    }

    /// The first ClOrdID of the order's chain, with a suffix such as `#2` where an id is used again.
    pub fn order_id(&self) -> &str {
        &self.order_id
    }

    /// The order's account.
    pub fn account(&self) -> &str {
        &self.account
    }

    /// The order's symbol. It is empty if the order is unknown and the message names none.
    pub fn symbol(&self) -> &str {
        &self.symbol
    }

    /// Bought less sold.
    pub fn position(&self) -> Decimal {
        self.position
    }

    /// The unfilled quantity of live buy orders.
    pub fn open_buy(&self) -> Decimal {
        self.open_buy
    }

    /// The unfilled quantity of live sell orders.
    pub fn open_sell(&self) -> Decimal {
        self.open_sell
    }

    /// Whether the worst-case position is above its limit.
    pub fn breached(&self) -> bool {
        self.breached
    }

    /// The breaches that are new, go on, or have just cleared.
    pub fn breaches(&self) -> &[Breach] {
        &self.breaches
    }

    /// What was unusual about the message.
    pub fn flags(&self) -> Flags {
        self.flags
    }
}

/// A value that is above its limit, or that has just stopped being so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breach {
    pub(crate) kind: BreachKind,
    pub(crate) value: Decimal,
    pub(crate) limit: Option<Decimal>,
    pub(crate) status: BreachStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BreachKind {
    MaxPosition,
}

impl Breach {
    /// The limit's column in the limits file, such as `max_position`.
    pub fn kind(&self) -> &str {
        match self.kind {
            BreachKind::MaxPosition => "max_position",
        }
    }

    /// What the limit is on: `pair` is one account in one symbol.
    pub fn scope(&self) -> &str {
        match self.kind {
            BreachKind::MaxPosition => "pair",
        }
    }

    /// The value that is held against the limit.
    pub fn value(&self) -> Decimal {
        self.value
    }

    /// The limit. `None` if the breach cleared because there is no limit any more.
    pub fn limit(&self) -> Option<Decimal> {
        self.limit
    }

    /// How it stands to the previous answer for the same scope.
    pub fn status(&self) -> BreachStatus {
        self.status
    }
}

/// Where a [`Breach`] is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BreachStatus {
    /// This message raised it.
    New,
    /// It was there before, and still is.
    Continuing,
    /// This message ended it.
    Cleared,
}

impl BreachStatus {
    /// Its name in the output.
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Continuing => "continuing",
            Self::Cleared => "cleared",
        }
    }
}
