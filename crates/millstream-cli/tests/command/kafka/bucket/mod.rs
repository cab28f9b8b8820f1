//! State in a bucket of the MinIO that `MILLSTREAM_TEST_S3` names, with the log in Kafka.

mod faults;
mod formats;
mod proxy;
mod shards;
mod starts;
mod wire;

use std::env;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use millstream::Handle;

use self::proxy::Proxy;
use super::broker::{Broker, Pair};
use crate::desk::{Desk, Ran, Running, flow, wait_until};

/// One test's job, topics and prefix. Its requests all pass through the proxy.
struct Rig {
    _watcher: Handle,
    broker: Broker,
    desk: Desk,
    proxy: Proxy,
    /// The job's `s3://` address.
    state: String,
    events: Vec<Pair>,
    fed: usize,
    answered: Arc<AtomicUsize>,
}

impl Rig {
    fn new(events: usize) -> Self {
        Self::with_partitions(events, 1)
    }

    fn with_partitions(events: usize, partitions: u32) -> Self {
        let server = env::var("MILLSTREAM_TEST_S3").expect("scripts/test sets MILLSTREAM_TEST_S3");
        let (broker, answered) = (Broker::new(), Arc::<AtomicUsize>::default());
        let (_, counter) =
            (["orders", "out", "calm"].map(|topic| broker.make(topic, partitions)), Arc::clone(&answered));
        Self {
            _watcher: broker.watch("out", move |_| _ = counter.fetch_add(1, Relaxed)),
            events: broker.events_of(&flow(events).concat()),
            broker,
            desk: Desk::new(),
            proxy: Proxy::start(server.parse().unwrap()),
            state: format!("s3://state/jobs/{:016x}", fastrand::u64(..)),
            fed: 0,
            answered,
        }
    }

    /// With static credentials, and with none of the settings of whoever runs the tests.
    fn command(&self, args: &str) -> Command {
        let mut command = self.desk.command(args);
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.env("AWS_ENDPOINT_URL", format!("http://{}", self.proxy.address)).env("NO_PROXY", "127.0.0.1");
        command.env("AWS_ACCESS_KEY_ID", "desk").env("AWS_SECRET_ACCESS_KEY", "desk-secret");
        command
    }

    #[track_caller]
    fn run(&self, args: &str) -> Ran {
        Running::start(self.command(args)).wait()
    }

    /// The arguments that run the job `name` into the topic `out`.
    fn job_into(&self, out: &str, name: &str, state: &str) -> String {
        let job = self.broker.job(name).replace(&format!("--state {name}"), &format!("--state {state}"));
        let [orders, out] = ["orders", out].map(|topic| self.broker.url(topic));
        format!("limits run --orders {orders} --default-limit 1500 --out {out} {job}")
    }

    fn job(&self, flags: &str) -> String {
        format!("{} {flags}", self.job_into("out", "job", &self.state))
    }

    fn start(&self, flags: &str) -> Running {
        Running::start(self.command(&self.job(flags)))
    }

    fn feed(&mut self, events: usize) {
        self.broker.write("orders", &self.events[self.fed..self.fed + events]);
        self.fed += events;
    }

    #[track_caller]
    fn await_answers(&self, count: usize, job: &mut Running) {
        wait_until("answers", || self.answered.load(Relaxed) >= count || job.has_ended());
        assert!(!job.has_ended(), "{}", job.stderr());
    }

    /// The answers, and the book in `book.csv`, must be those of a job in a folder that nothing disturbed.
    #[track_caller]
    fn assert_undisturbed(&self) {
        self.desk.run(&format!("{} --until-end --book calm.csv", self.job_into("calm", "calm", "calm"))).exits(0);
        let [mut found, mut expected] = ["out", "calm"].map(|topic| self.broker.read(topic));
        [&mut found, &mut expected].into_iter().for_each(|answers| answers.sort_by(|one, other| one.0.cmp(&other.0)));
        assert_eq!((found.len(), expected.len()), (self.fed, self.fed));
        assert!(found == expected);
        assert!(self.desk.read("book.csv") == self.desk.read("calm.csv"));
    }
}
