//! What passes from the step that follows orders to the step that adds up accounts.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::event::Side;
use crate::order::Effect;

/// What one message changes in one account's book. It needs no other context.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Booking {
    pub(crate) sequence: u64,
    pub(crate) time_ns: i64,
    pub(crate) order_id: CompactString,
    pub(crate) account: CompactString,
    pub(crate) symbol: CompactString,
    /// `None` if the message is about no order in the book. It is answered all the same.
    pub(crate) side: Option<Side>,
    pub(crate) effect: Effect,
}
