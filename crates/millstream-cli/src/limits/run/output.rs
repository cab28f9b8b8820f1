//! The sinks of `limits run`.

use std::sync::Arc;

use millstream::connect::Encoder;
use millstream::{BoxError, Failure, Stream, file, stdio};
use millstream_kafka::KafkaSink;
use millstream_kafka::codec::Encode;
use millstream_limits::{Answer, AnswerJson, RejectText};

use super::args::{Args, Emit};
use super::dead_letter::DeadLetter;
use super::endpoint::Endpoint;
use super::progress::OverBar;
use super::summary::Tally;
use crate::limits::job::{self, ANSWERS, REJECTS};
use crate::support::kafka::Clusters;

pub(super) fn write_answers(answers: Stream<Answer>, args: &Args, clusters: &mut Clusters, tally: Arc<Tally>) {
    let keeps_all = args.emit == Emit::All;
    // One step for both, since each step moves every answer.
    let answers = answers.filter(move |answer| {
        tally.answer(answer);
        keeps_all || !answer.breaches().is_empty()
    });
    match &args.out {
        Endpoint::Standard => answers.write(ANSWERS, stdio::stdout(AnswerJson::new())),
        Endpoint::File(path) => answers.write(ANSWERS, file::write(path, AnswerJson::new())),
        Endpoint::Topic(topic) => {
            answers.write(ANSWERS, delivered(job::evaluations(&clusters.at(&topic.brokers), &topic.name), args));
        }
    }
}

pub(super) fn write_rejects(refused: Stream<Failure>, args: &Args, clusters: &mut Clusters, tally: Arc<Tally>) {
    let refused = refused.inspect(move |_| tally.refusal());
    match &args.rejects {
        None => refused.write(REJECTS, stdio::stderr(OverBar::new(args, RejectText::new()))),
        Some(Endpoint::Standard) => refused.write(REJECTS, stdio::stdout(DeadLetter::new(args))),
        Some(Endpoint::File(path)) => refused.write(REJECTS, file::write(path, DeadLetter::new(args))),
        Some(Endpoint::Topic(topic)) => {
            let sink = clusters.at(&topic.brokers).sink(&topic.name).values(Unlined(DeadLetter::new(args)));
            refused.write(REJECTS, delivered(sink, args));
        }
    }
}

fn delivered<T>(sink: KafkaSink<T>, args: &Args) -> KafkaSink<T> {
    if args.is_at_least_once() { sink.at_least_once() } else { sink }
}

/// A line as a record's value, which needs no newline.
struct Unlined(DeadLetter);

impl Encode<Failure> for Unlined {
    fn encode(&mut self, failure: &Failure, out: &mut Vec<u8>) -> Result<(), BoxError> {
        self.0.encode(failure, out)?;
        out.pop_if(|last| *last == b'\n');
        Ok(())
    }
}
