//! Steps that send a stream several ways, and gathering what is ready.

use millstream::testing::{self, TestDriver};
use millstream::{Config, ErrorKind, Job, Stream, sink, source};

use crate::operators::{COUNT, check};
use crate::support::assert_says;

/// Keeps one of the ways.
fn only(ways: impl IntoIterator<Item = Stream<u32>>, way: usize) -> Stream<u32> {
    let mut ways = Vec::from_iter(ways);
    let kept = ways.remove(way);
    ways.into_iter().for_each(Stream::discard);
    kept
}

#[test]
fn each_way_gets_its_events_in_order() {
    for way in 0..3 {
        check(|_, numbers| only(numbers.tee::<3>(), way), 0..COUNT);
        check(|_, numbers| only(numbers.partition::<3>(|&n| n as usize % 3), way), (way as u32..COUNT).step_by(3));
    }
}

#[test]
fn an_event_with_several_tags_is_in_a_selection_once() {
    let rules: [fn(&u32) -> bool; 3] = [|n| n % 2 == 0, |n| n % 2 == 0 || n % 3 == 0, |n| n % 2 != 0 && n % 3 != 0];
    for (way, rule) in rules.into_iter().enumerate() {
        let steps = |_: &Job, numbers: Stream<u32>| {
            let split = numbers.split(|&n| [2, 2, 3, 5].into_iter().filter(move |divisor| n % divisor == 0));
            only([split.select([2]), split.select([3, 2]), split.rest()], way)
        };
        check(steps, (0..COUNT).filter(rule));
    }
}

#[test]
fn an_event_with_no_way_to_go_stops_the_job_and_is_named() {
    type Steps = fn(Stream<u32>) -> Stream<u32>;
    let cases: [(Steps, &str); 2] = [
        (|numbers| only(numbers.partition::<2>(|&n| n as usize), 0), "it chose output 2, and the last is 1"),
        (|numbers| numbers.split(|&n| [n]).select([0, 1]), "nothing reads the `rest`"),
    ];
    for (steps, why) in cases {
        let job = Job::new("test");
        steps(job.read("in", source::iter(0..5)).stream()).discard();
        let error = job.run(Config::in_memory()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Step);
        assert_says(error, &[why, "in record 3", "branches.rs"]);
    }
}

#[test]
fn a_way_that_nothing_reads_is_refused() {
    let job = Job::new("test");
    let [first, _] = job.read("in", source::iter(0..5)).stream().tee();
    first.batch_ready(0).discard();
    assert_says(
        job.run(Config::in_memory()).unwrap_err(),
        &["nothing reads output 1 of \"tee at", "at least one event"],
    );
}

#[test]
fn a_list_is_what_arrived_together_and_never_waits() {
    check(|_, numbers| numbers.batch_ready(7).flat_map(|list| list), 0..COUNT);
    let (job, (input, source), (out, got)) = (Job::new("test"), testing::input(), sink::collect());
    job.read("in", source).stream().batch_ready(3).write("out", out);
    let mut driver = TestDriver::new(job).unwrap();
    driver.push(&input, 1).unwrap();
    assert_eq!(got.take(), [[1]]);
    driver.push_all(&input, 2..=5).unwrap();
    assert_eq!(got.take(), [vec![2, 3, 4], vec![5]]);
}
