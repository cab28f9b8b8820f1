//! Channels into and out of a job.

use std::sync::{Arc, Mutex};
use std::thread;

use millstream::connect::SourceStatus;
use millstream::testing::TestDriver;
use millstream::{Config, ErrorKind, Job, sink, source};

use crate::support::probe::Probe;
use crate::support::{assert_says, block_on, sorted};

#[test]
fn a_send_is_acknowledged_after_its_output_is_published() {
    let (job, (sender, input), (out, got)) = (Job::new("ack"), source::channel(4), sink::committed(100));
    job.read("in", input).stream().key_by(|n| n).fold("pass", |(): &mut (), n: u64| n).write("out", out);
    let _running = job.start(Config::in_memory().workers(3)).unwrap();
    for n in 1..=200 {
        sender.send(n).unwrap().wait().unwrap();
        assert_eq!((got.try_recv(), got.last_number(), sender.committed()), (Some(n), n, n));
    }
}

#[test]
fn a_send_is_not_acknowledged_if_its_commit_fails() {
    let (job, (sender, input)) = (Job::new("ack"), source::channel(4));
    let probe = Probe::new(|call| if call == "sink.publish" { Err("no".into()) } else { Ok(()) });
    job.read("in", input).stream().write("out", probe.two_phase_sink());
    let _running = job.start(Config::in_memory()).unwrap();
    assert!(block_on(sender.send(1).unwrap()).is_err());
    assert_eq!(sender.committed(), 0);
}

#[test]
fn many_senders_share_a_small_channel() {
    let (job, (sender, input), (out, got)) = (Job::new("many"), source::channel(2), sink::collect());
    job.read("in", input).stream().write("out", out);
    let running = job.start(Config::in_memory().workers(2)).unwrap();
    for first in [0, 500, 1000, 1500] {
        let sender = sender.clone();
        thread::spawn(move || (first..first + 500).map(|n| sender.send(n).unwrap()).step_by(50).try_for_each(block_on));
    }
    drop(sender);
    block_on(running).unwrap();
    assert_eq!(sorted(got.take()), Vec::from_iter(0..2000));
}

#[test]
fn a_full_channel_gives_the_event_back() {
    let (job, (sender, input)) = (Job::new("full"), source::channel(1));
    job.read("in", input).stream().discard();
    let mut driver = TestDriver::new(job).unwrap();
    sender.try_send(1).unwrap();
    let refused = sender.try_send(2).unwrap_err();
    assert_eq!((refused.is_full(), refused.into_event()), (true, 2));
    driver.run().unwrap();
    sender.try_send(2).unwrap();
}

#[test]
fn a_dropped_receiver_fails_the_job() {
    let (job, (out, got)) = (Job::new("gone"), sink::channel(1));
    job.read("in", source::iter(0u64..)).stream().write("out", out);
    let running = job.start(Config::in_memory()).unwrap();
    assert_eq!(got.recv(), Some(0));
    drop(got);
    let error = block_on(running).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Sink);
    assert_says(error, &["sink \"out\"", "receiver was dropped"]);
}

#[test]
fn a_source_hears_of_a_commit_after_the_sink_has_published_it() {
    let (job, calls) = (Job::new("calls"), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&calls);
    let probe = Probe::new(move |call| {
        log.lock().unwrap().push(call);
        Ok(())
    });
    job.read("in", probe.source(SourceStatus::Ended)).stream().write("out", probe.two_phase_sink());
    job.run(Config::in_memory()).unwrap();
    let start = "source.open sink.open sink.recovered source.position source.committed";
    let commit = "source.read sink.write source.position sink.prepare sink.publish source.committed";
    assert_eq!(calls.lock().unwrap().join(" "), format!("{start} {commit} sink.close sink.settle"));
}

#[test]
fn a_receipt_outlives_its_sender_while_the_job_goes_on() {
    let (job, (sender, input), (out, got)) = (Job::new("ack"), source::channel(4), sink::channel(4));
    let (_open, other) = source::channel(4);
    job.read("in", input).stream().union(job.read("other", other).stream()).write("out", out);
    let receipt = sender.send(1).unwrap();
    drop(sender);
    let _running = job.start(Config::in_memory()).unwrap();
    assert_eq!(got.recv(), Some(1));
    block_on(receipt).unwrap();
}
