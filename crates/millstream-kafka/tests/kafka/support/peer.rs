//! Another client of the broker, which shares no code with the connector.

use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::{PATIENCE, wait_until};

pub(crate) struct Peer {
    pub(crate) address: String,
    admin: AdminClient<DefaultClientContext>,
    producer: BaseProducer,
}

fn config(address: &str, properties: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", address).set("allow.auto.create.topics", "false").set("retry.backoff.ms", "10");
    config.extend(properties.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    config
}

fn at(topic: &str, partition: i32, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, partition, offset).unwrap();
    list
}

pub(crate) fn send(producer: &BaseProducer, topic: &str, partition: i32, values: impl IntoIterator<Item: ToString>) {
    for value in values {
        producer.send(BaseRecord::<(), _>::to(topic).partition(partition).payload(&value.to_string())).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

pub(crate) fn text(record: &OwnedMessage) -> String {
    String::from_utf8(record.payload().unwrap().to_vec()).unwrap()
}

impl Peer {
    pub(super) fn new(address: &str) -> Self {
        let (admin, producer) = (config(address, &[]), config(address, &[("enable.idempotence", "true")]));
        Self { address: address.to_owned(), admin: admin.create().unwrap(), producer: producer.create().unwrap() }
    }

    pub(crate) fn producer(&self, properties: &[(&str, &str)]) -> BaseProducer {
        config(&self.address, properties).create().unwrap()
    }

    /// A producer whose transaction has begun.
    pub(crate) fn transaction(&self, id: &str) -> BaseProducer {
        let producer = self.producer(&[("transactional.id", id)]);
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        producer
    }

    pub(crate) fn put(&self, topic: &str, partition: i32, values: impl IntoIterator<Item: ToString>) {
        send(&self.producer, topic, partition, values);
    }

    pub(crate) fn put_records<'a>(&self, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
        records.into_iter().for_each(|record| self.producer.send(record).unwrap());
        self.producer.flush(PATIENCE).unwrap();
    }

    /// The records that a reader with this isolation level sees now, partition by partition.
    pub(crate) fn records(&self, topic: &str, isolation: &str) -> Vec<OwnedMessage> {
        let properties = [("isolation.level", isolation), ("enable.partition.eof", "true"), ("fetch.wait.max.ms", "5")];
        let consumer = self.consumer("peer", &properties);
        let (mut unread, mut all, mut records) = (self.partitions(topic), TopicPartitionList::new(), Vec::new());
        all.add_partition_range(topic, 0, unread - 1);
        all.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&all).unwrap();
        let mut ended = std::collections::HashSet::new();
        while unread > 0 {
            match consumer.poll(PATIENCE).expect("the broker answers") {
                Err(KafkaError::PartitionEOF(partition)) => unread -= i32::from(ended.insert(partition)),
                record => records.push(record.unwrap().detach()),
            }
        }
        records.sort_by_key(|record| (record.partition(), record.offset()));
        records
    }

    /// Waits for so many committed records, since a transaction's markers are written after it has ended.
    #[track_caller]
    pub(crate) fn await_records(&self, topic: &str, count: usize) -> Vec<OwnedMessage> {
        let mut records = Vec::new();
        wait_until(|| {
            records = self.records(topic, "read_committed");
            records.len() >= count
        });
        records
    }

    #[track_caller]
    pub(crate) fn await_texts(&self, topic: &str, count: usize) -> Vec<String> {
        self.await_records(topic, count).iter().map(text).collect()
    }

    /// The first offset of partition 0, and the one after its committed records.
    pub(crate) fn extent(&self, topic: &str) -> (i64, i64) {
        // A broker that has only just started may not know the topic yet.
        let mut found = None;
        wait_until(|| {
            found = self.producer.client().fetch_watermarks(topic, 0, PATIENCE).ok();
            found.is_some()
        });
        found.unwrap()
    }

    pub(crate) fn group_offset(&self, group: &str, topic: &str, partition: i32) -> Option<i64> {
        let found = self.consumer(group, &[]).committed_offsets(at(topic, partition, Offset::Invalid), PATIENCE);
        found.unwrap().elements()[0].offset().to_raw().filter(|&offset| offset >= 0)
    }

    pub(crate) fn set_group_offset(&self, group: &str, topic: &str, partition: i32, offset: i64) {
        self.consumer(group, &[]).commit(&at(topic, partition, Offset::Offset(offset)), CommitMode::Sync).unwrap();
    }

    pub(crate) fn has_members(&self, group: &str) -> bool {
        let groups = self.admin.inner().fetch_group_list(Some(group), PATIENCE).unwrap();
        groups.groups().iter().any(|group| group.state() == "Stable")
    }

    pub(crate) fn create(&self, topic: &str, partitions: i32, config: &[(&str, &str)]) {
        let new = NewTopic { config: config.to_vec(), ..NewTopic::new(topic, partitions, TopicReplication::Fixed(1)) };
        block_on(self.admin.create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_leaders(topic, partitions);
    }

    pub(crate) fn grow(&self, topic: &str, partitions: i32) {
        let more = NewPartitions::new(topic, partitions as usize);
        block_on(self.admin.create_partitions([&more], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.await_leaders(topic, partitions);
    }

    pub(crate) fn delete(&self, topics: &[impl AsRef<str>]) {
        let topics: Vec<_> = topics.iter().map(AsRef::as_ref).collect();
        let _ = block_on(self.admin.delete_topics(&topics, &AdminOptions::new().request_timeout(Some(PATIENCE / 10))));
    }

    /// Deletes a topic, and makes it again with one partition.
    pub(crate) fn make_again(&self, topic: &str, config: &[(&str, &str)]) {
        self.delete(&[topic]);
        wait_until(|| self.partitions(topic) == 0);
        self.create(topic, 1, config);
    }

    /// Deletes the oldest records of partition 0, as retention does.
    pub(crate) fn expire(&self, topic: &str, before: i64) {
        block_on(self.admin.delete_records(&at(topic, 0, Offset::Offset(before)), &AdminOptions::new())).unwrap();
    }

    pub(crate) fn setting(&self, topic: &str, name: &str) -> String {
        let found = block_on(self.admin.describe_configs(&[ResourceSpecifier::Topic(topic)], &AdminOptions::new()));
        found.unwrap().remove(0).unwrap().get(name).unwrap().value.clone().unwrap()
    }

    /// 0 for a topic that does not exist.
    pub(crate) fn partitions(&self, topic: &str) -> i32 {
        self.admin.inner().fetch_metadata(Some(topic), PATIENCE).unwrap().topics()[0].partitions().len() as i32
    }

    fn await_leaders(&self, topic: &str, partitions: i32) {
        wait_until(|| self.partitions(topic) == partitions);
        let client = self.producer.client();
        client.fetch_metadata(Some(topic), PATIENCE).unwrap();
        wait_until(|| (0..partitions).all(|one| client.fetch_watermarks(topic, one, Duration::from_secs(1)).is_ok()));
    }

    fn consumer(&self, group: &str, properties: &[(&str, &str)]) -> BaseConsumer {
        config(&self.address, properties).set("group.id", group).set("enable.auto.commit", "false").create().unwrap()
    }
}
