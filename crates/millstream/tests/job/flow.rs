//! Order, backpressure and rest, on real threads.
//!
//! The pauses here give a fault time to show. No test fails because a machine is slow.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use millstream::connect::SourceStatus;
use millstream::state::Value;
use millstream::{Config, Job, Stream, sink, source};

use crate::support::probe::Probe;
use crate::support::{PATIENCE, wait_until};

/// The counter's value once it has stopped rising, which it must do below `bound`.
#[track_caller]
fn at_rest(counter: &AtomicU64, bound: u64) -> u64 {
    let mut before = 0;
    wait_until(|| {
        thread::sleep(Duration::from_millis(60));
        let now = counter.load(SeqCst);
        assert!(now <= bound, "it has reached {now}");
        now > 0 && std::mem::replace(&mut before, now) == now
    });
    before
}

/// Endless numbers that have been through a keyed step, and how many were read.
fn endless(job: &Job) -> (Stream<u64>, Arc<AtomicU64>) {
    let read = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&read);
    let numbers = job.read("in", source::iter(std::iter::repeat_with(move || counter.fetch_add(1, SeqCst))));
    (numbers.stream().key_by_value(|n| n % 64).fold("pass", |(): &mut (), n| n), read)
}

#[test]
fn a_key_keeps_its_order_and_its_worker() {
    for workers in 1..=4 {
        let (job, (out, got)) = (Job::new("order"), sink::committed(1000));
        let read = |name, side: u8| job.read(name, source::iter((0..20_000u32).map(move |n| (side, n)))).stream();
        let step = read("left", 0).union(read("right", 1)).key_by_value(|(_, n)| n % 101);
        step.fold("tag", |(): &mut (), event| (event, thread::current().name().unwrap().to_owned())).write("out", out);
        let running = job.start(Config::in_memory().workers(workers)).unwrap();

        let (mut next, mut owners, mut count) = (HashMap::new(), HashMap::new(), 0);
        for ((side, n), thread) in got {
            assert_eq!(next.insert((side, n % 101), n + 101).unwrap_or(n % 101), n);
            assert_eq!(owners.entry(n % 101).or_insert_with(|| thread.clone()), &thread);
            count += 1;
        }
        running.wait().unwrap();
        assert_eq!((count, owners.values().collect::<HashSet<_>>().len()), (40_000, workers));
    }
}

#[test]
fn a_lone_event_waits_for_no_batch() {
    for workers in 1..=4 {
        let (job, (sender, input), (out, got)) = (Job::new("prompt"), source::channel(8), sink::committed(8));
        job.read("in", input).stream().key_by(|n| n).fold("pass", |(): &mut (), n: u32| n).write("out", out);
        let _running = job.start(Config::in_memory().workers(workers)).unwrap();
        for n in 0..300 {
            sender.send(n).unwrap();
            assert_eq!(got.recv_timeout(PATIENCE), Some(n));
        }
    }
}

#[test]
fn a_full_sink_holds_the_source_back_until_it_has_room() {
    for workers in [1, 2, 4] {
        let (job, (out, got)) = (Job::new("slow"), sink::channel(100));
        let (numbers, read) = endless(&job);
        numbers.write("out", out);
        let _running = job.start(Config::in_memory().workers(workers)).unwrap();
        let bound = 20_000 * workers as u64;
        let received = at_rest(&read, bound) + 10_000;
        (0..received).for_each(|_| _ = got.recv_timeout(PATIENCE).unwrap());
        at_rest(&read, received + bound);
    }
}

#[test]
fn a_full_side_output_holds_the_source_back() {
    let (job, (out, _unread)) = (Job::new("slow"), sink::channel(100));
    let ((numbers, read), (side, copies)) = (endless(&job), job.side_output::<u64>("copies"));
    let step = numbers.key_by(|n| n).process::<Value<()>, ()>("copy").emits_to(side).on_event(move |_, n, cx| {
        cx.side(side, n);
        Ok(())
    });
    step.stream().discard();
    copies.write("out", out);
    let _running = job.start(Config::in_memory().workers(2)).unwrap();
    at_rest(&read, 80_000);
}

#[test]
fn a_stalled_commit_holds_the_source_back() {
    for workers in [1, 3] {
        let (job, gate) = (Job::new("stalled"), Arc::new(Mutex::new(())));
        let (numbers, read) = endless(&job);
        let entrance = Arc::clone(&gate);
        let probe = Probe::new(move |call| {
            if call == "sink.publish" {
                drop(entrance.lock());
            }
            Ok(())
        });
        numbers.write("out", probe.two_phase_sink());
        // Declared first, so that a failed assertion opens the gate before it waits for the job.
        let _running;
        let closed = gate.lock().unwrap();
        _running = job.start(Config::in_memory().workers(workers)).unwrap();
        // 32 MiB in the commit that is stalled, as much in the next, and what lies between the workers.
        let held = at_rest(&read, 2 * (32_768 + 20_000 * workers as u64));
        drop(closed);
        wait_until(|| read.load(SeqCst) > held + 100_000);
    }
}

#[test]
fn a_job_that_is_idle_or_held_back_polls_nothing() {
    // A sink without room is asked again at each sweep, so it counts those too.
    for (workers, room) in [(1, 1), (1, 0), (3, 1), (3, 0)] {
        let (job, calls) = (Job::new("idle"), Arc::new(AtomicU64::new(0)));
        let counter = Arc::clone(&calls);
        let probe = Probe::new(move |_| {
            counter.fetch_add(1, SeqCst);
            Ok(())
        });
        let events = job.read("in", probe.source(SourceStatus::Idle)).stream();
        events.key_by(|n| n).fold("pass", |(): &mut (), n| n).write("out", probe.sink(room));
        let running = job.start(Config::in_memory().workers(workers)).unwrap();
        thread::sleep(Duration::from_millis(200));
        at_rest(&calls, 20);
        assert!(!running.is_finished());
    }
}
