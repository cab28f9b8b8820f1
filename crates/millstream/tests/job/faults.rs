//! An error or a panic anywhere ends the job with an error that says where.

use millstream::connect::SourceStatus;
use millstream::testing::TestDriver;
use millstream::{Config, Error, ErrorKind, Job, Stream, sink, source};
use serde::{Deserialize, Serialize, Serializer};

use crate::support::probe::Probe;
use crate::support::{assert_says, block_on};

fn run(job: Job, workers: usize) -> Error {
    job.start(Config::in_memory().workers(workers)).and_then(block_on).unwrap_err()
}

#[test]
fn every_call_of_a_connector_may_fail_or_panic() {
    let at_once =
        ["source.open", "source.read", "source.committed", "sink.open", "sink.write", "sink.flush", "sink.sync"];
    let in_two_phases =
        ["sink.open", "sink.recovered", "sink.write", "sink.prepare", "sink.publish", "sink.close", "sink.settle"];
    for (two_phase, calls) in [(false, at_once), (true, in_two_phases)] {
        for (call, (workers, panics)) in calls.into_iter().flat_map(|call| [(call, (1, false)), (call, (3, true))]) {
            let probe = Probe::new(move |now| match now == call {
                true if panics => panic!("{call} broke"),
                true => Err(format!("{call} broke").into()),
                false => Ok(()),
            });
            let job = Job::new("test");
            let events = job.read("source", probe.source(SourceStatus::Ended)).stream();
            if two_phase {
                events.write("sink", probe.two_phase_sink());
            } else {
                events.write("sink", probe.sink(1));
            }
            let (error, owner) = (run(job, workers), call.split('.').next().unwrap());
            let plain = if owner == "source" { ErrorKind::Source } else { ErrorKind::Sink };
            assert_eq!((error.kind(), error.step()), (if panics { ErrorKind::Panic } else { plain }, Some(owner)));
            assert_says(error, &[call, "broke"]);
        }
    }
}

#[test]
fn a_panic_in_a_step_names_the_record_while_other_workers_are_busy() {
    fn touchy(n: u64) -> u64 {
        assert_ne!(n, 5000, "not that one");
        n
    }
    let steps: [fn(Stream<u64>); 4] = [
        |numbers| numbers.map(touchy).named("touchy").discard(),
        |numbers| numbers.key_by_value(|&n| touchy(n) % 9).fold("touchy", |(): &mut (), _| ()).discard(),
        |numbers| numbers.key_by_value(|n| n % 9).fold("touchy", |(): &mut (), n| touchy(n)).discard(),
        |numbers| numbers.write("touchy", sink::for_each(|n| _ = touchy(n))),
    ];
    for (step, workers) in steps.into_iter().flat_map(|step| [(step, 1), (step, 4)]) {
        let job = Job::new("test");
        step(job.read("in", source::iter(1..)).stream());
        let error = run(job, workers);
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert_says(error, &["\"touchy\", at in record 5000: panicked", "not that one"]);
    }
}

#[test]
fn a_panic_frees_those_who_wait_on_the_jobs_channels() {
    let (job, (sender, input), (out, got)) = (Job::new("test"), source::channel(1), sink::committed::<u8>(1));
    job.read("in", input).stream().map(|()| panic!("at once")).write("out", out);
    let running = job.start(Config::in_memory().workers(2)).unwrap();
    let receipt = sender.send(()).unwrap();
    while sender.send(()).is_ok() {}
    assert!(receipt.wait().is_err());
    assert_eq!(got.recv(), None);
    assert_eq!(running.wait().unwrap_err().kind(), ErrorKind::Panic);
}

#[test]
fn a_panic_in_a_drop_is_an_error_too() {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a drop");
        }
    }

    let (job, bomb) = (Job::new("test"), Bomb);
    job.read("in", source::iter([1])).stream().write("out", sink::for_each(move |_| _ = &bomb));
    assert_says(run(job, 2), &["in a drop"]);
}

#[test]
fn state_that_cannot_be_stored_names_its_step_and_key() {
    #[derive(Default, Deserialize)]
    struct Socket;

    impl Serialize for Socket {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("a socket has no bytes"))
        }
    }

    let job = Job::new("test");
    job.read("in", source::iter([7u8])).stream().key_by(|n| n).fold("open", |_: &mut Socket, _| ()).discard();
    let error = TestDriver::new(job).unwrap().finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::State);
    assert_says(error, &["\"open\"", "key 7", "a socket has no bytes"]);

    let job = Job::new("test");
    let keys = job.read("in", source::iter(["k".repeat(70_000)])).stream();
    keys.key_by(String::as_str).fold("long", |_: &mut u8, _| ()).discard();
    assert_says(TestDriver::new(job).unwrap().finish().unwrap_err(), &["\"long\"", "the limit is 60000"]);
}
