//! Follows an account's orders where the input is events, which name their order and need no matching.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::Account;
use crate::answer::Answer;
use crate::booking::Booking;
use crate::event::{Kind, Side};
use crate::flags::Flag;
use crate::limits::Limits;
use crate::order::{Effect, Executions, Order, Replaces, Tables};
use crate::order_event::OrderEvent;

/// An order, and what its first event fixed.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Kept {
    symbol: CompactString,
    side: Side,
    order: Order,
    /// Its key in the account's tables, or 0 until it may need them. Bare events thus change one entry, not two.
    #[serde(default, skip_serializing_if = "is_unnumbered")]
    number: u32,
}

fn is_unnumbered(number: &u32) -> bool {
    *number == 0
}

/// An event that would be the first of its order, and what it lacks for that.
pub(crate) type Lacking = (Box<OrderEvent>, &'static str);

impl Account {
    /// Applies `event` to its order, and answers it. If it is refused, nothing has changed.
    #[inline]
    pub(crate) fn take(&mut self, mut event: OrderEvent, limits: &Limits) -> Result<Answer, Lacking> {
        let (side, mut effect) = match self.follow(&mut event) {
            Ok(change) => change,
            Err(lacks) => return Err((Box::new(event), lacks)),
        };
        effect.flags.add(event.flags);
        if event.filled_by_legs {
            effect = effect.without_trade();
        }
        let OrderEvent { sequence, time_ns, order_id, account, symbol, .. } = event;
        Ok(self.book(Booking { sequence, time_ns, order_id, account, symbol, side, effect }, limits))
    }

    /// Gives `event` the symbol of its order, and returns the order's side and how it changed.
    #[inline]
    fn follow(&mut self, event: &mut OrderEvent) -> Result<(Option<Side>, Effect), &'static str> {
        if event.answer_only {
            return Ok((None, Effect::default()));
        }
        let Self { orders, last_number, executions, replaces, replace_ids, replace_sizes, .. } = self;
        let mut tables = Tables {
            replaces: Replaces { order: 0, by_age: replaces, by_id: replace_ids, by_size: replace_sizes },
            executions: Executions { order: 0, table: executions },
        };
        let mut aim = |tables: &mut Tables<'_>, number: &mut u32| {
            if *number == 0 && needs_tables(event) {
                let last = last_number.or_default();
                *last = last.checked_add(1).unwrap_or(1);
                *number = *last;
            }
            (tables.replaces.order, tables.executions.order) = ((*number).into(), (*number).into());
        };

        if let Some(kept) = orders.get_mut(event.order_id.as_str()).filter(|kept| !reuses_id(event, &kept.order)) {
            aim(&mut tables, &mut kept.number);
            let first_mention = is_first_mention(event, &mut kept.order, &mut tables);
            let effect = kept.order.apply(&event.update(first_mention), &mut tables);
            event.symbol.clone_from(&kept.symbol);
            return Ok((Some(kept.side), effect));
        }

        let update = event.update(true);
        if !update.kind.opens_order(update.standing) {
            return Ok((None, Effect::none(Flag::UnknownOrder)));
        }
        let (side, mut number) = (event.opening_side()?, 0);
        aim(&mut tables, &mut number);
        let (mut order, effect) = Order::begin(&update, &mut tables);
        is_first_mention(event, &mut order, &mut tables);
        orders.insert(event.order_id.as_str().into(), Kept { symbol: event.symbol.clone(), side, order, number });
        Ok((Some(side), effect))
    }
}

#[inline]
fn needs_tables(event: &OrderEvent) -> bool {
    !event.exec_id.is_empty()
        || !event.request_id.is_empty()
        || matches!(event.kind, Kind::ReplaceRequest | Kind::PendingReplace)
}

/// Whether `event` is a new order with the id of a finished one.
#[inline]
fn reuses_id(event: &OrderEvent, order: &Order) -> bool {
    event.kind == Kind::New && !event.resent && event.first_mention != Some(false) && order.is_finished()
}

/// Whether the event's request is new to `order`, which remembers it unless the publisher does.
#[inline]
fn is_first_mention(event: &OrderEvent, order: &mut Order, tables: &mut Tables<'_>) -> bool {
    match (event.kind, event.first_mention) {
        (Kind::New, _) => false,
        (_, Some(told)) => told,
        // A request without an id cannot be shown to be a repeat, so it counts.
        (kind, None) if event.request_id.is_empty() => kind.is_request(),
        _ => event.request_id != event.order_id && order.note_request(&event.request_id, tables),
    }
}
