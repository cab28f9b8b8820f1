//! The `millstream` command: a thin layer over the `millstream`, `millstream-kafka` and `millstream-limits` libraries.
//!
//! `limits` and `state` hold one group of subcommands each, and `support` what they share.

mod limits;
mod state;
mod support;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use support::exit::{self, Done};

/// Stateful stream processing, and a trading limits monitor built on it.
#[derive(Parser)]
#[command(name = "millstream", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  millstream limits demo
  millstream limits generate --events 100000 > orders.fix
  millstream limits run --orders orders.fix --default-limit 5000 --out answers.jsonl --state ./state
  millstream state list ./state";

#[derive(Subcommand)]
enum Command {
    /// Check FIX order flow against position limits
    #[command(subcommand)]
    Limits(limits::Command),
    /// Look into a job's state folder, and move it through savepoints
    #[command(subcommand)]
    State(state::Command),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    support::console::show_warnings();
    exit::code(run(cli.command))
}

fn run(command: Command) -> anyhow::Result<Done> {
    support::signals::survive_file_size_limit()?;
    match command {
        Command::Limits(command) => command.run(),
        Command::State(command) => command.run().map(|()| Done::Clean),
    }
}
