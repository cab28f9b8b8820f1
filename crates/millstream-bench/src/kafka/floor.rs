//! The limits job as a bare Kafka loop: the least that any engine must pay. It cannot recover.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use prost::Message as _;
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};

use super::cluster;
use super::workload::{Book, OrderEvent};

const WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// Answers only.
    Plain,
    /// Transactions back to back, each with its answers and one record for a state log.
    Transactions,
    /// The same, with the group's offsets in every transaction.
    TransactionsWithOffsets,
}

/// The limits job as a bare Kafka loop that cannot recover: what Kafka itself costs
#[derive(clap::Args)]
pub(crate) struct Args {
    mode: Mode,
    brokers: String,
    input: String,
    output: String,
    /// Producer settings, as name=value.
    #[arg(value_parser = setting)]
    settings: Vec<(String, String)>,
    /// Transactional producers that take turns.
    #[arg(long, default_value = "3")]
    producers: NonZeroUsize,
    /// End each transaction with rust-rdkafka's own call in place of librdkafka's.
    #[arg(long)]
    wrapper_commit: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut config = cluster::client(&args.brokers);
    let consumer: BaseConsumer = config
        .clone()
        .set("group.id", &args.input)
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false")
        .set("fetch.queue.backoff.ms", "1")
        .create()?;
    consumer.subscribe(&[&args.input])?;

    let transactional = args.mode != Mode::Plain;
    config.set("enable.idempotence", "true").set("linger.ms", "0.05").set("queue.buffering.max.messages", "0");
    config.set("delivery.report.only.error", "true");
    if transactional {
        config.set("linger.ms", "1").set("retry.backoff.ms", "1");
    }
    for (name, value) in &args.settings {
        config.set(name, value);
    }
    let mut producers: Vec<ThreadedProducer<DefaultProducerContext>> = Vec::new();
    if transactional {
        for turn in 0..args.producers.get() {
            let id = format!("{}-{}-{turn}", args.output, std::process::id());
            producers.push(config.set("transactional.id", id).create()?);
            producers[turn].init_transactions(WAIT)?;
        }
    } else {
        producers.push(config.create()?);
    }

    let log_topic = format!("{}-log", args.output);
    let (mut book, mut delta) = (Book::default(), Vec::new());
    let (mut commits, mut committing) = (0u32, Duration::ZERO);
    loop {
        let Some(first) = consumer.poll(WAIT) else { continue };
        producers.rotate_left(1);
        let producer = &producers[0];
        if transactional {
            producer.begin_transaction()?;
        }
        let waiting = std::iter::from_fn(|| consumer.poll(Duration::ZERO));
        for message in std::iter::once(first).chain(waiting).take(10_000) {
            let answer = book.apply(OrderEvent::decode(message?.payload().unwrap_or_default())?);
            let bytes = answer.encode_to_vec();
            producer.send(BaseRecord::to(&args.output).key(&answer.account).payload(&bytes)).map_err(|e| e.0)?;
            // An answer is about as large as the state change behind it.
            delta.extend_from_slice(&bytes);
        }
        if transactional {
            let began = Instant::now();
            producer.send(BaseRecord::<(), _>::to(&log_topic).payload(&delta)).map_err(|e| e.0)?;
            if let (Mode::TransactionsWithOffsets, Some(group)) = (args.mode, consumer.group_metadata()) {
                producer.send_offsets_to_transaction(&consumer.position()?, &group, WAIT)?;
            }
            if args.wrapper_commit {
                producer.commit_transaction(WAIT)?;
            } else {
                commit(producer)?;
            }
            (commits, committing) = (commits + 1, committing + began.elapsed());
            if committing > Duration::from_secs(10) {
                eprintln!("{commits} commits, {:?} each", committing / commits);
                (commits, committing) = (0, Duration::ZERO);
            }
        }
        delta.clear();
    }
}

/// The wrapper's own commit polls in steps of up to 100 ms.
#[allow(unsafe_code)]
fn commit(producer: &ThreadedProducer<DefaultProducerContext>) -> Result<()> {
    // SAFETY: the handle is a live producer; a null result means success.
    let error = unsafe { rdkafka::bindings::rd_kafka_commit_transaction(producer.client().native_ptr(), -1) };
    ensure!(error.is_null(), "the commit failed");
    Ok(())
}

fn setting(word: &str) -> Result<(String, String)> {
    let (name, value) = word.split_once('=').context("expected name=value")?;
    Ok((name.to_owned(), value.to_owned()))
}
