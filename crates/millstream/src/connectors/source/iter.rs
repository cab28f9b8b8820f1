//! An iterator as a source.

use crate::connect::{Intake, Source, SourceContext, SourceStatus};
use crate::model::BoxError;

/// Reads an iterator to its end. Its position is a count, and a restart skips that many items, so it is exactly once
/// if the iterator gives the same items each time.
///
/// It runs on a worker, which takes up to 256 items at a time, so it must not wait for them. For input that arrives
/// over time, use a [`channel`](super::channel).
pub fn iter<I: IntoIterator>(items: I) -> IterSource<I::IntoIter> {
    IterSource { items: items.into_iter(), taken: 0 }
}

/// See [`iter`].
#[derive(Debug)]
pub struct IterSource<I> {
    items: I,
    taken: u64,
}

impl<I: Iterator<Item: Send + 'static> + Send + 'static> Source for IterSource<I> {
    type Event = I::Item;
    type Position = u64;

    fn open(&mut self, position: Option<u64>, _: &SourceContext) -> Result<(), BoxError> {
        self.taken = position.unwrap_or(0);
        if self.taken > 0 && self.items.nth(usize::try_from(self.taken - 1)?).is_none() {
            return Err(format!("the job has read {} items, and the iterator now has fewer", self.taken).into());
        }
        Ok(())
    }

    fn read(&mut self, intake: &mut Intake<I::Item>) -> Result<SourceStatus, BoxError> {
        let room = intake.room();
        let read = intake.extend(self.taken + 1, self.items.by_ref().take(room));
        self.taken += read as u64;
        Ok(if read < room { SourceStatus::Ended } else { SourceStatus::More })
    }

    fn position(&mut self) -> u64 {
        self.taken
    }
}
