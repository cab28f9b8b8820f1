//! A closure as a sink.

use crate::connect::Sink;
use crate::model::BoxError;

/// Calls `each` with every event at once, on a worker. It is at least once.
pub fn for_each<T, F: FnMut(T) + Send + 'static>(each: F) -> ForEach<F> {
    ForEach(each)
}

/// See [`for_each`].
pub struct ForEach<F>(F);

impl<T, F: FnMut(T) + Send + 'static> Sink<T> for ForEach<F> {
    #[inline]
    fn write(&mut self, event: T) -> Result<(), BoxError> {
        (self.0)(event);
        Ok(())
    }
}

crate::connectors::opaque_debug!(ForEach<F>);
