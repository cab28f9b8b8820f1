//! The step that adds up each account's orders by symbol, and holds the totals against their limits.
//!
//! From FIX it gets bookings, since the step before it has the orders. From events it follows them itself, in `events`.
//!
//! It depends on `order`, `order_event`, `booking`, `limits` and `answer`.

mod events;

use millstream::state::{Map, OrderedMap, SmallString, Value};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use self::events::Kept;
use crate::answer::{Answer, Breach, BreachKind, BreachStatus};
use crate::booking::Booking;
use crate::event::Side;
use crate::flags::{Flag, Flags};
use crate::limits::{Limit, Limits};
use crate::number::Quantity;
use crate::number::stored::{self, Stored};
use crate::order::{Execution, Replace, Serial, is_false};

millstream::state! {
    /// One account's book.
    pub(crate) struct Account {
        pub(crate) pairs: Map<SmallString, Pair>,
        orders: Map<SmallString, Kept>,
        last_number: Value<u32>,
        executions: Map<(u64, SmallString), Execution>,
        replaces: OrderedMap<(u64, Serial), Replace>,
        replace_ids: Map<(u64, SmallString), Serial>,
        replace_sizes: OrderedMap<(u64, u64, u64, Serial), Stored>,
    }
}

/// One account in one symbol.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pair {
    #[serde(with = "stored", skip_serializing_if = "Decimal::is_zero")]
    pub(crate) position: Decimal,
    #[serde(with = "stored", skip_serializing_if = "Decimal::is_zero")]
    pub(crate) open_buy: Decimal,
    #[serde(with = "stored", skip_serializing_if = "Decimal::is_zero")]
    pub(crate) open_sell: Decimal,
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) breached: bool,
}

impl Account {
    #[inline]
    pub(crate) fn book(&mut self, booking: Booking, limits: &Limits) -> Answer {
        let Booking { sequence, time_ns, order_id, account, symbol, side, effect } = booking;
        let mut flags = effect.flags;
        let mut new = None;
        let pair = self.pairs.get_mut(symbol.as_str()).unwrap_or_else(|| new.insert(Pair::default()));
        match side {
            Some(Side::Buy) => {
                add(&mut pair.position, effect.traded, &mut flags);
                add(&mut pair.open_buy, effect.opened, &mut flags);
            }
            Some(Side::Sell) => {
                add(&mut pair.position, -effect.traded, &mut flags);
                add(&mut pair.open_sell, effect.opened, &mut flags);
            }
            None => {}
        }

        let limit = limits.max_position(&account, &symbol);
        flags.set_if(Flag::NoLimit, limit.is_none() && !symbol.is_empty());
        let breaches = pair.judge(limit).map_or(Vec::new(), |breach| vec![breach]);
        let Pair { position, open_buy, open_sell, breached } = *pair;
        // A message about no order gives the book no row.
        if let Some(pair) = new.filter(|_| side.is_some()) {
            self.pairs.insert(symbol.as_str().into(), pair);
        }
        Answer {
            sequence,
            time_ns,
            order_id,
            account,
            symbol,
            position,
            open_buy,
            open_sell,
            breached,
            breaches,
            flags,
        }
    }
}

impl Pair {
    /// The larger of what the position would be if every buy filled, and if every sell did. They never net.
    #[inline(always)]
    fn worst_case(&self) -> Decimal {
        self.position.plus(self.open_buy).or_more(self.open_sell.minus(self.position))
    }

    #[inline]
    fn judge(&mut self, limit: Option<Limit>) -> Option<Breach> {
        let limit = match limit {
            Some(Limit::At(limit)) => Some(limit),
            Some(Limit::Unlimited) | None => None,
        };
        let value = self.worst_case();
        let breached = limit.is_some_and(|limit| value.exceeds(limit));
        let status = match (std::mem::replace(&mut self.breached, breached), breached) {
            (false, false) => return None,
            (false, true) => BreachStatus::New,
            (true, true) => BreachStatus::Continuing,
            (true, false) => BreachStatus::Cleared,
        };
        Some(Breach { kind: BreachKind::MaxPosition, value, limit, status })
    }
}

#[inline(always)]
fn add(total: &mut Decimal, change: Decimal, flags: &mut Flags) {
    if change.is_zero() {
        return;
    }
    let sum = total.plus(change);
    // A sum that does not fit gives up places after the point.
    if sum.scale() < total.scale().max(change.scale()) {
        flags.set_if(Flag::Rounded, sum.minus(*total) != change || sum.minus(change) != *total);
    }
    *total = sum;
}
