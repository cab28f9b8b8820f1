//! What the demo is made of, on disk and in Kafka alike.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use millstream::{Config, Job, Listener, Reader, Stream, stdio};
use millstream_limits::{Answer, BreachStatus, FixDecoder, FixMessage, FixOptions, Limits, Monitor};

use super::feed::{Feed, Schedule};
use super::latency::Latency;
use crate::limits::job::{self, ORDERS, Orders, REJECTS};
use crate::limits::refusals::Refusals;

pub(super) const MAX_POSITION: u64 = 5000;
const BREACHES_SHOWN: u64 = 5;

pub(super) struct Demo<'a> {
    events: u64,
    workers: usize,
    pub(super) folder: &'a Path,
    pub(super) schedule: Schedule,
    pub(super) latency: Arc<Mutex<Latency>>,
    pub(super) breaches: Arc<AtomicU64>,
    pub(super) listener: Option<Listener>,
}

impl<'a> Demo<'a> {
    pub(super) fn new(events: u64, schedule: Schedule, workers: usize, folder: &'a Path) -> anyhow::Result<Self> {
        let latency = Arc::new(Mutex::new(Latency::new()?));
        Ok(Self { events, workers, folder, schedule, latency, breaches: Arc::default(), listener: None })
    }

    /// The generated messages, each when it is due.
    pub(super) fn flow(&self, job: &Job) -> Reader<FixMessage> {
        let feed = Feed::new(self.schedule.clone(), self.events);
        job.read(ORDERS, stdio::reader("generated flow", feed, FixDecoder::new(FixOptions::new().strict())))
    }

    pub(super) fn answers(&self, job: &Job, orders: Orders) -> Stream<Answer> {
        let outputs = job::monitor(job, orders, Monitor::new(Limits::uniform(MAX_POSITION.into())));
        outputs.refused.write(REJECTS, stdio::stderr(Refusals));
        let raised = Arc::clone(&self.breaches);
        outputs.answers.inspect(move |answer| show_breach(answer, &raised)).named("show-breaches")
    }

    pub(super) fn config(&self) -> Config {
        let config = Config::durable(self.folder.join("state")).workers(self.workers);
        self.listener.iter().cloned().fold(config, Config::listen)
    }
}

fn show_breach(answer: &Answer, raised: &AtomicU64) {
    for breach in answer.breaches().iter().filter(|breach| breach.status() == BreachStatus::New) {
        if raised.fetch_add(1, Relaxed) < BREACHES_SHOWN {
            let (account, symbol, value) = (answer.account(), answer.symbol(), breach.value().unwrap_or_default());
            let (position, buy, sell) = (answer.position(), answer.open_buy(), answer.open_sell());
            // A closed output ends the demo at its next line.
            let _ = writeln!(
                io::stdout(),
                "  breach: {account} could reach {value} {symbol} (position {position}, open buy {buy}, open sell {sell})"
            );
        }
    }
}
