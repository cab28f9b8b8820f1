//! Reading to the present end, over offsets that hold no record.

use millstream::{Config, Job, sink};
use millstream_kafka::codec::Text;
use rdkafka::producer::{BaseRecord, Producer};

use crate::support::{Case, PATIENCE, ending, peer, read, wait_until};

fn rest(case: &Case) -> String {
    read(case.kafka.source(case.named("in")).until_end().values(Text), case.durable()).unwrap().0.concat()
}

#[test]
#[ignore = "needs a broker"]
fn markers_and_aborted_records_are_passed_also_at_the_end() {
    let case = Case::new();
    let (topic, producer) = (case.topic("in", 1), case.peer.transaction(&case.name));
    let transact = |value, commit, end| {
        peer::send(&producer, &topic, 0, [value]);
        if commit { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }.unwrap();
        producer.begin_transaction().unwrap();
        wait_until(|| case.peer.extent(&topic).1 == end);
    };
    assert_eq!(rest(&case), "");
    transact("x", false, 2);
    transact("a", true, 4);
    transact("y", false, 6);
    transact("b", true, 8);
    assert_eq!(rest(&case), "ab");
    transact("z", false, 10);
    assert_eq!(rest(&case), "");
    // Nothing was missed, so retention may take all of it.
    case.peer.expire(&topic, 10);
    transact("c", true, 12);
    assert_eq!(rest(&case), "c");
}

#[test]
#[ignore = "needs a broker"]
fn an_open_transaction_is_the_end() {
    let case = Case::new();
    let (topic, producer) = (case.topic("in", 1), case.peer.transaction(&case.name));
    case.peer.put(&topic, 0, ["a"]);
    peer::send(&producer, &topic, 0, ["b"]);
    case.peer.put(&topic, 0, ["c"]);
    assert_eq!(rest(&case), "a");
    producer.commit_transaction(PATIENCE).unwrap();
    wait_until(|| case.peer.extent(&topic).1 == 4);
    assert_eq!(rest(&case), "bc");
}

#[test]
#[ignore = "needs a broker"]
fn what_comes_after_the_start_is_not_read() {
    let case = Case::new();
    let topic = case.topic("in", 1);
    // More than is fetched ahead, so that the later records are there when the source comes to its end.
    let padded = |numbers: std::ops::Range<u32>| numbers.map(|n| format!("{n:500}"));
    case.peer.put(&topic, 0, padded(0..20_000));
    let (job, (out, events)) = (Job::new(&case.name), sink::channel(1));
    job.read("in", case.kafka.source(&topic).until_end().json::<u32>()).stream().write("out", out);
    let running = job.start(Config::in_memory()).unwrap();
    case.peer.put(&topic, 0, padded(20_000..20_100));
    assert!(std::iter::from_fn(|| events.recv_timeout(PATIENCE)).eq(0..20_000));
    ending(running).unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn gaps_from_compaction_are_passed_also_at_the_end() {
    let case = Case::new();
    let config = [("cleanup.policy", "compact"), ("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0")];
    let topic = case.topic_with("in", 1, &config);
    let record = |key: &'static str, value: &'static str, second: i64| {
        BaseRecord::to(&topic).key(key.as_bytes()).payload(value.as_bytes()).timestamp(1000 * second)
    };
    case.peer.put_records([("a", "1"), ("b", "2"), ("a", "3"), ("c", "4"), ("c", "5")].map(|(k, v)| record(k, v, 1)));
    // The cleaner stops at the newest segment. This one begins another, and leaves nothing to read in it.
    let producer = case.peer.transaction(&case.name);
    producer.send(record("d", "6", 10)).unwrap();
    producer.flush(PATIENCE).unwrap();
    producer.abort_transaction(PATIENCE).unwrap();
    wait_until(|| case.peer.records(&topic, "read_committed").len() == 3);
    assert_eq!(rest(&case), "235");
    assert_eq!(rest(&case), "");
}
