//! `limits demo`: `feed` sends generated FIX through the monitor's job, `timed` measures each answer into a `latency`
//! histogram, and `report` draws it.

mod feed;
mod latency;
mod report;
mod timed;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context;
use clap::value_parser;
use indicatif::HumanCount;
use millstream::{Config, Job, file, stdio};
use millstream_limits::{Answer, AnswerJson, BreachStatus, FixDecoder, FixOptions, Limits, RejectText};

use self::feed::{Feed, Schedule};
use self::latency::Latency;
use self::timed::Timed;
use super::job::{self, ANSWERS, ORDERS, REJECTS};
use crate::support::console::count;
use crate::support::signals::StopSignal;
use crate::support::whole_file;

const MAX_POSITION: u64 = 5000;
const BREACHES_SHOWN: u64 = 5;

#[derive(clap::Args)]
#[command(after_help = "\
It needs no file and no server. It commits to a temporary folder, so set TMPDIR to measure another disk.
Each answer is timed from when its message was due until its committed line is in the output file.")]
pub(crate) struct Args {
    /// How many messages to send
    #[arg(long, value_name = "N", default_value_t = 40_000, value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    events: u64,
    /// Messages a second
    #[arg(long, value_name = "R", default_value_t = 10_000, value_parser = value_parser!(u64).range(1..=100_000_000))]
    rate: u64,
    /// Threads that share the accounts
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = job::workers())]
    workers: usize,
    /// Also write the latencies as one self-contained page, with a plot
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    args.report.as_deref().map(whole_file::check).transpose()?;
    let signal = StopSignal::catch()?;
    let folder = tempfile::Builder::new().prefix("millstream-demo-").tempdir().context("cannot make a folder")?;
    let (schedule, latency) = (Schedule::new(args.rate), Arc::new(Mutex::new(Latency::new()?)));
    let breaches = Arc::new(AtomicU64::new(0));

    let job = Job::new("demo");
    let feed = Feed::new(schedule.clone(), args.events);
    let orders = stdio::reader("generated flow", feed, FixDecoder::new(FixOptions::new().strict(true)));
    let outputs =
        job::monitor(&job, job::Orders::Log(job.read(ORDERS, orders)), Arc::new(Limits::uniform(MAX_POSITION.into())));
    let answers = file::write(folder.path().join("answers.jsonl"), AnswerJson::new());
    let raised = Arc::clone(&breaches);
    (outputs.answers.inspect(move |answer| show_breach(answer, &raised)))
        .write(ANSWERS, Timed::new(answers, schedule.clone(), Arc::clone(&latency)));
    outputs.refused.write(REJECTS, stdio::stderr(RejectText::new()));

    let (mut out, rate) = (io::stdout(), HumanCount(args.rate));
    writeln!(out, "Sending {} at {rate} a second.", count(args.events, "generated FIX message"))?;
    writeln!(
        out,
        "The limit: position plus open orders, at most {} for each account and symbol.\n",
        HumanCount(MAX_POSITION)
    )?;
    let handle = job.start(Config::durable(folder.path().join("state")).workers(args.workers))?;
    job::stop_on(signal, &handle)?;
    schedule.start();
    let commits = handle.wait()?.commits();

    let latency = latency.lock().unwrap_or_else(PoisonError::into_inner);
    let run = format!(
        "{} in {:.1} s on {}, with {} to disk. Breaches raised: {}.",
        count(latency.count(), "answer"),
        latency.span.as_secs_f64(),
        count(args.workers as u64, "worker"),
        count(commits, "commit"),
        HumanCount(breaches.load(Relaxed)),
    );
    if let Some(path) = &args.report {
        whole_file::write(path, |out| {
            Ok(out.write_all(report::page(&latency, &format!("Sent at {rate} a second. {run}"))?.as_bytes())?)
        })?;
    }
    writeln!(out, "\n{run}")?;
    if latency.count() > 0 {
        write!(out, "Exactly-once latency, from when a message was due to its committed answer:\n\n{latency}")?;
    }
    if cfg!(debug_assertions) {
        writeln!(out, "\nThis is a debug build. Add --release for the real figures.")?;
    }
    Ok(())
}

fn show_breach(answer: &Answer, raised: &AtomicU64) {
    for breach in answer.breaches().iter().filter(|breach| breach.status() == BreachStatus::New) {
        if raised.fetch_add(1, Relaxed) < BREACHES_SHOWN {
            let (account, symbol, value) = (answer.account(), answer.symbol(), breach.value());
            let (position, buy, sell) = (answer.position(), answer.open_buy(), answer.open_sell());
            // A closed output ends the demo at its next line.
            let _ = writeln!(
                io::stdout(),
                "  breach: {account} could reach {value} {symbol} (position {position}, open buy {buy}, open sell {sell})"
            );
        }
    }
}
