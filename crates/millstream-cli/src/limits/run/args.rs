//! The flags of `limits run`, and what they make for the libraries.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::NonEmptyStringValueParser;
use millstream::Config;
use millstream_limits::{FixOptions, Limit, Limits, Spreads, TableError};

use super::endpoint::Endpoint;
use crate::limits::job;
use crate::support::exit::Usage;
use crate::support::paths::{Files, is_dash};

const AFTER_HELP: &str = "\
Examples:
  Show the breaches in a log:
    millstream limits run --orders orders.fix --limits limits.csv --emit breaches
  Watch a growing log, and answer each message exactly once through any crash:
    millstream limits run --orders orders.fix --limits limits.csv --follow --out answers.jsonl --state ./state

A limits file (the closest row wins; * is any; 0 allows nothing):
  account,symbol,max_position
  ACME,IBM,1000
  ACME,*,unlimited
  *,*,5000

Exit codes: 0 done, breaches or not; 1 failed; 2 wrong usage; 3 done, with messages refused.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// The FIX log, or - for standard input
    #[arg(long, value_name = "FILE|-", value_parser = Endpoint::parser())]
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

    /// Where the answers go, one JSON line each; - is standard output
    #[arg(long, value_name = "FILE|-", default_value = "-", value_parser = Endpoint::parser(), help_heading = "Output")]
    pub(super) out: Endpoint,
    /// Which answers to write
    #[arg(long, value_enum, default_value_t = Emit::All, help_heading = "Output")]
    pub(super) emit: Emit,
    /// Write refused messages here as JSON Lines, in place of standard error
    #[arg(long, value_name = "FILE", value_parser = Endpoint::parser(), help_heading = "Output")]
    pub(super) rejects: Option<Endpoint>,
    /// At the end, write each account's position and open orders in each symbol
    #[arg(long, value_name = "FILE.csv", help_heading = "Output")]
    pub(super) book: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Reading FIX")]
    pub(super) fix: FixArgs,
    #[command(flatten, next_help_heading = "State")]
    pub(super) state: StateArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Emit {
    /// One for every order message
    All,
    /// Those in which a breach is new, goes on or clears
    Breaches,
}

#[derive(clap::Args)]
pub(super) struct FixArgs {
    /// Refuse messages whose BodyLength or CheckSum is wrong, where they are otherwise only counted
    #[arg(long)]
    strict: bool,
    /// Read only sessions with this CompID at one end, for a log that shows an order on several hops; repeatable
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    comp_id: Vec<String>,
    /// Like --comp-id, for the one session between these two; repeatable
    #[arg(long, num_args = 2, value_names = ["ID", "ID"], value_parser = NonEmptyStringValueParser::new())]
    comp_id_pair: Vec<String>,
    /// Tell the clients behind a hub apart, by OnBehalfOfCompID and DeliverToCompID
    #[arg(long)]
    on_behalf_of: bool,
    /// Add maturity, put or call, and strike to the symbol, for contracts that share one
    #[arg(long)]
    contract_key: bool,
    /// Where multileg orders are booked
    #[arg(long, value_enum, value_name = "BY", default_value_t = SpreadsBy::Symbol)]
    spreads: SpreadsBy,
}

#[derive(Clone, Copy, ValueEnum)]
enum SpreadsBy {
    /// Under the spread's own symbol
    Symbol,
    /// Under the symbols of its legs
    Legs,
}

#[derive(clap::Args)]
pub(super) struct StateArgs {
    /// Commit to this folder, so that the next run goes on where this one stopped or crashed. Files then get each line
    /// exactly once; standard output gets it at least once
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
        Files::default()
            .reads("--orders", self.orders.local_path())
            .reads("--limits", self.limits.as_deref())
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

impl FixArgs {
    pub(super) fn options(&self) -> FixOptions {
        let spreads = match self.spreads {
            SpreadsBy::Symbol => Spreads::BySymbol,
            SpreadsBy::Legs => Spreads::ByLegs,
        };
        let options = FixOptions::new().strict(self.strict).spreads(spreads);
        let options = options.on_behalf_of(self.on_behalf_of).contract_key(self.contract_key);
        let options = self.comp_id.iter().fold(options, FixOptions::comp_id);
        self.comp_id_pair.as_chunks().0.iter().fold(options, |options, [one, other]| options.comp_id_pair(one, other))
    }
}
