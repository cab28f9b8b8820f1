//! One test's own topics on the broker that `MILLSTREAM_TEST_KAFKA` names.

use std::cell::RefCell;
use std::collections::BTreeSet;

use millstream::{Config, Handle, Job, sink, source};
use millstream_kafka::codec::{Bytes, Text, optional};
use millstream_kafka::{Kafka, Record};

use crate::desk::Desk;

/// A record's key and value.
pub(super) type Pair = (Option<String>, Option<Vec<u8>>);

/// The fields of a `limits.v1.Evaluation` that the tests look at.
#[derive(prost::Message)]
pub(super) struct Evaluation {
    #[prost(uint64, tag = "1")]
    pub(super) sequence: u64,
    #[prost(string, tag = "4")]
    pub(super) account: String,
    #[prost(string, tag = "6")]
    pub(super) position: String,
    #[prost(string, tag = "7")]
    pub(super) open_buy: String,
    #[prost(bool, tag = "9")]
    pub(super) breached: bool,
    #[prost(uint64, tag = "12")]
    pub(super) limits_version: u64,
}

pub(super) struct Broker {
    pub(super) address: String,
    pub(super) kafka: Kafka,
    prefix: String,
    topics: RefCell<BTreeSet<String>>,
}

impl Broker {
    pub(super) fn new() -> Self {
        let address = std::env::var("MILLSTREAM_TEST_KAFKA").expect("scripts/test sets MILLSTREAM_TEST_KAFKA");
        let prefix = format!("command-{:016x}", fastrand::u64(..));
        Self { kafka: Kafka::new(&address), address, prefix, topics: RefCell::default() }
    }

    pub(super) fn name(&self, topic: &str) -> String {
        let name = format!("{}-{topic}", self.prefix);
        self.topics.borrow_mut().insert(name.clone());
        name
    }

    /// Has a topic whose name is fixed deleted with the test's others.
    pub(super) fn adopt<'a>(&self, topic: &'a str) -> &'a str {
        self.topics.borrow_mut().insert(topic.to_owned());
        topic
    }

    /// A topic as the command takes it. It need not exist.
    pub(super) fn url(&self, topic: &str) -> String {
        format!("kafka://{}/{}", self.address, self.name(topic))
    }

    pub(super) fn make(&self, topic: &str, partitions: u32) -> String {
        assert!(self.kafka.create_topic(&self.name(topic), partitions).unwrap());
        self.url(topic)
    }

    /// The flags for a job of its own, whose state is in `folder`.
    pub(super) fn job(&self, folder: &str) -> String {
        let job = format!("{}-{folder}", self.prefix);
        self.topics.borrow_mut().insert(self.kafka.log_topic_of(&job));
        format!("--job {job} --state {folder}")
    }

    /// The events that `limits publish` makes of a log.
    pub(super) fn events_of(&self, log: &str) -> Vec<Pair> {
        let desk = Desk::new();
        desk.write("orders.fix", log);
        desk.run(&format!("limits publish --orders orders.fix --to {}", self.url("staged"))).exits(0);
        self.read("staged")
    }

    pub(super) fn write(&self, topic: &str, records: &[Pair]) {
        let job = Job::new("writer");
        let sink = self.kafka.sink(self.name(topic)).records(optional(Text), optional(Bytes)).at_least_once();
        let records = Vec::from_iter(records.iter().cloned().map(|(key, value)| Record::new(key, value)));
        job.read("records", source::iter(records)).stream().write("topic", sink);
        job.run(Config::in_memory()).unwrap();
    }

    /// The committed records, in order within each key.
    pub(super) fn read(&self, topic: &str) -> Vec<Pair> {
        let (job, (out, records)) = (Job::new(&self.prefix), sink::collect());
        let source = self.kafka.source(self.name(topic)).until_end().records(optional(Text), optional(Bytes));
        job.read("topic", source).stream().map(Record::into_parts).write("records", out);
        job.run(Config::in_memory()).unwrap();
        records.take()
    }

    pub(super) fn evaluations(&self, topic: &str) -> Vec<Evaluation> {
        let decode = |(key, value): Pair| {
            let evaluation: Evaluation = prost::Message::decode(&value.unwrap()[..]).unwrap();
            assert_eq!(key.as_ref(), Some(&evaluation.account));
            evaluation
        };
        self.read(topic).into_iter().map(decode).collect()
    }

    /// Calls `each` for every record that is committed, while the handle lives.
    pub(super) fn watch(&self, topic: &str, each: impl FnMut(Vec<u8>) + Send + 'static) -> Handle {
        let job = Job::new(&self.prefix);
        job.read("topic", self.kafka.source(self.name(topic)).values(Bytes))
            .stream()
            .write("each", sink::for_each(each));
        job.start(Config::in_memory()).unwrap()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.topics.borrow().iter().for_each(|topic| _ = self.kafka.delete_topic(topic));
    }
}

pub(super) fn value(bytes: impl Into<Vec<u8>>) -> Pair {
    (None, Some(bytes.into()))
}
