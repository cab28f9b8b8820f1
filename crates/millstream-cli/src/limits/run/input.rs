//! The source of `limits run`.

use std::sync::Arc;

use millstream::connect::{Intake, Source, SourceContext, SourceStatus};
use millstream::file::{self, FileSource, Position, Progress};
use millstream::{BoxError, Config, Failure, Job, Reader, sink, stdio};
use millstream_limits::{FixDecoder, FixMessage, FixState};

use super::Args;
use super::endpoint::Endpoint;
use super::summary::Tally;
use crate::limits::job::ORDERS;

/// Adds the source to `job`. One that reads bytes also says how far it is.
pub(super) fn read(job: &Job, args: &Args, tally: Arc<Tally>) -> (Reader<FixMessage>, Option<Progress>) {
    let decoder = FixDecoder::new(args.fix.options());
    let source = match &args.orders {
        Endpoint::Standard => stdio::stdin(decoder),
        Endpoint::File(path) => file::read(path, decoder).follow(args.follow),
    };
    let progress = source.progress();
    (job.read(ORDERS, Log { source, tally }), Some(progress))
}

/// A FIX log. It notes where a run began, for the reader's counts include those of earlier runs.
struct Log {
    source: FileSource<FixDecoder>,
    tally: Arc<Tally>,
}

impl Source for Log {
    type Event = FixMessage;
    type Position = Position<FixState>;

    fn open(&mut self, position: Option<Self::Position>, context: &SourceContext) -> Result<(), BoxError> {
        if let Some(position) = &position {
            self.tally.goes_on_from(position.state().counts());
        }
        self.source.open(position, context)
    }

    fn read(&mut self, intake: &mut Intake<FixMessage>) -> Result<SourceStatus, BoxError> {
        self.source.read(intake)
    }

    fn position(&mut self) -> Self::Position {
        self.source.position()
    }

    fn committed(&mut self, position: Self::Position) -> Result<(), BoxError> {
        self.source.committed(position)
    }
}

/// Reads up to the first order message before a first start empties the outputs or makes a state folder, so that
/// naming the wrong file as the log costs nothing.
pub(super) fn probe(args: &Args) -> Result<(), millstream::Error> {
    let Some(log) = args.orders.regular_file().filter(|_| args.state.is_first_start() && !args.follow) else {
        return Ok(());
    };
    let job = Job::new("probe");
    let (tag, refused) = job.side_output::<Failure>("refused");
    let messages = job.read(ORDERS, file::read(log, FixDecoder::new(args.fix.options()))).failed_to(tag);
    let (out, found) = sink::channel(1);
    messages.stream().map(drop).write("found", out);
    refused.discard();
    let handle = job.start(Config::in_memory())?;
    if found.recv().is_some() {
        handle.stop();
        found.for_each(drop);
    }
    handle.wait().map(drop)
}
