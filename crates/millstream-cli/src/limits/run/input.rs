//! The sources of `limits run`.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use millstream::connect::{Intake, Source, SourceContext, SourceStatus};
use millstream::file::{self, FileSource, Position, Progress};
use millstream::{BoxError, Job, Outcome, stdio};
use millstream_kafka::Start;
use millstream_kafka::codec::{Bytes, Decode, Field, decode_with, optional};
use millstream_limits::{FixDecoder, FixMessage, FixState, Monitor, OrderEvent, TableKind, Update};

use super::Args;
use super::summary::Tally;
use crate::limits::endpoint::Endpoint;
use crate::limits::job::{self, ORDERS, Orders};
use crate::support::kafka::{Clusters, Topic};

/// Adds the source to `job`. One that reads bytes also says how far it is.
pub(super) fn read(job: &Job, args: &Args, clusters: &mut Clusters, tally: Arc<Tally>) -> (Orders, Option<Progress>) {
    let decoder = FixDecoder::new(args.fix.options());
    let source = match &args.orders {
        Endpoint::Standard => stdio::stdin(decoder),
        Endpoint::File(path) if args.follow => file::read(path, decoder).follow(),
        Endpoint::File(path) => file::read(path, decoder),
        Endpoint::Topic(topic) => return (read_topic(job, args, topic, clusters, tally), None),
    };
    let progress = source.progress();
    (Orders::Log(job.read(ORDERS, Log { source, tally })), Some(progress))
}

fn read_topic(job: &Job, args: &Args, topic: &Topic, clusters: &mut Clusters, tally: Arc<Tally>) -> Orders {
    let start = args.kafka.start_at.as_ref().map_or(Start::Earliest, |start| start.in_topic(&topic.name));
    let source = clusters.at(&topic.brokers).source(&topic.name).start_at(start);
    let source = if args.kafka.until_end { source.until_end() } else { source };
    if args.reads_fix() {
        let options = args.fix.options();
        let codec = decode_with(move |record| Ok::<_, BoxError>(FixMessage::from_record(record, &options)));
        Orders::FixTopic(job.read(ORDERS, source.values(Counted { codec, tally })))
    } else {
        let codec = decode_with(|record| {
            OrderEvent::decode(record).map_err(|cause| match record.starts_with(b"8=FIX") {
                true => format!("{cause}, which needs --orders-format fix").into(),
                false => BoxError::from(cause),
            })
        });
        Orders::Events(job.read(ORDERS, source.values(Counted { codec, tally })))
    }
}

/// The name that a table's place in its topic is stored under.
pub(super) fn table_source(table: TableKind) -> String {
    format!("{}-topic", table.name())
}

/// Has the monitor take from its topic each table that has one.
pub(super) fn follow_tables(job: &Job, monitor: Monitor, args: &Args, clusters: &mut Clusters) -> Monitor {
    args.tables.topics().into_iter().fold(monitor, |monitor, (table, _, topic)| {
        let source = clusters.at(&topic.brokers).source(&topic.name).records(optional(Bytes), optional(Bytes));
        let records = job.read(table_source(table), source).secondary().stream();
        let updates = records.map(move |record| {
            let (partition, offset) = (record.partition().unwrap_or(0), record.offset().unwrap_or(0));
            let origin = format_args!("{} partition {partition} offset {offset}", topic.name);
            Update::from_record(table, origin, record.key().as_deref(), record.value().as_deref())
        });
        monitor.follow(table, updates.named(format!("parse-{}", table.name())))
    })
}

/// Counts records for the summary. Offsets would count transaction markers and gaps too.
#[derive(Clone)]
struct Counted<C> {
    codec: C,
    tally: Arc<Tally>,
}

impl<C: Decode> Decode for Counted<C> {
    type Value = C::Value;

    #[inline]
    fn decode(&mut self, field: Field<'_>) -> Result<C::Value, BoxError> {
        self.tally.record();
        self.codec.decode(field)
    }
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

    fn lag(&mut self) -> Option<u64> {
        self.source.lag()
    }

    fn committed(&mut self, position: Self::Position) -> Result<(), BoxError> {
        self.source.committed(position)
    }
}

/// Looks into the log before a first start empties the outputs or makes a state folder.
pub(super) fn probe(args: &Args) -> Result<(), millstream::Error> {
    let Some(log) = args.orders.regular_file().filter(|_| args.state.is_first_start()) else {
        return Ok(());
    };
    // A followed log may hold only its logger's words so far. One that is not text will never hold FIX.
    let mut head = Vec::new();
    let is_text = File::open(log).and_then(|file| file.take(4096).read_to_end(&mut head)).is_ok() && !head.contains(&0);
    if args.follow && is_text { Ok(()) } else { job::probe(log, args.fix.options()) }
}

/// A stop comes before the reader has seen an end, at which it would say this itself.
pub(super) fn check_held_fix(args: &Args, outcome: &Outcome) -> Result<(), millstream::Error> {
    let Some(log) = args.orders.regular_file().filter(|_| args.follow) else { return Ok(()) };
    let found = outcome.position::<Position<FixState>>(ORDERS).is_none_or(|at| at.state().counts().messages() > 0);
    let is_empty = log.metadata().is_ok_and(|log| log.len() == 0);
    if found || is_empty { Ok(()) } else { job::probe(log, args.fix.options()) }
}
