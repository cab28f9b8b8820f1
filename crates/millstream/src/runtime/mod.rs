//! How events move: workers sweep their operators in order, and lanes carry events between workers.
//!
//! Only an operator's own loop over a batch is generic. Depends on `commit` and the layers below it.

mod exchange;
mod io;
mod operator;
mod worker;

pub(crate) use exchange::{Exchange, Route, owner};
pub(crate) use io::{BATCH, Io, MAX_EXPANSION, Mailbox, NewMailbox, Ports, SideId, Sides, new_mailbox};
pub(crate) use operator::{Barrier, Operator, Setup};
pub(crate) use worker::{Node, Worker};
