//! Events on their way from one step to the next.

use std::collections::VecDeque;
use std::mem;

use super::Stamp;

/// An emptied batch gives its memory back if one large expansion left it with more room than this.
const KEPT_CAPACITY: usize = 1 << 16;

/// The events that were ready together, each with its stamp. Columns keep the loops over events tight.
pub(crate) struct Batch<T> {
    events: Vec<T>,
    stamps: Vec<Stamp>,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { events: Vec::new(), stamps: Vec::new() }
    }
}

impl<T> Batch<T> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { events: Vec::with_capacity(capacity), stamps: Vec::with_capacity(capacity) }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.events.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    #[inline]
    pub(crate) fn push(&mut self, stamp: Stamp, event: T) {
        self.events.push(event);
        self.stamps.push(stamp);
    }

    /// Adds events whose offsets count up from that of `first`, and returns how many there were.
    #[inline]
    pub(crate) fn extend_from(&mut self, first: Stamp, events: impl IntoIterator<Item = T>) -> usize {
        let before = self.events.len();
        self.events.extend(events);
        let added = self.events.len() - before;
        self.stamps.extend((0..added as u64).map(|n| Stamp { offset: first.offset.wrapping_add(n), ..first }));
        added
    }

    /// Moves all of `other` to the end of this batch.
    pub(crate) fn append(&mut self, other: &mut Self) {
        if self.is_empty() {
            mem::swap(self, other);
        } else {
            self.events.append(&mut other.events);
            self.stamps.append(&mut other.stamps);
        }
    }

    /// Hands events to `take`, oldest first, until it returns `false`. The rest stay in the batch.
    #[inline]
    pub(crate) fn consume(&mut self, mut take: impl FnMut(T, Stamp) -> bool) {
        let mut events = VecDeque::from(mem::take(&mut self.events));
        for &stamp in &self.stamps {
            let Some(event) = events.pop_front() else { break };
            if !take(event, stamp) {
                break;
            }
        }
        self.stamps.drain(..self.stamps.len() - events.len());
        self.events = events.into();
        if self.is_empty() && self.stamps.capacity() > KEPT_CAPACITY {
            *self = Self::default();
        }
    }

    /// Fills `results` with `look` of each event. If `look` panics, `culprit` is left as that event's stamp.
    #[inline]
    pub(crate) fn survey<R>(&self, results: &mut Vec<R>, culprit: &mut Stamp, look: impl FnMut(&T) -> R) {
        struct Blame<'a, R>(&'a [Stamp], &'a mut Vec<R>, &'a mut Stamp);
        impl<R> Drop for Blame<'_, R> {
            fn drop(&mut self) {
                *self.2 = self.0.get(self.1.len()).copied().unwrap_or(Stamp::NONE);
            }
        }
        results.clear();
        let blame = Blame(&self.stamps, results, culprit);
        blame.1.extend(self.events.iter().map(look));
    }
}
