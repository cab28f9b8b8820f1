//! The tag of a side output.

use std::fmt;
use std::marker::PhantomData;

use crate::runtime::SideId;

/// Names a side output of `T`s. [`Job::side_output`](crate::Job::side_output) makes one with its stream.
///
/// It is `Copy`, so any number of closures can hold it. What is sent to it commits together with the main output.
pub struct SideOutput<T> {
    pub(super) id: SideId,
    events: PhantomData<fn(T)>,
}

impl<T> SideOutput<T> {
    pub(super) fn new(id: SideId) -> Self {
        Self { id, events: PhantomData }
    }
}

impl<T> Clone for SideOutput<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SideOutput<T> {}

impl<T> fmt::Debug for SideOutput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SideOutput").field(&self.id).finish()
    }
}
