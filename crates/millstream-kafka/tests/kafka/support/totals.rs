//! The job that most tests run: it answers each number with its key's total so far. So an event that is lost, doubled
//! or out of order shows in every later answer.

use std::ops::Range;

use millstream::{Handle, Job, Stream};
use millstream_kafka::codec::Text;
use millstream_kafka::{Kafka, SourceBuilder};

use super::Case;

const KEYS: u64 = 7;

pub(crate) fn answers(job: &Job, source: SourceBuilder) -> Stream<String> {
    job.read("in", source.json::<u64>()).stream().key_by_value(|n| n % KEYS).fold("total", |total: &mut u64, n| {
        *total += n;
        format!("{n}:{total}")
    })
}

/// From `NAME-in` to `NAME-out`, exactly once.
pub(crate) fn job(name: &str, kafka: &Kafka, shape: impl FnOnce(SourceBuilder) -> SourceBuilder) -> Job {
    let job = Job::new(name);
    let sink = kafka.sink(format!("{name}-out")).values(Text);
    answers(&job, shape(kafka.source(format!("{name}-in")))).write("out", sink);
    job
}

pub(crate) fn expected(numbers: Range<u64>) -> Vec<String> {
    let mut totals = [0; KEYS as usize];
    let answer = |n: u64| {
        totals[(n % KEYS) as usize] += n;
        format!("{n}:{}", totals[(n % KEYS) as usize])
    };
    numbers.map(answer).collect()
}

#[track_caller]
pub(crate) fn assert_same(found: &[String], due: &[String]) {
    let first = found.iter().zip(due).enumerate().find(|(_, (found, due))| found != due);
    assert_eq!((first, found.len()), (None, due.len()));
}

impl Case {
    /// With the topics of the totals job.
    pub(crate) fn with_topics(self) -> Self {
        let _ = (self.topic("in", 1), self.topic("out", 1));
        self
    }

    pub(crate) fn endless(&self) -> Job {
        job(&self.name, &self.kafka, |source| source)
    }

    pub(crate) fn bounded(&self) -> Job {
        job(&self.name, &self.kafka, SourceBuilder::until_end)
    }

    pub(crate) fn start(&self) -> Handle {
        self.endless().start(self.durable()).unwrap()
    }

    pub(crate) fn feed(&self, numbers: Range<u64>) {
        self.peer.put(&self.named("in"), 0, numbers);
    }

    /// Waits for the answers to these numbers, and checks that there are no others.
    #[track_caller]
    pub(crate) fn assert_answered(&self, numbers: Range<u64>) {
        let due = expected(numbers);
        assert_same(&self.peer.await_texts(&self.named("out"), due.len()), &due);
    }

    /// Runs the job on these numbers, after those before them, to the end.
    #[track_caller]
    pub(crate) fn work_off(&self, numbers: Range<u64>) {
        self.feed(numbers.clone());
        super::run(self.bounded(), self.durable()).unwrap();
        self.assert_answered(0..numbers.end);
    }
}
