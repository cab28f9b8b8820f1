//! A second process for the same job.

use millstream::{Config, ErrorKind};
use rdkafka::Message;

use crate::support::{Case, assert_says, run, stop, wait_until};

/// How often the log was taken over. The second byte of a claim is 0.
fn claims(case: &Case) -> usize {
    let records = case.peer.records(&case.log(), "read_uncommitted");
    records.iter().filter(|record| record.payload().unwrap()[1] == 0).count()
}

#[test]
#[ignore = "needs a broker"]
fn a_second_process_is_refused_before_it_fences_anything() {
    let case = Case::new().with_topics();
    let running = case.start();
    case.feed(0..10);
    case.assert_answered(0..10);
    wait_until(|| case.peer.has_members(&case.log()));
    let before = claims(&case);

    assert_eq!(run(case.bounded(), case.durable()).unwrap_err().kind(), ErrorKind::Locked);
    let another = run(case.bounded(), Config::durable(case.path("another"))).unwrap_err();
    assert_says(another, &["is the log of job", "give this one another name"]);
    let copy = case.copy_state("copy");
    assert_says(run(case.bounded(), copy.clone()).unwrap_err(), &["a copy of this state folder"]);

    case.feed(10..20);
    case.assert_answered(0..20);
    stop(running);
    assert_eq!(claims(&case), before);

    // Once the first has stopped, the copy is a move to another place.
    case.feed(20..30);
    run(case.bounded(), copy).unwrap();
    case.assert_answered(0..30);
}
