//! The sinks of `limits run`.

use std::sync::Arc;

use millstream::connect::Encoder;
use millstream::{BoxError, Failure, Job, Stream, file, format, stdio};
use millstream_kafka::KafkaSink;
use millstream_kafka::codec::{Encode, Text};
use millstream_limits::{Alert, AlertJson, Answer, AnswerJson, Audit, Monitor};

use super::args::{Args, Emit};
use super::dead_letter::DeadLetter;
use super::progress::OverBar;
use super::summary::Tally;
use crate::limits::endpoint::Endpoint;
use crate::limits::job::{self, ALERTS, ANSWERS, AUDIT, REJECTS};
use crate::limits::refusals::Refusals;
use crate::support::kafka::Clusters;

pub(super) fn write_answers(answers: Stream<Answer>, args: &Args, clusters: &mut Clusters, tally: Arc<Tally>) {
    let keeps_all = args.emit == Emit::All;
    // One step for both, since each step moves every answer.
    let answers = answers
        .filter(move |answer| {
            tally.answer(answer);
            keeps_all || !answer.breaches().is_empty() || answer.undecided().len() > 0
        })
        .named("pick-answers");
    match &args.out {
        Endpoint::Standard => answers.write(ANSWERS, stdio::stdout(AnswerJson::new())),
        Endpoint::File(path) => answers.write(ANSWERS, file::write(path, AnswerJson::new())),
        Endpoint::Topic(topic) => {
            answers.write(ANSWERS, delivered(job::evaluations(&clusters.at(&topic.brokers), &topic.name), args));
        }
    }
}

pub(super) fn write_rejects(refused: Stream<Failure>, args: &Args, clusters: &mut Clusters, tally: Arc<Tally>) {
    let refused = refused.inspect(move |_| tally.refusal()).named("count-rejects");
    match &args.rejects {
        None => refused.write(REJECTS, stdio::stderr(OverBar::new(args, Refusals))),
        Some(Endpoint::Standard) => refused.write(REJECTS, stdio::stdout(DeadLetter::new(args))),
        Some(Endpoint::File(path)) => refused.write(REJECTS, file::write(path, DeadLetter::new(args))),
        Some(Endpoint::Topic(topic)) => {
            let sink = clusters.at(&topic.brokers).sink(&topic.name).values(Unlined(DeadLetter::new(args)));
            refused.write(REJECTS, delivered(sink, args));
        }
    }
}

pub(super) fn write_alerts(
    job: &Job,
    monitor: Monitor,
    args: &Args,
    clusters: &mut Clusters,
    tally: Arc<Tally>,
) -> Monitor {
    let (tag, alerts) = job.side_output::<Alert>("alerted");
    let alerts = alerts.inspect(move |alert| tally.alert(alert)).named("count-alerts");
    match &args.alerts {
        None => alerts.discard(),
        Some(Endpoint::Standard) => alerts.write(ALERTS, stdio::stdout(AlertJson::new())),
        Some(Endpoint::File(path)) => alerts.write(ALERTS, file::write(path, AlertJson::new())),
        Some(Endpoint::Topic(topic)) => {
            let sink = clusters.at(&topic.brokers).sink(&topic.name).values(Unlined(AlertJson::new()));
            alerts.write(ALERTS, delivered(sink.key(Text, Alert::account), args));
        }
    }
    monitor.alerts_to(tag)
}

pub(super) fn write_audit(
    job: &Job,
    monitor: Monitor,
    args: &Args,
    clusters: &mut Clusters,
    tally: Arc<Tally>,
) -> Monitor {
    let (tag, records) = job.side_output::<Audit>("audited");
    let records = records.inspect(move |record| tally.change(record)).named("count-audit");
    match &args.audit {
        None => records.discard(),
        Some(Endpoint::Standard) => records.write(AUDIT, stdio::stdout(format::JsonLines::new())),
        Some(Endpoint::File(path)) => records.write(AUDIT, file::write_json_lines(path)),
        Some(Endpoint::Topic(topic)) => {
            let sink = clusters.at(&topic.brokers).sink(&topic.name).json();
            records.write(AUDIT, delivered(sink.key(Text, |record: &Audit| record.table().name()), args));
        }
    }
    monitor.audit_to(tag)
}

fn delivered<T>(sink: KafkaSink<T>, args: &Args) -> KafkaSink<T> {
    if args.is_at_least_once() { sink.at_least_once() } else { sink }
}

/// A line as a record's value, which needs no newline.
#[derive(Clone)]
struct Unlined<E>(E);

impl<T, E: Encoder<T> + Clone> Encode<T> for Unlined<E> {
    fn encode(&mut self, event: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.0.encode(event, out)?;
        out.pop_if(|last| *last == b'\n');
        Ok(())
    }
}
