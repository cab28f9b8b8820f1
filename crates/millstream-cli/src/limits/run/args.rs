//! The flags of `limits run`, and what they make for the libraries.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::NonEmptyStringValueParser;
use millstream::Config;
use millstream_limits::{Limit, Limits, TableError};

use super::endpoint::Endpoint;
use super::topics::TopicArgs;
use crate::limits::fix_args::FixArgs;
use crate::limits::job;
use crate::support::exit::Usage;
use crate::support::paths::{Files, is_dash};

const AFTER_HELP: &str = "\
Examples:
  Show the breaches in a log:
    millstream limits run --orders orders.fix --limits limits.csv --emit breaches
  Watch a growing log, and answer each message exactly once through any crash:
    millstream limits run --orders orders.fix --limits limits.csv --follow --out answers.jsonl --state ./state
  Answer a topic of Protobuf events exactly once, until stopped:
    millstream limits run --orders kafka://localhost:9092/orders --out kafka://localhost:9092/answers \\
      --limits limits.csv --state ./state

A limits file (the closest row wins; * is any; 0 allows nothing):
  account,symbol,max_position
  ACME,IBM,1000
  ACME,*,unlimited
  *,*,5000

Exit codes: 0 done, breaches or not; 1 failed; 2 wrong usage; 3 done, with messages refused.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// A FIX log, - for standard input, or kafka://HOST:PORT/TOPIC
    #[arg(long, value_name = "FILE|-|TOPIC", value_parser = Endpoint::parser())]
    pub(super) orders: Endpoint,
    /// A spreadsheet saved as CSV, with the columns account, symbol and max_position
    #[arg(long, value_name = "FILE.csv")]
    pub(super) limits: Option<PathBuf>,
    /// The max_position of every account and symbol for which no row sets one
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(super) default_limit: Option<Limit>,
    /// Wait for more at the end of the log, and go on when it is rotated; Ctrl-C stops
    #[arg(long)]
    pub(super) follow: bool,
    /// Threads that share the accounts; answers keep their order within an account
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = job::workers())]
    workers: usize,

    /// Where the answers go: as JSON lines in a file or on standard output (-), or as Protobuf in a topic
    #[arg(long, value_name = "FILE|-|TOPIC", default_value = "-", value_parser = Endpoint::parser(), help_heading = "Output")]
    pub(super) out: Endpoint,
    /// Which answers to write
    #[arg(long, value_enum, default_value_t = Emit::All, help_heading = "Output")]
    pub(super) emit: Emit,
    /// Write refused messages here as JSON, in place of standard error
    #[arg(long, value_name = "FILE|TOPIC", value_parser = Endpoint::parser(), help_heading = "Output")]
    pub(super) rejects: Option<Endpoint>,
    /// At the end, write each account's position and open orders in each symbol
    #[arg(long, value_name = "FILE.csv", help_heading = "Output")]
    pub(super) book: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Reading FIX")]
    pub(super) fix: FixArgs,
    #[command(flatten, next_help_heading = "State")]
    pub(super) state: StateArgs,
    #[command(flatten, next_help_heading = "Kafka")]
    pub(super) kafka: TopicArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Emit {
    /// One for every order message
    All,
    /// Those in which a breach is new, goes on or clears
    Breaches,
}

#[derive(clap::Args)]
pub(super) struct StateArgs {
    /// Commit to this folder, so that the next run goes on where this one stopped or crashed. Files and topics then get
    /// each answer exactly once; standard output gets it at least once
    #[arg(long = "state", value_name = "DIR")]
    pub(super) dir: Option<PathBuf>,
    /// The job's name; a state folder refuses a job of another name
    #[arg(long, value_name = "NAME", default_value = "limits", requires = "dir")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub(super) job: String,
    /// Begin a new state folder from a file that `millstream state export` wrote
    #[arg(long, value_name = "FILE", requires = "dir")]
    pub(super) from_savepoint: Option<PathBuf>,
    /// Forget what one source, step or sink has stored, by its name in `millstream state list`; repeatable
    #[arg(long, value_name = "NAME", requires = "dir")]
    pub(super) drop_state: Vec<String>,
    /// Check the limits file and that the state fits this program, and change nothing; works beside a running job
    #[arg(long, requires = "dir")]
    pub(super) dry_run: bool,
}

impl Args {
    pub(super) fn check(&self) -> Result<(), Usage> {
        if self.limits.as_deref().is_some_and(is_dash) {
            return Err(Usage("--limits takes a file, not standard input".into()));
        }
        super::topics::check(self)?;
        Files::default()
            .reads("--orders", self.orders.local_path())
            .reads("--limits", self.limits.as_deref())
            .reads("--kafka-config", self.kafka.config.path.as_deref())
            .reads("--from-savepoint", self.state.from_savepoint.as_deref())
            .writes("--out", self.out.local_path())
            .writes("--rejects", self.rejects.as_ref().and_then(Endpoint::local_path))
            .writes("--book", self.book.as_deref())
            .check(self.state.dir.as_deref())
    }

    pub(super) fn load_limits(&self) -> Result<Limits, TableError> {
        let limits = self.limits.as_ref().map(Limits::load).transpose()?.unwrap_or_default();
        Ok(self.default_limit.into_iter().fold(limits, Limits::with_default))
    }

    pub(super) fn config(&self) -> Config {
        let StateArgs { dir, from_savepoint, drop_state, .. } = &self.state;
        let config = dir.as_ref().map_or_else(Config::in_memory, Config::durable).workers(self.workers);
        let config = from_savepoint.iter().fold(config, Config::start_from);
        drop_state.iter().fold(config, |config, name| config.drop_state(name))
    }
}

impl StateArgs {
    /// Whether there is no folder and no savepoint to go on from.
    pub(super) fn is_first_start(&self) -> bool {
        let has_content = |dir: &Path| fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some());
        self.from_savepoint.is_none() && !self.dir.as_deref().is_some_and(has_content)
    }
}
