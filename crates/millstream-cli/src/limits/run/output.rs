//! The sinks of `limits run`.

use std::sync::Arc;

use millstream::{Failure, Stream, file, stdio};
use millstream_limits::{Answer, AnswerJson, RejectJson, RejectText};

use super::args::{Args, Emit};
use super::endpoint::Endpoint;
use super::progress::OverBar;
use super::summary::Tally;
use crate::limits::job::{ANSWERS, REJECTS};

pub(super) fn write_answers(answers: Stream<Answer>, args: &Args, tally: Arc<Tally>) {
    let keeps_all = args.emit == Emit::All;
    // One step for both, since each step moves every answer.
    let answers = answers.filter(move |answer| {
        tally.answer(answer);
        keeps_all || !answer.breaches().is_empty()
    });
    match &args.out {
        Endpoint::Standard => answers.write(ANSWERS, stdio::stdout(AnswerJson::new())),
        Endpoint::File(path) => answers.write(ANSWERS, file::write(path, AnswerJson::new())),
    }
}

pub(super) fn write_rejects(refused: Stream<Failure>, args: &Args, tally: Arc<Tally>) {
    let refused = refused.inspect(move |_| tally.refusal());
    match &args.rejects {
        None => refused.write(REJECTS, stdio::stderr(OverBar::new(args, RejectText::new()))),
        Some(Endpoint::Standard) => refused.write(REJECTS, stdio::stdout(RejectJson::new())),
        Some(Endpoint::File(path)) => refused.write(REJECTS, file::write(path, RejectJson::new())),
    }
}
