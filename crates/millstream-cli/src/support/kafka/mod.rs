//! How a command names Kafka: `address` has brokers and topics, and `properties` the file of client properties.

mod address;
mod properties;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Context;
use millstream::{Error, ErrorKind};
use millstream_kafka::Kafka;

pub(crate) use self::address::{Brokers, Topic};

#[derive(clap::Args)]
pub(crate) struct KafkaConfig {
    /// librdkafka's client properties as name=value lines, such as those for TLS and SASL
    #[arg(long = "kafka-config", id = "kafka_config", value_name = "FILE")]
    pub(crate) path: Option<PathBuf>,
}

impl KafkaConfig {
    pub(crate) fn load(&self) -> anyhow::Result<Clusters> {
        let read = |path: &PathBuf| properties::read(path).with_context(|| path.display().to_string());
        Ok(Clusters {
            properties: self.path.as_ref().map(read).transpose()?.unwrap_or_default(),
            known: BTreeMap::new(),
        })
    }
}

/// One [`Kafka`] for each set of brokers, so that its topics share a connection and a transaction.
pub(crate) struct Clusters {
    properties: Vec<(String, String)>,
    known: BTreeMap<Brokers, Kafka>,
}

impl Clusters {
    pub(crate) fn at(&mut self, brokers: &Brokers) -> Kafka {
        let new = || {
            let kafka = Kafka::new(brokers.to_string());
            self.properties.iter().fold(kafka, |kafka, (name, value)| kafka.set(name, value))
        };
        self.known.entry(brokers.clone()).or_insert_with(new).clone()
    }
}

/// Whether a state folder could not be read because its log is in a cluster that was not named.
pub(crate) fn needs_cluster(error: &Error) -> bool {
    error.kind() == ErrorKind::Config && error.to_string().contains("keeps its log in the Kafka topic")
}
