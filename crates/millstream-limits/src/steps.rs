//! Puts the monitor's steps into a job.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Once};

use compact_str::CompactString;
use millstream::connect::{Intake, Source, SourceContext, SourceStatus};
use millstream::{BoxError, Context, Data, Failure, Job, Process, SideInput, SideOutput, Stream, Timestamp};

use crate::account::{Account, Desk, Port};
use crate::alert::Alert;
use crate::answer::Answer;
use crate::booking::Booking;
use crate::fix::FixMessage;
use crate::matching::Orders;
use crate::order_event::OrderEvent;
use crate::reference::{Audit, Reference, TableKind, TableSource, Tables, Update};
use crate::settings::Settings;

/// The names that state is stored under.
pub(crate) const ORDERS: &str = "order-states";
pub(crate) const ACCOUNTS: &str = "accounts";
const TABLE_FILES: &str = "table-files";
const HOLDERS: &str = "position-holders";
const CHANGES: &str = "changes";
const TABLES: &str = "tables";
const MARKET: &str = "market";
const ALARM: &str = "alarm";

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) tables: Tables,
    pub(crate) watches: bool,
    pub(crate) followed: Vec<TableKind>,
    /// Those of the tables that are followed.
    pub(crate) streams: Vec<Stream<Update>>,
    pub(crate) settings: Settings,
    pub(crate) alerts: Option<SideOutput<Alert>>,
    pub(crate) audit: Option<SideOutput<Audit>>,
}

pub(crate) fn answer_fix(
    mut plan: Plan,
    job: &Job,
    messages: Stream<FixMessage>,
    rejected: SideOutput<Failure>,
) -> Stream<Answer> {
    let [updates, for_orders] = updates(&mut plan, job).tee();
    let (office, holders) = Office::open(plan, job, updates.named("copy-changes"));
    // Each step that reads the tables stores them, and this one has no use for the limits or the rules.
    let (tables, settings) =
        (side_input(for_orders.map(Update::of_market).named("market-changes"), MARKET), Arc::clone(&office.settings));
    let step =
        messages.key_by_value(|_| ()).process::<Orders, Booking>(ORDERS).reads_when_loaded(tables).failed_to(rejected);
    let bookings = step.on_event(move |orders, mut message, cx| {
        let reference = cx.get(tables);
        message.size_cash(|symbol, amounts| reference.size_cash(symbol, amounts));
        orders.pass_time(&message, (Some(reference), &settings), &mut |roll| cx.emit(roll));
        if let Err(refusal) = orders.take(&message, &mut |matched| cx.emit(matched.booking())) {
            cx.divert_raw(refusal.raw.clone(), refusal.cause.clone());
        }
        Ok(())
    });
    let step = bookings.stream().key_by(|booking| booking.account.as_str()).process(ACCOUNTS);
    let step = office.serve(step, holders, |account, name, desk| account.attend(name, desk));
    let step = step.__warm(|account, booking| account.pairs.__warm(booking.symbol.as_str()));
    let step = step.on_event(move |account, mut booking, cx| {
        office.expect_tables(cx);
        if let Some(answer) = office.at(cx, |desk| account.take_booking(&mut booking, desk)) {
            cx.emit(answer);
        }
        Ok(())
    });
    step.stream()
}

pub(crate) fn answer_events(
    mut plan: Plan,
    job: &Job,
    events: Stream<OrderEvent>,
    rejected: SideOutput<Failure>,
) -> Stream<Answer> {
    let updates = updates(&mut plan, job);
    let (office, holders) = Office::open(plan, job, updates);
    let latest = Arc::new(AtomicI64::new(0));
    let events = match office.settings.day_roll.as_ref().map(|_| Arc::clone(&latest)) {
        Some(latest) => events
            .inspect(move |event| _ = latest.fetch_max(event.event_time().unix_nanos(), Relaxed))
            .named("latest-time"),
        None => events,
    };
    let step = events.key_by(|event| event.account()).process(ACCOUNTS).failed_to(rejected);
    let step = office.serve(step, holders, |account, name, desk| {
        account.attend(name, desk);
        account.set_alarm(desk);
    });
    let timed = office.clone();
    let step = step.on_timer(move |account, timer, cx| {
        // At the end of the input every timer fires, but no more days end than its events have shown.
        let now = if cx.watermark() == Timestamp::MAX { latest.load(Relaxed) } else { cx.watermark().unix_nanos() };
        if timer.time().unix_nanos() <= now {
            let name = CompactString::from(cx.key());
            timed.at(cx, |desk| account.ring(&name, now, desk));
        }
        Ok(())
    });
    let step = step.__warm(Account::warm);
    let step = step.on_event(move |account, event, cx| {
        office.expect_tables(cx);
        match office.at(cx, |desk| account.take(event, desk)) {
            Ok(answer) => cx.emit(answer),
            Err((event, lacks)) => {
                let mut raw = Vec::new();
                event.encode(&mut raw);
                cx.divert_raw(raw, format!("event for an unknown order has no {lacks}"));
            }
        }
        Ok(())
    });
    step.stream()
}

pub(crate) fn order_events(
    settings: Settings,
    messages: Stream<FixMessage>,
    rejected: SideOutput<Failure>,
) -> Stream<OrderEvent> {
    let step = messages.key_by_value(|_| ()).process::<Orders, OrderEvent>(ORDERS).failed_to(rejected);
    let step = step.on_event(move |orders, message, cx| {
        // The book that takes the events ends its own days.
        orders.pass_time(&message, (None, &settings), &mut drop);
        if let Err(refusal) = orders.take(&message, &mut |matched| cx.emit(matched.order_event())) {
            cx.divert_raw(refusal.raw.clone(), refusal.cause.clone());
        }
        Ok(())
    });
    step.stream()
}

/// Every update of the tables, in one order. A side input cannot emit, so a step here keeps the same tables, to record
/// how each update changes them.
fn updates(plan: &mut Plan, job: &Job) -> Stream<Update> {
    let files =
        job.read(TABLE_FILES, TableSource::new(&plan.tables, &plan.followed, plan.watches)).secondary().stream();
    let (updates, audit) = (plan.streams.drain(..).fold(files, Stream::union), plan.audit);
    let step = updates.key_by_value(|_| ()).process::<Reference, Update>(CHANGES);
    let step = audit.into_iter().fold(step, Process::emits_to).on_event(move |reference, update, cx| {
        update.log_refusals();
        let records = reference.apply(update.clone(), audit.map(|_| cx.now()), |_| {});
        if let Some(audit) = audit {
            records.into_iter().for_each(|record| cx.side(audit, record));
        }
        cx.emit(update);
        Ok(())
    });
    step.stream()
}

fn side_input(updates: Stream<Update>, name: &str) -> SideInput<Reference> {
    updates.side_input(name, |reference: &mut Reference, update, change| {
        reference.apply(update, None, |name| change.wake(name));
        Ok(())
    })
}

type Accounts<T> = Process<str, T, Account, Answer>;

/// What every callback of the accounts needs.
#[derive(Clone)]
struct Office {
    tables: SideInput<Reference>,
    settings: Arc<Settings>,
    alerts: Option<SideOutput<Alert>>,
    followed: Arc<(Once, Vec<TableKind>)>,
}

impl Office {
    /// Also returns the accounts that have start-of-day positions.
    fn open(plan: Plan, job: &Job, updates: Stream<Update>) -> (Self, Stream<CompactString>) {
        let holders = job.read(HOLDERS, EachStart(plan.tables.holders())).stream();
        let (settings, followed) = (Arc::new(plan.settings), Arc::new((Once::new(), plan.followed)));
        (Self { tables: side_input(updates, TABLES), settings, alerts: plan.alerts, followed }, holders)
    }

    /// A file that is empty is refused at the start. A stream may only be late, so the first order finds it out.
    #[inline(always)]
    fn expect_tables(&self, cx: &Context<'_, str, Answer>) {
        let (once, followed) = &*self.followed;
        once.call_once(|| {
            for table in followed.iter().filter(|table| cx.get(self.tables).lacks(**table)) {
                tracing::warn!("no {} have come, so orders are judged without them until some do", table.name());
            }
        });
    }

    /// Has the accounts wait for the tables and be woken by their changes. A holder may have no order to make it
    /// known, so each is `greet`ed.
    fn serve<T: Data>(
        &self,
        step: Accounts<T>,
        holders: Stream<CompactString>,
        greet: fn(&mut Account, &str, &mut Desk<'_>),
    ) -> Accounts<T> {
        let (woken, greeted) = (self.clone(), self.clone());
        let step = self.alerts.into_iter().fold(step.reads_when_loaded(self.tables), Process::emits_to);
        let step = step.on_wake(move |account, _, cx| {
            let name = CompactString::from(cx.key());
            woken.at(cx, |desk| account.wake(&name, desk));
            Ok(())
        });
        step.on_input(holders.key_by(|name| name.as_str()), move |account, name, cx| {
            greeted.at(cx, |desk| greet(account, &name, desk));
            Ok(())
        })
    }

    #[inline(always)]
    fn at<R>(&self, cx: &mut Context<'_, str, Answer>, work: impl FnOnce(&mut Desk<'_>) -> R) -> R {
        let reference = cx.get(self.tables);
        work(&mut Desk { reference, settings: &self.settings, port: &mut Step { cx, alerts: self.alerts } })
    }
}

struct Step<'a, 'b> {
    cx: &'a mut Context<'b, str, Answer>,
    alerts: Option<SideOutput<Alert>>,
}

impl Port for Step<'_, '_> {
    fn watch(&mut self, name: &str) {
        self.cx.watch(name);
    }

    fn alert(&mut self, alert: Alert) {
        if let Some(alerts) = self.alerts {
            self.cx.side(alerts, alert);
        }
    }

    fn set_alarm(&mut self, time: i64) {
        self.cx.set_event_timer(ALARM, Timestamp::from_unix_nanos(time));
    }

    fn now(&self) -> i64 {
        self.cx.now().unix_nanos()
    }
}

/// Gives its names at every start.
struct EachStart(Vec<CompactString>);

impl Source for EachStart {
    type Event = CompactString;
    type Position = ();

    fn another(&self) -> Option<Self> {
        Some(Self(self.0.clone()))
    }

    fn open(&mut self, _: Option<()>, _: &SourceContext) -> Result<(), BoxError> {
        self.0.reverse();
        Ok(())
    }

    fn read(&mut self, intake: &mut Intake<CompactString>) -> Result<SourceStatus, BoxError> {
        let room = intake.room();
        intake.extend(0, std::iter::from_fn(|| self.0.pop()).take(room));
        Ok(if self.0.is_empty() { SourceStatus::Ended } else { SourceStatus::More })
    }

    fn position(&mut self) {}
}
