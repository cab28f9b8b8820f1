//! The log topic: making it, checking it, and fencing its writers.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use millstream::__kafka::{Broker, Cursor, Producer, Trouble};

use super::cursor::LogCursor;
use super::lane::Lane;
use super::sentry::{Alarm, Alarmed, Sentry};
use super::{PARTITION, attendance};
use crate::client::{Admin, Connection};
use crate::lock;

/// A producer's next transaction backs off for 20 ms if the markers of its last are not written yet. So several take
/// turns. A release that uses fewer must still fence all of these.
const LANES: usize = 6;

/// Only the job may delete from its log.
const REQUIRED: [(&str, &str); 4] = [
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ("unclean.leader.election.enable", "false"),
];
/// Trimming frees whole segments.
const SEGMENT: (&str, &str) = ("segment.bytes", "134217728");
/// librdkafka's default for a batch, which is also the most that we put in one record of the log.
const BATCH_BYTES: usize = 1_000_000;
/// A log record must hold its head and some of a commit.
const LEAST_RECORD_BYTES: usize = 512;

pub(super) struct LogTopic {
    connection: Arc<Connection>,
    name: Arc<str>,
    outputs: Vec<String>,
    /// The least and the greatest record limit among the log and the outputs.
    limits: Mutex<(usize, usize)>,
    /// The topic's id when this run first saw it.
    id: OnceLock<String>,
    alarm: Arc<Mutex<Alarm>>,
}

impl LogTopic {
    pub(super) fn new(connection: Arc<Connection>, name: String, outputs: Vec<String>) -> Self {
        let limits = Mutex::new((BATCH_BYTES, BATCH_BYTES));
        Self { connection, name: name.into(), outputs, limits, id: OnceLock::new(), alarm: Arc::default() }
    }

    fn create(&self, admin: &Admin) -> Result<(), Trouble> {
        let config = [&REQUIRED[..], &[SEGMENT]].concat();
        match admin.create(&self.name, PARTITION + 1, &config) {
            Err(Trouble::Lasting(why)) => {
                let flags: String = config.iter().map(|(name, value)| format!(" --config {name}={value}")).collect();
                let command = self.command("kafka-topics.sh", "--create --partitions 1 --topic");
                Err(Trouble::Lasting(format!("{why}. It is the job's log. Have it made with: {command}{flags}")))
            }
            outcome => outcome.map(drop),
        }
    }

    fn check_config(&self, admin: &Admin) -> Result<(), Trouble> {
        let config = admin.config(&self.name)?;
        if config.is_empty() {
            tracing::warn!("cannot read the settings of the log topic {:?}, which must be {REQUIRED:?}", self.name);
        }
        match REQUIRED.iter().find_map(|&(name, due)| Some((name, due, config.get(name).filter(|is| *is != due)?))) {
            None => Ok(()),
            Some((name, due, is)) => Err(Trouble::Lasting(format!(
                "the log topic {:?} has {name}={is}, so commits could be lost. Mend it with: {} --add-config {name}={due}",
                self.name,
                self.command("kafka-configs.sh", "--alter --entity-type topics --entity-name"),
            ))),
        }
    }

    fn command(&self, program: &str, flags: &str) -> String {
        format!("{program} --bootstrap-server {} {flags} {}", self.connection.settings.brokers, self.name)
    }
}

impl Broker for LogTopic {
    fn topic(&self) -> &str {
        &self.name
    }

    fn run_and_home(&self, folder: &Path) -> (u64, u64) {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        // Containers may share a name and a path.
        let inode = folder.metadata().map_or(0, |folder| folder.ino());
        let [host, path] =
            [gethostname::gethostname(), folder.into()].map(|name| crc32fast::hash(name.as_encoded_bytes()));
        (RandomState::new().hash_one(()), (u64::from(host) << 32 | u64::from(path)) ^ inode)
    }

    fn prepare(&self, create: bool) -> Result<usize, Trouble> {
        let admin = self.connection.admin()?;
        if create {
            self.create(&admin)?;
        }
        let own = admin.record_limit(&self.name)?.min(BATCH_BYTES);
        self.check_config(&admin)?;
        if own < LEAST_RECORD_BYTES {
            return Err(Trouble::Lasting(format!("the log topic {:?} needs a larger max.message.bytes", self.name)));
        }
        let (mut least, mut greatest) = (own, own);
        for output in &self.outputs {
            let limit = admin.record_limit(output).map_err(|trouble| match trouble {
                Trouble::Gone(why) => Trouble::Lasting(why),
                trouble => trouble,
            })?;
            (least, greatest) = (least.min(limit), greatest.max(limit));
        }
        *lock(&self.limits) = (least, greatest);
        Ok(own)
    }

    fn read(&self, from: Option<i64>) -> Result<Box<dyn Cursor>, Trouble> {
        let found = self.connection.admin()?.describe(&self.name)?;
        self.id.get_or_init(|| found.id);
        Ok(Box::new(LogCursor::open(&self.connection.settings, &self.name, from)?))
    }

    fn fence(&self) -> Result<Vec<Box<dyn Producer>>, Trouble> {
        let limits = *lock(&self.limits);
        // Side by side, because an id whose transaction must first be aborted makes its producer back off.
        thread::scope(|threads| {
            let open = |turn| {
                threads.spawn(move || Lane::open(&self.connection.settings, &self.name, &self.outputs, turn, limits))
            };
            let opening: Vec<_> = (0..LANES).map(open).collect();
            let lanes = opening.into_iter().map(|thread| thread.join().expect("opening a producer does not panic"));
            lanes.map(|lane| Ok(Box::new(Alarmed(Box::new(lane?), Arc::clone(&self.alarm))) as _)).collect()
        })
    }

    fn trim(&self, before: i64) -> Result<(), Trouble> {
        self.connection.admin()?.trim(&self.name, PARTITION, before)
    }

    fn attend(&self, home: u64) -> Box<dyn Send> {
        let post = |(admin, id): (Arc<Admin>, _)| {
            let outputs = self.outputs.iter().filter_map(|name| Some((name.clone(), admin.describe(name).ok()?.id)));
            Sentry::post(Arc::clone(&admin), (self.name.to_string(), id), outputs.collect(), Arc::clone(&self.alarm))
        };
        let sentry = self.connection.admin().ok().zip(self.id.get().cloned()).map(post);
        Box::new((attendance::attend(&self.connection.settings, &self.name, home), sentry))
    }

    fn is_attended(&self) -> Result<bool, Trouble> {
        Ok(attendance::is_attended(&*self.connection.admin()?, &self.name))
    }
}
