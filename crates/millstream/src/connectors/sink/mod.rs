//! Sinks within the process: a closure, a list, and channels that other threads receive from.

mod channel;
mod collect;
mod committed;
mod for_each;
mod queue;

pub use channel::{ChannelSink, channel};
pub use collect::{Collected, collect};
pub use committed::{CommittedSink, committed};
pub use for_each::{ForEach, for_each};
pub use queue::Receiver;
