//! Feeds a limits monitor through Kafka, checks every answer and measures how long each took.

mod args;
mod monitor;
pub(super) mod report;
mod schedule;
mod script;
mod subject;
mod tally;
mod timeline;
mod traffic;

use std::thread::{scope, sleep};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};

pub(crate) use self::args::Args;
use self::monitor::Monitor;
use self::report::{Idle, Report};
use self::schedule::Schedule;
use self::timeline::Timeline;
use self::traffic::Traffic;
use super::cluster::Topics;
use super::workload::LIMIT;

/// The script is held in memory, at about 300 bytes an event.
const MAX_EVENTS: usize = 100_000_000;

pub(crate) fn run(args: Args) -> Result<()> {
    let report = judge(&args)?;
    println!("{}", serde_json::to_string(&report)?);
    ensure!(report.correct(), "answers are missing, doubled, wrong or reordered");
    Ok(())
}

fn judge(args: &Args) -> Result<Report> {
    let Args { warmup, events, burst, rate, .. } = *args;
    ensure!(warmup.saturating_add(events).saturating_add(burst) <= MAX_EVENTS, "more than {MAX_EVENTS} events");
    ensure!(burst == 0 || rate > 0, "--burst needs a --rate to return to");
    let schedule = Schedule { warmup, events, burst, rate };

    let name = format!("run{}", SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros());
    let (input, output) = (format!("{name}-in"), format!("{name}-out"));
    let topics = Topics::connect(&args.brokers, &name)?;
    topics.create(&input, args.partitions, args.replicas)?;
    topics.create(&output, args.partitions, args.replicas)?;
    let script = script::write(args.seed, schedule.total());
    let traffic = Traffic::new(args, schedule, &script);
    if !schedule.paced() {
        traffic.send(&input)?;
    }

    let monitor = Monitor::start((0..args.instances.get()).map(|instance| {
        let fill = |word: &String| {
            word.replace("{brokers}", &args.brokers)
                .replace("{in}", &input)
                .replace("{out}", &output)
                .replace("{limit}", &LIMIT.to_string())
                .replace("{run}", &name)
                .replace("{instance}", &instance.to_string())
        };
        args.command.iter().map(fill).collect()
    }))?;
    let ((tally, cores), (faults, restarts)) = scope(|threads| {
        let sender = threads.spawn(|| if schedule.paced() { traffic.send(&input) } else { Ok(()) });
        let receiver = threads.spawn(|| {
            let received = traffic.receive(&output, &monitor);
            traffic.end();
            received
        });
        let hurt = hurt(args, &monitor, &traffic, || !sender.is_finished()).inspect_err(|_| traffic.end())?;
        sender.join().expect("the sender does not panic").inspect_err(|_| traffic.end())?;
        anyhow::Ok((receiver.join().expect("the receiver does not panic")?, hurt))
    })?;

    let idle_s = args.idle_s.filter(|_| tally.missing == 0);
    let idle = idle_s.map(|seconds| watch_idle(&monitor, &topics, seconds)).transpose()?;
    let timeline = traffic.start.get().map(|&start| Timeline { schedule, start, arrivals: &tally.arrivals });
    let timeline = timeline.as_ref();
    Ok(Report {
        events: schedule.total(),
        missing: tally.missing,
        doubled: tally.doubled,
        wrong: tally.wrong,
        reordered: tally.reordered,
        faults,
        exited: monitor.exited(),
        cpu_s: monitor.usage().cpu_s.unwrap_or(0.0),
        peak_mib: monitor.peak_mib(),
        cores: cores.filter(|_| restarts.is_empty()),
        timing: timeline.and_then(Timeline::timing),
        burst: traffic.burst_sent.get().and_then(|sent| timeline?.burst(*sent)),
        restarts_ms: restarts.iter().filter_map(|at| timeline?.first_answer_after(*at)).collect(),
        idle,
    })
}

/// Hurts the instances in turn while `sending` holds. Returns how often, and when each restart was.
fn hurt(
    args: &Args,
    monitor: &Monitor,
    traffic: &Traffic,
    sending: impl Fn() -> bool,
) -> Result<(usize, Vec<Instant>)> {
    let (mut faults, mut restarts) = (0, Vec::new());
    while let Some(every) = args.fault_every_ms.filter(|_| sending()) {
        sleep(Duration::from_millis(every));
        if traffic.start.get().is_none() {
            continue;
        }
        match args.freeze_ms {
            Some(time) => monitor.freeze(faults, Duration::from_millis(time))?,
            None => restarts.push(monitor.restart(faults)?),
        }
        faults += 1;
    }
    Ok((faults, restarts))
}

fn watch_idle(monitor: &Monitor, topics: &Topics, seconds: u64) -> Result<Idle> {
    let (log_before, usage_before) = (topics.log_end()?, monitor.usage());
    sleep(Duration::from_secs(seconds));
    let cores = monitor.usage().cores_since(&usage_before);
    Ok(Idle { log_growth: topics.log_end()?.map(|end| end - log_before.unwrap_or(0)), cores })
}
