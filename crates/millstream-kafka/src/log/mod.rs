//! The job's log as a topic: the broker's side of the commit protocol, which is in `millstream`.

mod attendance;
mod cursor;
mod lane;
mod sentry;
mod topic;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use millstream::__kafka::{Broker, Cluster};
use millstream::BoxError;

use crate::client::{Connection, Settings};

/// The job has one shard, and this is its partition of the log topic.
const PARTITION: i32 = 0;

pub(crate) fn topic_of(settings: &Settings, job: &str) -> String {
    settings.log_topic.clone().unwrap_or_else(|| format!("millstream-{job}-log"))
}

pub(crate) struct LogCluster(pub(crate) Arc<Connection>);

impl Cluster for LogCluster {
    fn is_same(&self, other: &dyn Cluster) -> bool {
        (other as &dyn Any).downcast_ref::<Self>().is_some_and(|other| other.0.settings == self.0.settings)
    }

    fn log(&self, job: &str, outputs: Vec<String>) -> Result<Arc<dyn Broker>, BoxError> {
        let topic = topic_of(&self.0.settings, job);
        if topic.len() > 249 || !topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
            let rule = "a topic's name has up to 249 letters, digits, dots, dashes and underscores";
            return Err(format!("the job's log cannot be the topic {topic:?}: {rule}. Name the job so").into());
        }
        if outputs.contains(&topic) {
            return Err(format!("a sink writes to {topic:?}, which is the job's log").into());
        }
        Ok(Arc::new(topic::LogTopic::new(Arc::clone(&self.0), topic, outputs)))
    }
}

impl fmt::Debug for LogCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.settings.fmt(f)
    }
}
