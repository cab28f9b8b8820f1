//! Encoded records for one topic, on their way to a producer.

use std::ops::Range;
use std::sync::Arc;

use rdkafka::error::KafkaError;
use rdkafka::message::{self, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use super::Producer;
use crate::Header;

pub(crate) struct Batch {
    pub(crate) topic: Arc<str>,
    /// All keys and values, end to end.
    pub(crate) bytes: Vec<u8>,
    pub(crate) entries: Vec<Entry>,
}

#[derive(Default)]
pub(crate) struct Entry {
    pub(crate) key: Option<Range<usize>>,
    pub(crate) value: Option<Range<usize>>,
    pub(crate) timestamp_ms: Option<i64>,
    pub(crate) headers: Vec<Header>,
}

impl Entry {
    /// Its size in a batch, or a little more.
    pub(crate) fn size(&self) -> usize {
        let headers =
            self.headers.iter().map(|header| 10 + header.name().len() + header.value().map_or(0, <[u8]>::len));
        headers.chain([&self.key, &self.value].into_iter().flatten().map(Range::len)).sum()
    }
}

impl Batch {
    pub(crate) fn new(topic: Arc<str>) -> Self {
        Self { topic, bytes: Vec::new(), entries: Vec::new() }
    }

    /// Gives one of its entries to the producer, which copies it.
    pub(crate) fn send(&self, entry: &Entry, producer: &Producer) -> Result<(), KafkaError> {
        let mut record = BaseRecord::<[u8], [u8]>::to(&self.topic);
        [record.key, record.payload] = [&entry.key, &entry.value].map(|range| Some(&self.bytes[range.clone()?]));
        record.timestamp = entry.timestamp_ms;
        if !entry.headers.is_empty() {
            let add =
                |all: OwnedHeaders, one: &Header| all.insert(message::Header { key: one.name(), value: one.value() });
            record.headers = Some(entry.headers.iter().fold(OwnedHeaders::new(), add));
        }
        producer.send(record).map_err(|(error, _)| error)
    }
}
