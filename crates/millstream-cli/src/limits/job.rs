//! The job that `run` and `demo` share, what they share with `publish`, and how a job is run.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use millstream::{Config, Failure, Handle, Job, Reader, Stream, file, sink};
use millstream_kafka::codec::{Text, encode_with};
use millstream_kafka::{Kafka, KafkaSink};
use millstream_limits::{Answer, FixDecoder, FixMessage, FixOptions, Monitor, OrderEvent};

use crate::support::signals::StopSignal;

/// The names that the source's and the sinks' state is stored under.
pub(super) const ORDERS: &str = "orders";
pub(super) const ANSWERS: &str = "answers";
pub(super) const REJECTS: &str = "rejects";
pub(super) const ALERTS: &str = "alerts";
pub(super) const AUDIT: &str = "audit";

/// An account that sends nothing sees the time of the others this much later, and waits this long for a partition that
/// is empty.
const DISORDER: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_secs(5);

/// What is left for the caller to write somewhere.
pub(super) struct Outputs {
    pub(super) answers: Stream<Answer>,
    pub(super) refused: Stream<Failure>,
}

pub(super) enum Orders {
    Log(Reader<FixMessage>),
    /// Each record's messages.
    FixTopic(Reader<Vec<FixMessage>>),
    Events(Reader<OrderEvent>),
}

pub(super) fn monitor(job: &Job, orders: Orders, monitor: Monitor) -> Outputs {
    let (tag, refused) = job.side_output::<Failure>("refused");
    let answers = match orders {
        Orders::Log(log) => monitor.attach(job, log.failed_to(tag).stream(), tag),
        Orders::FixTopic(topic) => {
            monitor.attach(job, topic.failed_to(tag).stream().flat_map(|record| record).named("messages"), tag)
        }
        Orders::Events(events) => {
            let events = events.event_time(OrderEvent::event_time).disorder(DISORDER).idle_after(IDLE);
            monitor.attach_events(job, events.failed_to(tag).stream(), tag)
        }
    };
    Outputs { answers, refused }
}

/// Writes each answer as a `limits.v1.Evaluation`, with its account as the key.
pub(super) fn evaluations(kafka: &Kafka, topic: &str) -> KafkaSink<Answer> {
    let protobuf = encode_with(|answer: &Answer, out| {
        answer.encode(out);
        Ok(())
    });
    kafka.sink(topic).values(protobuf).key(Text, Answer::account)
}

/// Writes the messages to a topic as `limits.v1.OrderEvent`s, keyed by account, and returns those that it refuses.
pub(super) fn publish(
    job: &Job,
    (log, monitor): (Reader<FixMessage>, Monitor),
    kafka: &Kafka,
    topic: &str,
    sent: Arc<AtomicU64>,
) -> Stream<Failure> {
    let (tag, refused) = job.side_output::<Failure>("refused");
    let protobuf = encode_with(move |event: &OrderEvent, out| {
        sent.fetch_add(1, Relaxed);
        event.encode(out);
        Ok(())
    });
    // The producer is idempotent, so a run that ends well has written each event once.
    let sink = kafka.sink(topic).values(protobuf).key(Text, OrderEvent::account).at_least_once();
    monitor.order_events(log.failed_to(tag).stream(), tag).write("events", sink);
    refused
}

/// Reads up to the first order message, so that naming the wrong file as the log costs nothing.
pub(super) fn probe(log: &Path, options: FixOptions) -> Result<(), millstream::Error> {
    let job = Job::new("probe");
    let (tag, refused) = job.side_output::<Failure>("refused");
    let messages = job.read(ORDERS, file::read(log, FixDecoder::new(options))).failed_to(tag);
    let (out, found) = sink::channel(1);
    messages.stream().map(drop).write("found", out);
    refused.discard();
    let handle = job.start(Config::in_memory())?;
    if found.recv().is_some() {
        handle.stop();
        found.for_each(drop);
    }
    handle.wait().map(drop)
}

pub(super) fn stop_on(signal: StopSignal, handle: &Handle) -> std::io::Result<()> {
    let stopper = handle.stopper();
    signal.then(move || stopper.stop())
}

/// Parses `--workers`.
pub(super) fn workers() -> clap::builder::RangedU64ValueParser<usize> {
    (1..=256).into()
}
