//! Follows an account's orders where the input is events, which name their order and need no matching.

use compact_str::CompactString;
use millstream::state::{Map, SmallString};
use serde::{Deserialize, Serialize};

use super::{Account, Desk};
use crate::answer::Answer;
use crate::booking::{Booking, Roll};
use crate::clock::is_absurd;
use crate::event::{Kind, Side};
use crate::flags::Flag;
use crate::number::stored::Stored;
use crate::order::{Aged, Effect, Executions, FORGOTTEN_AT_ONCE, Order, Replaces, Tables, Terms, is_default};
use crate::order_event::{Notice, OrderEvent};
use crate::reference::Holding;

/// An order, and what its first event fixed.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Kept {
    symbol: CompactString,
    side: Side,
    order: Order,
    /// Its key in the account's tables, or 0 until it may need them. Bare events thus change one entry, not two.
    #[serde(default, skip_serializing_if = "is_default")]
    number: u32,
}

/// An event that would be the first of its order, and what it lacks for that.
pub(crate) type Lacking = (Box<OrderEvent>, &'static str);

/// The side of an event's order, how the event changed it, and how it left it.
type Followed = (Option<Side>, Effect, Option<Terms>);

impl Account {
    /// Applies `event` to its order, and answers it. If it is refused, no order has changed.
    #[inline]
    pub(crate) fn take(&mut self, mut event: OrderEvent, desk: &mut Desk<'_>) -> Result<Answer, Lacking> {
        self.attend(&event.account, desk);
        let latest = self.latest();
        event.flags.set_if(Flag::BadTime, is_absurd(event.time_ns, latest));
        let now = if event.flags.contains(Flag::BadTime) { latest } else { latest.max(event.time_ns) };
        self.pass_time(&event.account, now, desk);
        if let Some(rare) = event.rare.as_mut().filter(|rare| rare.amounts.cash_quantity.is_some()) {
            desk.reference.size_cash(&event.symbol, &mut rare.amounts);
        }
        let followed = match event.notice {
            Some(notice) => Ok(self.take_notice(notice, &event, now, desk)),
            None => self.follow(&mut event, now),
        };
        if self.standing.get().is_some_and(|standing| standing.fresh_positions) {
            self.standing.or_default().fresh_positions = false;
        }
        self.set_alarm(desk);
        let (side, mut effect, terms) = match followed {
            Ok(change) => change,
            Err(lacks) => return Err((Box::new(event), lacks)),
        };
        effect.flags.add(event.flags);
        if event.filled_by_legs {
            effect = effect.without_trade();
        }
        let OrderEvent { sequence, time_ns, order_id, account, symbol, kind, .. } = event;
        Ok(self.book(
            &mut Booking { sequence, time_ns, order_id, account, symbol, kind, side, effect, terms, roll: None },
            desk,
        ))
    }

    /// Asks for the two entries that [`take`](Self::take) would mostly wait for.
    #[inline]
    pub(crate) fn warm(&self, event: &OrderEvent) {
        self.orders.__warm(event.order_id.as_str());
        self.pairs.__warm(event.symbol.as_str());
    }

    /// Lets the time of other accounts' events pass for this one too.
    pub(crate) fn ring(&mut self, account: &str, watermark: i64, desk: &mut Desk<'_>) {
        self.attend(account, desk);
        self.standing.or_default().alarm = None;
        self.pass_time(account, watermark, desk);
        self.set_alarm(desk);
    }

    /// Asks to be rung when its day ends, or soon after its oldest finished order is due to be forgotten.
    #[inline]
    pub(crate) fn set_alarm(&mut self, desk: &mut Desk<'_>) {
        let (Some(standing), kept) = (self.standing.get(), desk.settings.keep_ended) else { return };
        let roll = desk.settings.day_roll.as_ref().map(|_| standing.day.ends.max(1));
        let forget = self.finished.get(0).map(|(time, _)| time.saturating_add(kept).saturating_add(kept / 16 + 1));
        if let Some(time) =
            roll.into_iter().chain(forget).min().filter(|time| standing.alarm.is_none_or(|set| *time < set))
        {
            self.standing.or_default().alarm = Some(time);
            desk.port.set_alarm(time);
        }
    }

    /// The latest time that it has kept. To store that of every event would add a record to each commit.
    #[inline]
    fn latest(&self) -> i64 {
        let finished = self.finished.iter().next_back().map_or(0, |(time, _)| *time);
        let recent = self.recent.iter().next_back().map_or(0, |last| last.time);
        let request = self.requests.iter().next_back().map_or(0, |time| *time);
        let day = self.standing.get().map_or(0, |standing| standing.day.start);
        finished.max(recent).max(request).max(day)
    }

    #[inline]
    fn pass_time(&mut self, account: &str, now: i64, desk: &mut Desk<'_>) {
        if let Some(day) =
            self.standing.get().and_then(|standing| standing.day.at(now, desk.settings.day_roll.as_ref()))
        {
            let began = day.began;
            if began > std::mem::replace(&mut self.standing.or_default().day, day).began {
                self.end_day(account, began, desk);
            }
        }
        let kept = desk.settings.keep_ended;
        for _ in 0..FORGOTTEN_AT_ONCE {
            if self.finished.get(0).is_none_or(|(time, _)| now.saturating_sub(*time) <= kept) {
                break;
            }
            let Some((_, id)) = self.finished.pop_front() else { break };
            match self.orders.get_mut(id.as_str()).map(|order| order.order.age(now, kept)) {
                Some(Aged::Heard(time)) => self.finished.push((time, id)),
                Some(Aged::Forgotten) => self.forget(&id),
                Some(Aged::Reopened) | None => {}
            }
        }
    }

    fn forget(&mut self, id: &str) {
        if let Some(kept) = self.orders.remove(id).filter(|kept| kept.number != 0) {
            kept.order.forget(&mut self.split(kept.number).1);
        }
    }

    #[cold]
    fn end_day(&mut self, account: &str, time_ns: i64, desk: &mut Desk<'_>) {
        let keeps_positions = std::mem::take(&mut self.standing.or_default().fresh_positions);
        let mut roll = Roll { time_ns, ended: Vec::new(), keeps_positions };
        let open = self.orders.iter().filter(|(_, kept)| kept.order.is_open_for_the_day());
        let mut open = Vec::from_iter(open.map(|(id, kept)| (id.clone(), kept.number)));
        open.sort_unstable();
        for (id, number) in open {
            let (orders, mut tables) = self.split(number);
            let Some(kept) = orders.get_mut(&id) else { continue };
            roll.ended.push((kept.symbol.clone(), kept.side, kept.order.end_with_the_day(&mut tables)));
            if kept.order.hear((time_ns - 1).max(0)) {
                self.finished.push(((time_ns - 1).max(0), CompactString::from(&*id)));
            }
        }
        self.roll(account, &roll, desk);
    }

    #[cold]
    fn take_notice(&mut self, notice: Notice, event: &OrderEvent, now: i64, desk: &mut Desk<'_>) -> Followed {
        if notice == Notice::DayRoll {
            let day = &mut self.standing.or_default().day;
            (day.began, day.start) = (day.began.max(now), day.start.max(now));
            self.end_day(&event.account, now, desk);
        } else if let (Notice::StartOfDay, Some(size)) = (notice, event.amounts.order_quantity) {
            let position = Stored(if event.side == Some(Side::Sell) && !size.is_zero() { -size } else { size });
            self.set_position(&event.symbol, Holding { position, price: event.amounts.price.map(Stored) }, desk);
        }
        Followed::default()
    }

    /// Gives `event` the symbol of its order.
    #[inline]
    fn follow(&mut self, event: &mut OrderEvent, now: i64) -> Result<Followed, &'static str> {
        if event.answer_only {
            return Ok(Followed::default());
        }
        let day_began = self.standing.get().map_or(0, |standing| standing.day.began);
        let Self { orders, finished, last_number, executions, replaces, replace_ids, replace_sizes, .. } = self;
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
            kept.order.catch_up(day_began);
            let update = event.update(is_first_mention(event, &mut kept.order, &mut tables));
            let effect = kept.order.apply(&update, &mut tables);
            let terms = kept.order.terms(&update, &effect);
            if kept.order.hear(now) {
                finished.push((now, event.order_id.clone()));
            }
            event.symbol.clone_from(&kept.symbol);
            return Ok((Some(kept.side), effect, terms));
        }

        let update = event.update(true);
        if !update.kind.opens_order(update.standing) {
            return Ok((None, Effect::none(Flag::UnknownOrder), None));
        }
        let (side, mut number) = (event.opening_side()?, 0);
        aim(&mut tables, &mut number);
        let (mut order, effect) = Order::begin(&update, &mut tables);
        is_first_mention(event, &mut order, &mut tables);
        let terms = order.terms(&update, &effect);
        if order.hear(now) {
            finished.push((now, event.order_id.clone()));
        }
        let new = Kept { symbol: event.symbol.clone(), side, order, number };
        if let Some(old) = orders.insert(event.order_id.as_str().into(), new).filter(|old| old.number != 0) {
            old.order.forget(&mut self.split(old.number).1);
        }
        Ok((Some(side), effect, terms))
    }

    /// The orders, and the shared tables as the one with this number sees them.
    fn split(&mut self, number: u32) -> (&mut Map<SmallString, Kept>, Tables<'_>) {
        let (order, Self { orders, executions, replaces, replace_ids, replace_sizes, .. }) = (number.into(), self);
        let replaces = Replaces { order, by_age: replaces, by_id: replace_ids, by_size: replace_sizes };
        (orders, Tables { replaces, executions: Executions { order, table: executions } })
    }
}

#[inline]
fn needs_tables(event: &OrderEvent) -> bool {
    !event.exec_id.is_empty()
        || event.kind == Kind::Correct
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
