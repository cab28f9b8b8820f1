//! One test's names, folder and topics.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::Command;

use millstream::Config;
use millstream_kafka::Kafka;

use super::peer::Peer;

pub(crate) struct Case {
    /// The job's name, with which its topics' names begin.
    pub(crate) name: String,
    pub(crate) kafka: Kafka,
    pub(crate) peer: Peer,
    folder: tempfile::TempDir,
    topics: RefCell<Vec<String>>,
}

impl Case {
    pub(crate) fn new() -> Self {
        Self::at(&std::env::var("MILLSTREAM_TEST_KAFKA").expect("scripts/test sets MILLSTREAM_TEST_KAFKA"))
    }

    pub(crate) fn at(address: &str) -> Self {
        let name = format!("t{:016x}", RandomState::new().hash_one(()));
        let topics = RefCell::new(vec![format!("millstream-{name}-log")]);
        Self {
            name,
            kafka: Kafka::new(address),
            peer: Peer::new(address),
            folder: tempfile::tempdir().unwrap(),
            topics,
        }
    }

    /// Makes a topic, and gives its whole name.
    pub(crate) fn topic(&self, short: &str, partitions: i32) -> String {
        self.topic_with(short, partitions, &[])
    }

    pub(crate) fn topic_with(&self, short: &str, partitions: i32, config: &[(&str, &str)]) -> String {
        let topic = self.named(short);
        self.peer.create(&topic, partitions, config);
        self.topics.borrow_mut().push(topic.clone());
        topic
    }

    pub(crate) fn named(&self, short: &str) -> String {
        format!("{}-{short}", self.name)
    }

    pub(crate) fn log(&self) -> String {
        self.kafka.log_topic_of(&self.name)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn durable(&self) -> Config {
        Config::durable(self.path("state"))
    }

    pub(crate) fn copy_state(&self, to: &str) -> Config {
        assert!(Command::new("cp").arg("-R").args([self.path("state"), self.path(to)]).status().unwrap().success());
        Config::durable(self.path(to))
    }

    /// The address of the broker's listener that comes so many ports after its plain one.
    pub(crate) fn listener(&self, after: u16) -> String {
        let (host, port) = self.peer.address.rsplit_once(':').unwrap();
        format!("{host}:{}", port.parse::<u16>().unwrap() + after)
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        self.peer.delete(&self.topics.borrow());
    }
}
