//! What a client reports by the way, and which of its errors are worth another try.

use std::sync::Mutex;

use millstream::__kafka::Trouble;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Message, TopicPartitionList};

use crate::lock;

/// `why` says what failed with `code`.
pub(crate) fn trouble(code: Option<Code>, why: String) -> Trouble {
    match code {
        Some(
            Code::Authentication
            | Code::SaslAuthenticationFailed
            | Code::UnsupportedSASLMechanism
            | Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::PolicyViolation
            | Code::InvalidTopic
            | Code::InvalidConfig
            | Code::InvalidPartitions
            | Code::InvalidReplicationFactor
            | Code::InvalidTransactionTimeout
            | Code::InvalidRecord
            | Code::InvalidMessage
            | Code::InvalidTimestamp
            | Code::InvalidArgument
            | Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::UnsupportedFeature
            | Code::UnsupportedVersion
            | Code::UnsupportedCompressionType,
        ) => Trouble::Lasting(why),
        _ => Trouble::Passing(why),
    }
}

/// Filled in when the client is polled.
#[derive(Default)]
pub(crate) struct Context(Mutex<Reports>);

#[derive(Default)]
pub(crate) struct Reports {
    /// The latest failure to connect or to fetch.
    pub(crate) error: Option<Trouble>,
    /// A connection that was up has gone, so a request of ours may still be on its way.
    pub(crate) cut_off: Option<String>,
    /// Why a record was not written.
    pub(crate) undelivered: Option<Trouble>,
    /// Why the group's offsets were not taken.
    pub(crate) uncommitted: Option<String>,
}

impl Context {
    pub(crate) fn reports(&self) -> std::sync::MutexGuard<'_, Reports> {
        lock(&self.0)
    }

    fn failed(&self, trouble: Trouble) {
        let known = &mut self.reports().error;
        *known = known.take().filter(|known| matches!(known, Trouble::Lasting(_))).or(Some(trouble));
    }

    /// One failed record takes the others with it, so the first cause counts, or else the first that will last.
    pub(crate) fn undelivered(&self, trouble: Trouble) {
        let known = &mut self.reports().undelivered;
        if matches!((&known, &trouble), (None, _) | (Some(Trouble::Passing(_)), Trouble::Lasting(_))) {
            *known = Some(trouble);
        }
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        tracing::debug!(target: "librdkafka", "{facility}: {text}");
        // Each line begins with the name of a thread.
        let text = text.split_once("]: ").map_or(text, |(_, text)| text).to_owned();
        match facility {
            "FAIL" if text.contains("in state UP") => self.reports().cut_off = Some(text),
            "FAIL" => self.failed(Trouble::Passing(text)),
            // The records of a transaction that failed say only that they were purged.
            "TXNERR" if text.to_lowercase().contains("authoriz") => self.undelivered(Trouble::Lasting(text)),
            "TXNERR" => self.undelivered(Trouble::Passing(text)),
            _ => {}
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        if !matches!(code, Some(Code::PartitionEOF | Code::AllBrokersDown)) {
            self.failed(trouble(code, reason.to_owned()));
        }
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((error, record)) = outcome {
            let why = format!("a record for the topic {:?} was not written: {error}", record.topic());
            self.undelivered(trouble(error.rdkafka_error_code(), why));
        }
    }
}

impl ConsumerContext for Context {
    /// The one consumer that joins a group does so to be seen, and reads nothing.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, _: RDKafkaRespErr, _: &mut TopicPartitionList) {
        // A group that has closed would never answer.
        if !consumer.closed() {
            let _ = consumer.unassign();
        }
    }

    fn commit_callback(&self, outcome: KafkaResult<()>, _: &TopicPartitionList) {
        self.reports().uncommitted = outcome.err().map(|error| error.to_string());
    }
}
