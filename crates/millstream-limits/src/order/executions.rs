//! The ExecIDs that an order has seen.
//!
//! Most orders have a few, which stay in the order itself. The rest go to a table, one entry each, so that an order
//! with 100,000 fills costs no more for each than one with two.

use compact_str::CompactString;
use millstream::state::{Map, SmallString};
use serde::{Deserialize, Serialize};

/// How many bytes of them an order holds itself.
const MAX_HELD: usize = 160;
const END: char = '\x01';

/// What is known of an execution besides its id.
#[derive(Serialize, Deserialize)]
pub(crate) struct Execution {}

pub(crate) struct Executions<'a> {
    pub(crate) order: u64,
    pub(crate) table: &'a mut Map<(u64, SmallString), Execution>,
}

impl Executions<'_> {
    /// Notes `id`, and says whether the order meets it for the first time. An absent id is always new.
    #[inline]
    pub(super) fn is_new(&mut self, held: &mut CompactString, id: &str) -> bool {
        if id.is_empty() {
            return true;
        }
        // `held` only grows, so an id that fits now has never gone to the table.
        let holdable = !id.as_bytes().contains(&(END as u8));
        if holdable && held.as_bytes().split(|byte| *byte == END as u8).any(|seen| seen == id.as_bytes()) {
            return false;
        }
        if holdable && held.len() + id.len() < MAX_HELD {
            held.push_str(id);
            held.push(END);
            return true;
        }
        self.table.insert((self.order, id.into()), Execution {}).is_none()
    }
}
