//! The job's log in a topic.

use std::fs;

use millstream::state::Value;
use millstream::stored::StoredState;
use millstream::{Config, Job, file, source};
use millstream_kafka::codec::Text;

use crate::support::{Case, assert_says, run, stop, totals, wait_until};

pub(crate) const KEPT: (&str, &str) = ("retention.ms", "-1");

fn to_file(case: &Case) -> Job {
    let job = Job::new(&case.name);
    let answers = totals::answers(&job, case.kafka.source(case.named("in")).until_end());
    answers.write("out", file::write_lines(case.path("out")));
    job
}

/// Event `n` gives key `n` a value of so many bytes. It returns how many bytes all keys have.
fn hoard(case: &Case, keys: u8, bytes: usize) -> usize {
    let job = Job::new(&case.name);
    let keys = job.read("in", source::iter(0..keys)).stream().key_by_value(|&n| n);
    keys.fold("hoard", move |text: &mut String, _| *text = "x".repeat(bytes)).discard();
    let (outcome, mut total) = (run(job, case.kafka.keep_log(case.durable())).unwrap(), 0);
    outcome.for_each_state("hoard", |_: &u8, text: &Value<String>| total += text.get().unwrap().len()).unwrap();
    total
}

#[test]
#[ignore = "needs a broker"]
fn the_log_topic_is_made_so_that_only_the_job_deletes_from_it() {
    let case = Case::new().with_topics();
    case.work_off(0..10);
    let settings =
        ["cleanup.policy", "retention.ms", "retention.bytes"].map(|name| case.peer.setting(&case.log(), name));
    assert_eq!(settings, ["delete", "-1", "-1"]);
}

#[test]
#[ignore = "needs a broker"]
fn a_log_topic_that_exists_is_checked() {
    let mut case = Case::new().with_topics();
    for (name, value) in [("retention.ms", "60000"), ("retention.bytes", "9999999"), ("cleanup.policy", "compact")] {
        let config = if name == KEPT.0 { vec![(name, value)] } else { vec![KEPT, (name, value)] };
        case.kafka = case.kafka.clone().log_topic(case.topic_with(name, 1, &config));
        assert_says(
            run(case.bounded(), case.durable()).unwrap_err(),
            &[&format!("{name}={value}"), "kafka-configs.sh"],
        );
    }
    case.kafka = case.kafka.clone().log_topic(case.topic_with("right", 1, &[KEPT]));
    case.work_off(0..10);
    assert!(case.peer.extent(&case.named("right")).1 > 0);
}

#[test]
#[ignore = "needs a broker"]
fn a_log_moves_from_the_disk_to_kafka_with_only_a_file_sink() {
    let case = Case::new().with_topics();
    for (first, config) in
        [(0, case.durable()), (10, case.kafka.keep_log(case.durable())), (20, case.kafka.keep_log(case.durable()))]
    {
        case.feed(first..first + 10);
        run(to_file(&case), config).unwrap();
        assert_eq!(case.peer.partitions(&case.log()) > 0, first > 0);
    }
    assert_eq!(fs::read_to_string(case.path("out")).unwrap(), totals::expected(0..30).join("\n") + "\n");
    assert_says(run(to_file(&case), case.durable()).unwrap_err(), &[&case.log(), "name that cluster too"]);
    assert_says(StoredState::open(case.path("state")).and_then(|state| state.verify()).unwrap_err(), &[&case.log()]);
}

#[test]
#[ignore = "needs a broker"]
fn a_state_change_above_the_record_limit_is_split() {
    let case = Case::new();
    case.peer.create(&case.log(), 1, &[KEPT, ("max.message.bytes", "5000")]);
    assert_eq!(hoard(&case, 1, 200_000), 200_000);
    assert!(case.peer.await_records(&case.log(), 40).len() < 60);
    assert_eq!(hoard(&case, 2, 7), 200_007);
}

#[test]
#[ignore = "needs a broker"]
fn the_log_is_trimmed_while_the_job_runs() {
    let case = Case::new();
    let (job, (sender, events)) = (Job::new(&case.name), source::channel::<u8>(1));
    let keys = job.read("in", events).stream().key_by_value(|&n| n);
    keys.fold("hoard", |text: &mut String, _| *text = "x".repeat(3_000_000)).discard();
    let running = job.start(case.kafka.keep_log(case.durable())).unwrap();
    (0..7).for_each(|key| sender.send(key).unwrap().wait().unwrap());
    wait_until(|| case.peer.extent(&case.log()).0 > 0);
    drop(running);
    assert_eq!(hoard(&case, 7, 0), 21_000_000);
}

#[test]
#[ignore = "needs a broker"]
fn a_savepoint_and_a_dry_run_leave_a_busy_job_alone() {
    let case = Case::new();
    let counting = || {
        let job = Job::new(&case.name);
        let numbers = job.read("in", source::iter(0u64..)).stream().key_by_value(|n| n % 5);
        let counts = numbers.fold("count", |count: &mut u64, n| (*count += 1, n).1).filter(|n| n % 1000 == 0);
        counts.map(|n| n.to_string()).write("out", case.kafka.sink(case.named("out")).values(Text));
        job
    };
    let out = case.topic("out", 1);
    let running = counting().start(case.durable()).unwrap();
    wait_until(|| running.commits() > 10);
    assert_says(counting().dry_run(case.durable()).unwrap(), &["\"count\" goes on from 5 stored records"]);
    case.kafka.stored_state(case.path("state")).unwrap().export(case.path("save")).unwrap();
    let read: u64 = stop(running).position("in").unwrap();
    let due: Vec<_> = (0..read).step_by(1000).map(|n| n.to_string()).collect();
    totals::assert_same(&case.peer.await_texts(&out, due.len()), &due);

    let (job, mut total) = (Job::new(&case.name), 0);
    let numbers = job.read("in", source::iter(0u64..)).stream().key_by_value(|n| n % 5);
    numbers.fold("count", |count: &mut u64, _| *count += 1).discard();
    let restored = stop(job.start(Config::in_memory().start_from(case.path("save"))).unwrap());
    restored.for_each_state("count", |_: &u64, count: &Value<u64>| total += count.get().unwrap()).unwrap();
    assert_eq!(restored.position("in"), Some(total));
}
