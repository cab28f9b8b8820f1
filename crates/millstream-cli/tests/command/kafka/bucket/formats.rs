//! A job of two shards as an earlier release left it in a bucket and in Kafka. A released fixture never changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use millstream::{Config, Job, sink};
use millstream_kafka::codec::{Bytes, optional};
use prost::Message;

use super::Rig;
use super::wire::Wire;
use crate::desk::{Desk, Running, fix, wait_until};
use crate::kafka::broker::Pair;

/// This release's fixture. Each is named after its job.
const NEWEST: &str = "bucket-1";
const SHARDS: i32 = 2;
const ACCOUNTS: [&str; 6] = ["ALDER", "BIRCH", "CEDAR", "ELM", "FIR", "HAZEL"];

/// Each account's messages: those whose effect is in the store, those in the log's tail, and those of the test.
const STORED: [&str; 2] = ["D 11=@1 38=100", "8 11=@1 17=@E1 150=F 32=1"];
const LOGGED: [&str; 2] = ["D 11=@2 38=2000", "8 11=@2 17=@E2 150=F 32=20"];
const LATER: [&str; 2] = ["8 11=@1 17=@E3 150=F 32=4", "8 11=@2 17=@E4 150=F 32=300"];

/// A file of a fixture's `topics/`.
#[derive(Message)]
struct Topic {
    /// Only of the input.
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, repeated, tag = "2")]
    records: Vec<Committed>,
}

#[derive(Message)]
struct Committed {
    #[prost(int32, tag = "1")]
    partition: i32,
    #[prost(int64, tag = "2")]
    offset: i64,
    #[prost(bytes, tag = "3")]
    value: Vec<u8>,
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/command/fixtures")
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn input_of(job: &str) -> String {
    format!("{job}-orders")
}

/// Uses every partition, so that each shard has a new position to commit.
fn send(wire: &mut Wire, job: &str, messages: [&str; 2]) {
    for (index, account) in (0..).zip(ACCOUNTS) {
        for message in messages {
            let message = fix(&message.replace('@', account)).replace("|1=ALDER", &format!("|1={account}"));
            wire.produce(&input_of(job), index % SHARDS, message.trim_end().as_bytes());
        }
    }
}

/// A request for the test's bucket, made without the code that is under test.
fn s3(path: &str, flags: &[&str]) -> Vec<u8> {
    let mut curl = Command::new("curl");
    curl.args(["-q", "-sSf", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", "desk:desk-secret"]);
    curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).args(flags);
    let url = format!("http://{}/state{path}", env::var("MILLSTREAM_TEST_S3").unwrap());
    let done = curl.arg(url).output().expect("this test needs curl");
    assert!(done.status.success(), "{path}: {}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

impl Rig {
    fn prefix(&self) -> &str {
        self.state.strip_prefix("s3://state/").unwrap()
    }

    /// The arguments that answer the input of the fixture `job` into the topic `out`.
    fn answering(&self, job: &str, out: &str) -> String {
        let (orders, out) = (format!("kafka://{}/{}", self.broker.address, input_of(job)), self.broker.url(out));
        format!("limits run --orders {orders} --orders-format fix --default-limit 1500 --out {out}")
    }

    fn fixture_job(&self, job: &str, flags: &str) -> String {
        format!("{} --job {job} --state {} --shards {SHARDS} {flags}", self.answering(job, "out"), self.state)
    }

    /// How many commits of all shards are in the stores, and how many only in the log.
    fn commits(&self) -> [u64; 2] {
        let said = self.run(&format!("state verify {} --kafka {}", self.state, self.broker.address)).exits(0).stdout;
        [" commits in the store", " in the log"]
            .map(|words| said.split(words).next().unwrap().rsplit(' ').next().unwrap().parse().unwrap())
    }

    fn save_objects(&self, folder: &Path) {
        let list = String::from_utf8(s3(&format!("?prefix={}", self.prefix().replace('/', "%2F")), &[])).unwrap();
        for key in list.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0) {
            let path = folder.join(Path::new(key).strip_prefix(self.prefix()).unwrap());
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, s3(&format!("/{key}"), &[])).unwrap();
        }
    }

    fn restore_objects(&self, folder: &Path) {
        // An absolute path leads out of the desk.
        for path in self.desk.files(folder.to_str().unwrap()).into_keys() {
            let key = path.strip_prefix(folder).unwrap().display();
            s3(&format!("/{}/{key}", self.prefix()), &["-T", path.to_str().unwrap()]);
        }
    }

    fn committed(&self, topic: &str) -> Vec<Committed> {
        let (job, (out, records)) = (Job::new(self.broker.name("reader")), sink::collect());
        let source = self.broker.kafka.source(topic).until_end();
        job.read("topic", source.records(optional(Bytes), Bytes)).stream().write("out", out);
        job.run(Config::in_memory()).unwrap();
        let records = records.take().into_iter().map(|record| Committed {
            partition: record.partition().unwrap(),
            offset: record.offset().unwrap(),
            value: record.into_parts().1,
        });
        records.collect()
    }

    /// Labels and positions hold offsets, so each record gets its old one. Markers fill the gaps, as they did.
    fn restore_topics(&self, wire: &mut Wire, job: &str, folder: &Path) {
        let read = |name: &str| Topic::decode(&fs::read(folder.join(name)).unwrap()[..]).unwrap();
        let input = input_of(job);
        // A job refuses an input that was made again, and only the broker chooses an id. So the positions in the log
        // get the new one, and they replace those in the store.
        let (old_id, new_id) = (read(&input).id, wire.create(self.broker.adopt(&input), SHARDS));
        for name in names_in(folder) {
            if name != input {
                wire.create(self.broker.adopt(&name), SHARDS);
            }
            let mut ends = [0; SHARDS as usize];
            for Committed { partition, offset, mut value } in read(&name).records {
                if let Some(at) = value.windows(old_id.len()).position(|bytes| bytes == old_id.as_bytes()) {
                    value[at..at + old_id.len()].copy_from_slice(new_id.as_bytes());
                }
                (ends[partition as usize]..offset).for_each(|_| wire.mark(&name, partition));
                assert_eq!(wire.produce(&name, partition, &value), offset);
                ends[partition as usize] = offset + 1;
            }
        }
    }
}

#[test]
#[ignore = "needs a broker and MinIO"]
fn a_job_that_a_release_left_in_a_bucket_and_in_kafka_goes_on() {
    assert!(fixtures().join(NEWEST).exists(), "{NEWEST} is missing");
    for job in names_in(&fixtures()).iter().filter(|name| name.starts_with("bucket-")) {
        let (rig, fixture) = (Rig::new(1), fixtures().join(job));
        let mut wire = Wire::connect(&rig.broker.address);
        rig.restore_objects(&fixture.join("objects"));
        rig.restore_topics(&mut wire, job, &fixture.join("topics"));
        let [stored, logged] = rig.commits();
        assert!(stored > 0 && logged > 0, "{stored} commits are in the store, and {logged} in the log");

        send(&mut wire, job, LATER);
        rig.run(&rig.fixture_job(job, "--until-end")).exits(0);
        let answers = rig.broker.evaluations("out");
        for account in ACCOUNTS {
            let own = answers.iter().filter(|answer| answer.account == account);
            let found = Vec::from_iter(own.map(|answer| (&*answer.position, &*answer.open_buy)));
            assert_eq!(found, [("25", "2075"), ("325", "1775")], "{account}");
        }
        assert_eq!(BTreeSet::from_iter(answers.iter().map(|answer| answer.sequence)), BTreeSet::from_iter(24..36));

        rig.run(&format!("{} {} --until-end", rig.answering(job, "calm"), rig.broker.job("calm"))).exits(0);
        // An answer begins with its sequence, which depends on the order in which the partitions were read.
        let rest = |(_, answer): Pair| answer.unwrap().split_off(2);
        let [found, calm] = ["out", "calm"].map(|topic| Vec::from_iter(rig.broker.read(topic).into_iter().map(rest)));
        assert!(found.iter().all(|answer| calm.contains(answer)), "{found:?} is not in {calm:?}");
    }
}

#[test]
#[ignore = "writes the fixture if it is missing, and then needs a broker and MinIO"]
fn write_missing_fixtures() {
    let (job, fixture) = (NEWEST, fixtures().join(NEWEST));
    if fixture.exists() {
        return;
    }
    let (rig, scratch, input) = (Rig::new(1), Desk::new(), input_of(job));
    let mut wire = Wire::connect(&rig.broker.address);
    let id = wire.create(rig.broker.adopt(&input), SHARDS);
    let answer = |wire: &mut Wire, messages, flags, in_all| {
        send(wire, job, messages);
        let mut process = Running::start(rig.command(&rig.fixture_job(job, flags)));
        rig.await_answers(in_all * ACCOUNTS.len(), &mut process);
        process
    };
    // So little state goes to the store only if a cache wants room.
    let first = answer(&mut wire, STORED, "--cache 4KiB", 2);
    wait_until("a fold", || rig.commits()[0] > 0);
    first.signal("TERM").exits(0);
    let second = answer(&mut wire, LOGGED, "", 4);
    // An open transaction would hide committed records from the copy.
    thread::sleep(Duration::from_secs(2));
    second.kill();

    rig.save_objects(&scratch.path("objects"));
    fs::create_dir(scratch.path("topics")).unwrap();
    // The broker has a folder for each partition.
    let partitions = names_in(&Path::new(&env::var("MILLSTREAM_TEST_KAFKA_DIR").unwrap()).join("data"));
    let log = rig.broker.kafka.log_topic_of(job);
    let own = partitions.iter().filter_map(|name| name.strip_suffix("-0")).filter(|name| name.starts_with(&log));
    for (name, id) in own.map(|name| (name, String::new())).chain([(&*input, id)]) {
        let topic = Topic { id, records: rig.committed(rig.broker.adopt(name)) };
        scratch.write(&format!("topics/{name}"), topic.encode_to_vec());
    }
    for (path, content) in scratch.files("") {
        let path = fixture.join(path.strip_prefix(scratch.path("")).unwrap());
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
    }
}
