//! The `millstream` command: a thin layer over the `millstream`, `millstream-kafka` and `millstream-limits` libraries.
//!
//! `limits` and `state` hold one group of subcommands each, `status` and `completions` are one each, and `support` is
//! what they share.

mod completions;
mod limits;
mod state;
mod status;
mod support;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use support::exit::{self, Done};
use support::logs::{self, LogArgs};
use support::options::CommandLine;

/// Stateful stream processing, and a trading limits monitor built on it.
#[derive(Parser)]
#[command(name = "millstream", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Read options from this TOML file, as in log-level = "warn". Each can also be a variable, as in
    /// MILLSTREAM_LOG_LEVEL=warn. A flag outranks a variable, and a variable the file
    #[arg(long, global = true, value_name = "FILE.toml", help_heading = "Every command")]
    config: Option<PathBuf>,
    // Read before the rest, so that wrong usage is reported in the chosen form.
    #[command(flatten)]
    _logs: LogArgs,
}

const EXAMPLES: &str = "\
Examples:
  millstream limits demo
  millstream limits generate --events 100000 > orders.fix
  millstream limits run --orders orders.fix --default-limit 5000 --out answers.jsonl --state ./state
  millstream limits run --orders orders.fix --config desk.toml --log-format json
  millstream state list ./state";

#[derive(Subcommand)]
enum Command {
    /// Check FIX order flow against limits and rules
    #[command(subcommand)]
    Limits(limits::Command),
    /// Look into a job's state folder, and move it through savepoints
    #[command(subcommand)]
    State(state::Command),
    /// Show which process runs each shard of a job, and how far behind it is
    Status(status::Args),
    /// Print a script that makes a shell complete subcommands and flags
    Completions(completions::Args),
}

/// It serves librdkafka too. With glibc's, threads either wait for a few arenas or leave freed memory in many.
#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let line = CommandLine::gather(Cli::command());
    logs::start(line.peek());
    exit::code(run(&line).map_err(|error| line.with_origins(error)))
}

fn run(line: &CommandLine) -> anyhow::Result<Done> {
    let Cli { command, config, .. } = line.parse::<Cli>()?;
    support::signals::survive_file_size_limit()?;
    match command {
        Command::Limits(command) => command.run(config.as_deref()),
        Command::Status(args) => status::run(&args).map(|()| Done::Clean),
        Command::State(command) => command.run(config.as_deref()).map(|()| Done::Clean),
        Command::Completions(args) => completions::run(&args, Cli::command()).map(|()| Done::Clean),
    }
}
