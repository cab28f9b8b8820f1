//! Sources within the process: an iterator, and a channel that other threads send to.

mod channel;
mod iter;

pub use channel::{ChannelSource, NotCommitted, Receipt, SendError, Sender, channel};
pub use iter::{IterSource, iter};
