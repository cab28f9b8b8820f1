//! The test driver.

use std::thread;

use millstream::state::Value;
use millstream::testing::{self, TestDriver};
use millstream::{ErrorKind, Job, sink, source};
use serde::{Deserialize, Serialize};

use crate::support::assert_says;

#[test]
fn a_push_runs_to_its_commit_on_the_callers_thread() {
    let (job, (words, input), (out, got)) = (Job::new("count"), testing::input::<String>(), sink::committed(100));
    let caller = thread::current().id();
    let count = move |count: &mut u32, _| {
        assert_eq!(thread::current().id(), caller);
        *count += 1;
        *count
    };
    job.read("in", input).stream().key_by(String::as_str).fold("count", count).write("out", out);
    let mut driver = TestDriver::builder().workers(4).build(job).unwrap();
    for (word, count) in [("a", 1), ("b", 1), ("a", 2)] {
        driver.push(&words, word.into()).unwrap();
        assert_eq!((got.try_recv(), got.try_recv()), (Some(count), None));
    }
    let mut count = |step, word: &str| driver.state(step, word, |count: Option<&Value<u32>>| count?.get().copied());
    assert_eq!(["a", "b", "c"].map(|word| count("count", word).unwrap()), [Some(2), Some(1), None]);
    assert_says(count("typo", "a").unwrap_err(), &["\"typo\"", "no such step"]);
    assert_eq!(driver.finish().unwrap().position::<u64>("in"), Some(3));
}

#[test]
fn harsh_mode_shows_state_that_a_crash_would_lose() {
    #[derive(Default, Serialize, Deserialize)]
    struct Forgetful {
        #[serde(skip)]
        count: u32,
    }

    for (builder, expected) in [(TestDriver::builder(), [1, 2, 3]), (TestDriver::builder().harsh(), [1, 1, 1])] {
        let (job, (out, got)) = (Job::new("forgetful"), sink::collect());
        let count = |state: &mut Forgetful, ()| {
            state.count += 1;
            state.count
        };
        job.read("in", source::iter([(); 3])).stream().key_by(|unit| unit).fold("count", count).write("out", out);
        builder.build(job).unwrap().finish().unwrap();
        assert_eq!(got.take(), expected);
    }
}

#[test]
fn a_failed_job_stays_failed() {
    let (job, (numbers, input)) = (Job::new("divide"), testing::input::<u8>());
    job.read("in", input).stream().map(|n| 1 / n).discard();
    let mut driver = TestDriver::new(job).unwrap();
    driver.push(&numbers, 1).unwrap();
    let error = driver.push(&numbers, 0).unwrap_err();
    assert_eq!((error.kind(), error.origin().unwrap().offset()), (ErrorKind::Panic, 2));
    assert_says(driver.push(&numbers, 1).unwrap_err(), &["has failed already"]);
}

#[test]
fn a_full_sink_does_not_hang_the_driver() {
    let (job, (out, got)) = (Job::new("full"), sink::channel(1));
    job.read("in", source::iter(1..=3)).stream().write("out", out);
    let mut driver = TestDriver::new(job).unwrap();
    driver.run().unwrap();
    assert_eq!((got.try_recv(), got.try_recv()), (Some(1), None));
    assert_says(driver.finish().unwrap_err(), &["a sink has no room"]);
}
