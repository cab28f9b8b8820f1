//! A list as a sink.

use super::{ChannelSink, Receiver, channel};

/// Gathers every event at once, without a bound. It is for tests and for small results.
pub fn collect<T>() -> (ChannelSink<T>, Collected<T>) {
    let (sink, receiver) = channel(usize::MAX);
    (sink, Collected(receiver))
}

/// What [`collect`] has gathered.
#[derive(Debug)]
pub struct Collected<T>(Receiver<T>);

impl<T> Collected<T> {
    /// Removes and returns the events so far, in the order they came.
    pub fn take(&self) -> Vec<T> {
        std::iter::from_fn(|| self.0.try_recv()).collect()
    }
}
