//! A run's events and right answers, encoded before the clock starts.

use prost::Message as _;
use rustc_hash::FxHashMap;

use crate::kafka::workload::{Book, Workload};

/// One event, at the index of its sequence number.
pub(super) struct Line {
    pub(super) key: String,
    pub(super) event: Vec<u8>,
    pub(super) answer: Vec<u8>,
    /// The event before this one on the same account and symbol.
    pub(super) previous: Option<usize>,
}

pub(super) fn write(seed: u64, count: usize) -> Vec<Line> {
    let (mut book, mut latest) = (Book::default(), FxHashMap::default());
    let events = Workload::new(seed).take(count).enumerate();
    events
        .map(|(sequence, event)| Line {
            key: event.account.clone(),
            event: event.encode_to_vec(),
            previous: latest.insert((event.account.clone(), event.symbol.clone()), sequence),
            answer: book.apply(event).encode_to_vec(),
        })
        .collect()
}
