//! Puts the monitor's two steps into a job.

use std::sync::Arc;

use millstream::{Failure, Job, SideOutput, Stream};

use crate::account::Account;
use crate::answer::Answer;
use crate::booking::Booking;
use crate::fix::FixMessage;
use crate::limits::Limits;
use crate::matching::Orders;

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
/// - **Keeps** every order and its ids in the step `order-states`, and each account's totals in the step `accounts`.
#[derive(Clone, Debug)]
pub struct Monitor {
    limits: Arc<Limits>,
}

impl Monitor {
    /// A monitor of these limits.
    pub fn new(limits: Arc<Limits>) -> Self {
        Self { limits }
    }

    /// Adds the monitor's steps to `job`. The messages that it refuses go to `rejected`.
    pub fn attach(self, job: &Job, messages: Stream<FixMessage>, rejected: SideOutput<Failure>) -> Stream<Answer> {
        // Steps with side outputs of their own will need it, and a signature cannot gain an argument.
        let _ = job;
        let limits = self.limits;
        messages
            .key_by_value(|_| ())
            .process::<Orders, Booking>(ORDERS)
            .failed_to(rejected)
            .on_event(|orders, message, cx| {
                if let Err(incomplete) = orders.take(&message, &mut |booking| cx.emit(booking)) {
                    cx.divert_raw(incomplete.raw.clone(), incomplete.cause.clone());
                }
                Ok(())
            })
            .stream()
            .key_by(|booking| booking.account.as_str())
            .process::<Account, Answer>(ACCOUNTS)
            .on_event(move |account, booking, cx| {
                cx.emit(account.book(booking, &limits));
                Ok(())
            })
            .stream()
    }
}
