//! SIGKILL, lost connections and a database that crashes.

use std::fs::OpenOptions;
use std::io::Write;
use std::ops::Range;
use std::process::Command;
use std::thread;
use std::time::Duration;

use millstream::{Config, file, source};

use crate::support::child::{self, Child};
use crate::support::{Case, assert_fails, ending, ledger, run, stop, wait_until};

/// A server of the test's own.
struct Server(tempfile::TempDir);

impl Server {
    fn script(&self, action: &str) -> String {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres"));
        let output = command.arg(action).arg(self.0.path()).output().unwrap();
        assert!(output.status.success() || thread::panicking(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.script("stop");
    }
}

fn feed(case: &Case, numbers: Range<u64>) {
    let lines = Vec::from_iter(numbers.map(|n| format!("{n}\n"))).concat();
    let mut input = OpenOptions::new().create(true).append(true).open(case.path("in")).unwrap();
    input.write_all(lines.as_bytes()).unwrap();
}

fn follow(case: &Case) -> millstream::Handle {
    feed(case, 0..0);
    case.ledger(file::read_json_lines::<u64>(case.path("in")).follow()).start(case.durable()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn kills_lose_and_double_no_row_and_no_reject() {
    const ROUND: u64 = 20_000;
    child::serve(|name, url, folder| {
        let numbers = file::read_json_lines::<u64>(folder.join("in")).follow();
        ledger::job(name, numbers, ledger::sink(url).rejects_to("rejects")).run(Config::durable(folder.join("state")))
    });
    let case = Case::new(ledger::TABLE);
    case.sql("ALTER TABLE ledger ADD CHECK (n % 10000 <> 13)");
    for round in 0..8 {
        let before = case.count("ledger");
        feed(&case, round * ROUND..(round + 1) * ROUND);
        let mut child = Child::spawn(&case);
        child.runs_until(|| case.count("ledger") > before);
        thread::sleep(Duration::from_millis(round * round));
    }
    let sink = ledger::sink(&case.url()).rejects_to("rejects");
    run(ledger::job(&case.name, file::read_json_lines::<u64>(case.path("in")), sink), case.durable()).unwrap();
    let refused = Vec::from_iter((13..8 * ROUND).step_by(10_000));
    case.assert_ledger(8 * ROUND, &refused);
    assert_eq!(case.count("rejects"), refused.len() as u64);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_outlives_crashes_of_the_database_and_can_be_halted_during_one() {
    let server = Server(tempfile::tempdir().unwrap());
    let case = Case::at(&server.script("start"), ledger::TABLE);
    // The sink must overrule this, or a crash would take back rows that the job has forgotten.
    case.sql(&format!("ALTER DATABASE {} SET synchronous_commit = off", case.name));
    let running = follow(&case);
    for round in 0..3 {
        feed(&case, round * 30_000..round * 30_000 + 20_000);
        wait_until(|| case.count("ledger") > round * 30_000);
        server.script("stop");
        feed(&case, round * 30_000 + 20_000..(round + 1) * 30_000);
        server.script("start");
        case.reconnect();
        wait_until(|| running.is_finished() || case.count("ledger") >= (round + 1) * 30_000);
        case.assert_ledger((round + 1) * 30_000, &[]);
    }

    server.script("stop");
    feed(&case, 90_000..90_100);
    thread::sleep(Duration::from_millis(500));
    assert!(!running.is_finished());
    drop(running);
    let bounded = || case.ledger(file::read_json_lines::<u64>(case.path("in")));
    assert_fails(run(bounded(), case.durable()), &[&case.address, "error connecting"]);
    server.script("start");
    case.reconnect();
    run(bounded(), case.durable()).unwrap();
    case.assert_ledger(90_100, &[]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn connections_that_are_cut_at_any_point_cost_no_row() {
    let case = Case::new(ledger::TABLE);
    let running = follow(&case);
    for round in 0..20 {
        feed(&case, round * 1000..(round + 1) * 1000);
        wait_until(|| case.sessions("state = 'active'") > 0 || case.count("ledger") >= (round + 1) * 1000);
        case.cut_sessions();
    }
    wait_until(|| running.is_finished() || case.count("ledger") >= 20_000);
    stop(running);
    case.assert_ledger(20_000, &[]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_that_waits_for_a_lock_can_be_halted() {
    let case = Case::new(ledger::TABLE);
    let running = follow(&case);
    let lock = case.lock("ledger");
    feed(&case, 0..100);
    wait_until(|| case.sessions("wait_event_type = 'Lock'") == 1);
    let halting = thread::spawn(move || drop(running));
    wait_until(|| halting.is_finished());
    drop(lock);
    run(case.ledger(file::read_json_lines::<u64>(case.path("in"))), case.durable()).unwrap();
    case.assert_ledger(100, &[]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_has_lost_a_commit_stops_the_job_and_the_next_start_writes_it_again() {
    let case = Case::new(ledger::TABLE);
    let (sender, numbers) = source::channel::<u64>(16);
    let running = case.ledger(numbers).start(case.durable()).unwrap();
    sender.send(0).unwrap().wait().unwrap();
    let first = case.sql("SELECT number FROM millstream_commits").remove(0);
    sender.send(1).unwrap().wait().unwrap();
    case.sql(&format!("DELETE FROM ledger WHERE n = 1; UPDATE millstream_commits SET number = {first}"));
    case.cut_sessions();
    wait_until(|| case.sessions("true") == 0);
    let _receipt = sender.send(2).unwrap();
    assert_fails(ending(running), &[&format!("is back at {first}"), "savepoint"]);

    let (_, numbers) = source::channel::<u64>(16);
    run(case.ledger(numbers), case.durable()).unwrap();
    case.assert_ledger(3, &[]);
}

mod long_run {
    use super::*;
    use crate::support::topics::{kafka, put_values};

    /// That is longer than a transaction of the job's log may stay open.
    #[test]
    #[ignore = "takes over a minute, and needs PostgreSQL and a broker"]
    fn shards_with_their_logs_in_kafka_wait_out_a_minute_with_no_database() {
        let server = Server(tempfile::tempdir().unwrap());
        let case = Case::at(&server.script("start"), ledger::TABLE);
        put_values(&case.name, 0..100_000);
        let job = case.ledger(kafka().source(&case.name).json::<u64>());
        let running = job.start(kafka().keep_log(case.durable().shards(3))).unwrap();
        wait_until(|| case.count("ledger") > 0);
        server.script("stop");
        for round in 100..106 {
            put_values(&case.name, round * 1000..(round + 1) * 1000);
            thread::sleep(Duration::from_secs(10));
        }
        server.script("start");
        case.reconnect();
        wait_until(|| running.is_finished() || case.count("ledger") >= 106_000);
        stop(running);
        case.assert_ledger(106_000, &[]);
    }
}
