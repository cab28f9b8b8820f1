//! SIGKILL.

use std::thread;
use std::time::Duration;

use crate::support::child::{self, Child};
use crate::support::{Case, run};

#[test]
#[ignore = "needs a broker"]
fn a_job_killed_after_starting_at_the_latest_resumes_there() {
    child::serve();
    let case = Case::new().with_topics();
    case.feed(0..10);
    drop(Child::start(&case, "latest"));
    case.feed(10..20);
    let _second = Child::start(&case, "latest");
    case.assert_answered(10..20);
}

#[test]
#[ignore = "needs a broker"]
fn kills_in_a_backlog_lose_and_double_nothing() {
    child::serve();
    let case = Case::new().with_topics();
    for round in 0..4 {
        case.feed(round * 30_000..(round + 1) * 30_000);
        let mut child = Child::start(&case, "exactly-once");
        thread::sleep(Duration::from_millis(20 + 50 * round));
        child.assert_runs();
    }
    run(case.bounded(), case.durable()).unwrap();
    case.assert_answered(0..120_000);
}
