//! Puts the monitor's steps into a job.

use std::sync::Arc;

use millstream::{Failure, Job, SideOutput, Stream};

use crate::account::Account;
use crate::answer::Answer;
use crate::fix::FixMessage;
use crate::limits::Limits;
use crate::matching::{Matched, Orders};
use crate::order_event::OrderEvent;

/// The names that the steps' state is stored under.
const ORDERS: &str = "order-states";
pub(crate) const ACCOUNTS: &str = "accounts";

/// Follows every order, and answers each message with its account's exposure in that symbol.
///
/// It watches and cannot block, so an order that breaches still counts. See the [crate's example](crate).
///
/// - **Emits** one [`Answer`] for each message that it does not refuse, at once and in order within an account. A
///   message about a spread that is booked by its legs gets one for each leg.
/// - **Refuses** a message that is the first of its order and lacks a side or a symbol.
/// - **Keeps** each account's totals in the step `accounts`. The orders are there too if it reads events, and in the
///   step `order-states` if it reads FIX.
#[derive(Clone, Debug)]
pub struct Monitor {
    limits: Arc<Limits>,
}

// Each way in takes the job, since a signature cannot gain an argument when a step gains a side output of its own.
impl Monitor {
    /// A monitor of these limits.
    pub fn new(limits: Arc<Limits>) -> Self {
        Self { limits }
    }

    /// Adds the steps that answer FIX messages to `job`. The messages that it refuses go to `rejected`.
    pub fn attach(self, job: &Job, messages: Stream<FixMessage>, rejected: SideOutput<Failure>) -> Stream<Answer> {
        let (_, limits) = (job, self.limits);
        matching(messages, rejected, |matched| matched.booking())
            .key_by(|booking| booking.account.as_str())
            .process::<Account, Answer>(ACCOUNTS)
            .on_event(move |account, booking, cx| {
                cx.emit(account.book(booking, &limits));
                Ok(())
            })
            .stream()
    }

    /// Adds the one step, keyed by account, that answers events. Those that it refuses go to `rejected`, as Protobuf.
    pub fn attach_events(self, job: &Job, events: Stream<OrderEvent>, rejected: SideOutput<Failure>) -> Stream<Answer> {
        let (_, limits) = (job, self.limits);
        events
            .key_by(|event| event.account())
            .process::<Account, Answer>(ACCOUNTS)
            .failed_to(rejected)
            .on_event(move |account, event, cx| {
                match account.take(event, &limits) {
                    Ok(answer) => cx.emit(answer),
                    Err((event, lacks)) => {
                        let mut raw = Vec::new();
                        event.encode(&mut raw);
                        cx.divert_raw(raw, format!("event for an unknown order has no {lacks}"));
                    }
                }
                Ok(())
            })
            .stream()
    }
}

/// Turns FIX messages into events that name their order's account and its one lasting id, for a monitor elsewhere.
///
/// Given to [`Monitor::attach_events`], the events get the answers that [`Monitor::attach`] gives to the messages.
///
/// - **Emits** one [`OrderEvent`] for each such answer, at once and in order.
/// - **Refuses** to `rejected` what [`Monitor::attach`] does.
/// - **Keeps** every order and its ids in the step `order-states`.
pub fn order_events(job: &Job, messages: Stream<FixMessage>, rejected: SideOutput<Failure>) -> Stream<OrderEvent> {
    let _ = job;
    matching(messages, rejected, |matched| matched.order_event())
}

fn matching<T: Send + 'static>(
    messages: Stream<FixMessage>,
    rejected: SideOutput<Failure>,
    make: impl Fn(Matched<'_>) -> T + Send + Sync + 'static,
) -> Stream<T> {
    messages
        .key_by_value(|_| ())
        .process::<Orders, T>(ORDERS)
        .failed_to(rejected)
        .on_event(move |orders, message, cx| {
            if let Err(refusal) = orders.take(&message, &mut |matched| cx.emit(make(matched))) {
                cx.divert_raw(refusal.raw.clone(), refusal.cause.clone());
            }
            Ok(())
        })
        .stream()
}
