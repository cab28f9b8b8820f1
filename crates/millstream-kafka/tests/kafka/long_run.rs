//! What needs minutes, or a broker of its own. `scripts/long-run kafka` runs these, and `scripts/test` skips them.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rdkafka::producer::{BaseRecord, Producer};

use crate::log::KEPT;
use crate::security::as_desk;
use crate::support::child::{self, Child};
use crate::support::{Case, PATIENCE, assert_says, proxy, run, stop, totals, wait_until};

struct Broker(tempfile::TempDir);

impl Broker {
    /// `MILLSTREAM_TEST_KAFKA_PORT` may choose its port.
    fn start(settings: &[&str]) -> (Self, String) {
        let broker = Self(tempfile::tempdir().unwrap());
        let port = env::var("MILLSTREAM_TEST_KAFKA_PORT").unwrap_or_else(|_| "free".into());
        let address = broker.script("start", &[&[&*port], settings].concat());
        (broker, address)
    }

    fn script(&self, action: &str, words: &[&str]) -> String {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/kafka"));
        let output = command.arg(action).arg(self.0.path()).args(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn kill(&self) {
        let pid = fs::read_to_string(self.0.path().join("pid")).unwrap();
        assert!(Command::new("kill").args(["-s", "KILL", pid.trim()]).status().unwrap().success());
        self.script("stop", &[]);
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.script("stop", &[]);
    }
}

/// Raises the flag even if the test fails.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
#[ignore = "needs minutes, and starts a broker"]
fn a_freeze_a_restart_and_an_outage_lose_and_double_nothing() {
    child::serve();
    let (broker, address) = Broker::start(&[]);
    let cases = [(); 2].map(|()| Case::at(&address).with_topics());
    let mut children = [Child::start(&cases[0], "exactly-once"), Child::start(&cases[1], "at-least-once")];
    let (inputs, done) = (cases.each_ref().map(|case| case.named("in")), AtomicBool::new(false));
    let properties = [("enable.idempotence", "true"), ("linger.ms", "0"), ("reconnect.backoff.max.ms", "500")];
    let producer = cases[0].peer.producer(&properties);
    let feed = || {
        let numbers = (0u64..).take_while(|_| !done.load(Ordering::SeqCst)).inspect(|n| {
            inputs.iter().for_each(|to| producer.send(BaseRecord::<(), _>::to(to).payload(&n.to_string())).unwrap());
            producer.poll(Duration::from_millis(3));
        });
        (numbers.count() as u64, producer.flush(PATIENCE).unwrap()).0
    };
    let goes_on = |after: &str, children: &mut [Child; 2]| {
        let began = Instant::now();
        for (case, child) in cases.iter().zip(children) {
            let end = || case.peer.extent(&case.named("out")).1;
            let before = end();
            wait_until(|| (child.assert_runs(), end() > before + 200).1);
        }
        eprintln!("both jobs answer {:.1?} after {after}", began.elapsed());
    };
    let fed = thread::scope(|threads| {
        let (feeder, done) = (threads.spawn(feed), Raise(&done));
        goes_on("their start", &mut children);

        // Only a freeze within a transaction shows the broker's abort, which it looks for every ten seconds.
        let committed = || cases[0].peer.extent(&cases[0].log()).1;
        let log = |isolation| cases[0].peer.records(&cases[0].log(), isolation).len();
        wait_until(|| {
            children[0].signal("CONT");
            children[0].signal("STOP");
            thread::sleep(Duration::from_millis(300));
            log("read_committed") < log("read_uncommitted")
        });
        children[1].signal("STOP");
        let held_at = committed();
        wait_until(|| committed() > held_at);
        children.iter().for_each(|child| child.signal("CONT"));
        goes_on("a freeze", &mut children);
        assert_says(children[0].said(), &["waiting for Kafka", "Kafka is back"]);

        broker.script("stop", &[]);
        broker.script("start", &[]);
        goes_on("a restart", &mut children);

        let said = children.each_ref().map(|child| child.said().len());
        broker.kill();
        thread::sleep(Duration::from_secs(60));
        for (child, from) in children.iter().zip(said) {
            assert_says(&child.said()[from..], &["waiting for Kafka", &address]);
        }
        broker.script("start", &[]);
        goes_on("an outage", &mut children);
        drop(done);
        feeder.join().unwrap()
    });
    cases.iter().for_each(|case| case.assert_answered(0..fed));
    eprintln!("each job gave {fed} answers");
}

/// Kinds of resource and operations, by their numbers in Kafka's protocol.
const TOPIC: u8 = 2;
const GROUP: u8 = 3;
const TRANSACTIONAL_ID: u8 = 5;
const READ: u8 = 3;
const WRITE: u8 = 4;
const DELETE: u8 = 6;
const DESCRIBE_CONFIGS: u8 = 10;

/// Allows the user `desk` operations on all names that begin so. The client library has no call for it.
fn allow(address: &str, resource: u8, prefix: &str, operations: &[u8]) {
    let text = |text: &str| [&(text.len() as i16).to_be_bytes(), text.as_bytes()].concat();
    for &operation in operations {
        // CreateAcls, version 1, with one entry that is prefixed and allows.
        let head = [&[0, 30, 0, 1, 0, 0, 0, 0][..], &text("test"), &[0, 0, 0, 1, resource]].concat();
        let request = [head, text(prefix), vec![4], text("User:desk"), text("*"), vec![operation, 3]].concat();
        let mut broker = TcpStream::connect(address).unwrap();
        broker.write_all(&[&(request.len() as u32).to_be_bytes()[..], &request].concat()).unwrap();
        assert_eq!(proxy::frame(&broker).unwrap()[16..18], [0, 0], "the broker refused");
    }
    thread::sleep(Duration::from_millis(500));
}

#[test]
#[ignore = "starts a broker"]
fn each_missing_right_is_named_and_those_in_the_manual_are_enough() {
    let authorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    let (broker, address) = Broker::start(&[authorizer, "super.users=User:ANONYMOUS"]);
    let mut case = Case::at(&address).with_topics();
    let authority = broker.0.path().join("ca.pem");
    case.kafka = as_desk(&case, "PLAIN", "desk-secret").set("ssl.ca.location", authority.to_str().unwrap());
    let (input, output, log) = (case.named("in"), case.named("out"), case.log());
    let refused = |parts: &[&str]| assert_says(run(case.bounded(), case.durable()).unwrap_err(), parts);
    case.feed(0..10);

    refused(&[&input, "authorization failed"]);
    allow(&address, TOPIC, &input, &[READ]);
    refused(&[&output, "authorization failed"]);
    allow(&address, TOPIC, &output, &[DESCRIBE_CONFIGS]);
    allow(&address, TOPIC, &output, &[READ]);
    refused(&["kafka-topics.sh", "--create", &log, "retention.ms=-1"]);
    case.peer.create(&log, 1, &[KEPT]);
    allow(&address, TOPIC, &log, &[READ, WRITE, DELETE, DESCRIBE_CONFIGS]);
    refused(&["transactional id", &log, "uthorization failed"]);
    allow(&address, TRANSACTIONAL_ID, &log, &[WRITE]);
    refused(&[&output, "uthorization failed"]);
    allow(&address, TOPIC, &output, &[WRITE]);

    // The groups are not needed for the guarantee.
    case.work_off(10..20);
    let group = format!("millstream-{}", case.name);
    allow(&address, GROUP, &group, &[READ]);
    let running = totals::job(&case.name, &case.kafka, |source| source).start(case.durable()).unwrap();
    wait_until(|| case.peer.group_offset(&group, &input, 0) == Some(20) && case.peer.has_members(&log));
    assert_says(run(case.bounded(), case.copy_state("copy")).unwrap_err(), &["a copy of this state folder"]);
    stop(running);
}
