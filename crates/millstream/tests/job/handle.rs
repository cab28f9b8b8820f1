//! A job in the background.

use std::thread;

use millstream::sink::Receiver;
use millstream::source::Sender;
use millstream::state::Value;
use millstream::{Config, ErrorKind, Handle, Job, sink, source};

use crate::support::{block_on, sorted, wait_until};

fn summing() -> (Sender<u32>, Handle, Receiver<u32>) {
    let (job, (sender, input), (out, sums)) = (Job::new("sum"), source::channel(8), sink::committed(100));
    let sum = |sum: &mut u32, n| {
        *sum += n;
        *sum
    };
    job.read("in", input).stream().key_by_value(|n| n % 2).fold("sum", sum).write("out", out);
    (sender, job.start(Config::in_memory().workers(2)).unwrap(), sums)
}

#[test]
fn the_outcome_has_the_last_state_and_positions() {
    let (sender, running, _sums) = summing();
    (1..=5).for_each(|n| sender.send(n).unwrap().wait().unwrap());
    assert!(!running.is_finished());
    assert_eq!(running.commits(), 5);
    drop(sender);
    wait_until(|| running.is_finished());

    let (outcome, mut sums) = (running.wait().unwrap(), Vec::new());
    outcome.for_each_state("sum", |&key: &u32, sum: &Value<u32>| sums.push((key, *sum.get().unwrap()))).unwrap();
    assert_eq!(sorted(sums), [(0, 6), (1, 9)]);
    assert_eq!((outcome.was_stopped(), outcome.position::<u64>("in")), (false, Some(5)));
    for step in ["sum", "typo"] {
        assert_eq!(outcome.for_each_state(step, |_: &str, _: &Value<u32>| {}).unwrap_err().kind(), ErrorKind::Config);
    }
}

#[test]
fn a_handle_a_receipt_and_a_receiver_can_be_awaited() {
    let (sender, running, mut sums) = summing();
    let outcome = block_on(async move {
        sender.send(1).unwrap().await.unwrap();
        sender.send(3).unwrap();
        assert_eq!((sums.recv_async().await, sums.recv_async().await), (Some(1), Some(4)));
        drop(sender);
        assert_eq!(sums.recv_async().await, None);
        running.await
    });
    assert_eq!(outcome.unwrap().position::<u64>("in"), Some(2));
}

#[test]
fn a_stop_publishes_all_that_was_read_and_reads_no_more() {
    for workers in 1..=4 {
        let (job, (out, got)) = (Job::new("endless"), sink::committed(1000));
        let numbers = job.read("in", source::iter(1u64..)).stream();
        numbers.key_by_value(|n| n % 10).fold("pass", |(): &mut (), n| n).write("out", out);
        let running = job.start(Config::in_memory().workers(workers)).unwrap();
        let (first, stopper) = (got.recv().unwrap(), running.stopper());
        thread::spawn(move || stopper.stop());
        let all = sorted(got.chain([first]).collect());
        let (stopper, outcome) = (running.stopper(), running.wait().unwrap());
        stopper.stop();
        assert!(outcome.was_stopped());
        assert_eq!(all, Vec::from_iter(1..=outcome.position::<u64>("in").unwrap()));
    }
}

#[test]
fn dropping_the_handle_ends_the_job_without_a_commit() {
    let (job, (sender, input), (out, got)) = (Job::new("dropped"), source::channel(8), sink::channel(1));
    job.read("in", input).stream().flat_map(|n: u8| [n, n, n]).write("out", out);
    let running = job.start(Config::in_memory().workers(2)).unwrap();
    let receipt = sender.send(1).unwrap();
    assert_eq!(got.recv(), Some(1));
    // The sink is full, so a stop would wait.
    drop(running);
    assert!(receipt.wait().is_err());
    assert!(!sender.send(2).unwrap_err().is_full());
    assert!(got.count() < 2);
}
