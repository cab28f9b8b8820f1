//! `millstream limits`: the monitor's subcommands. `run` and `demo` build the same job, which is in `job`.
//!
//! It depends on `support`.

mod demo;
mod fix_args;
mod generate;
mod job;
mod publish;
mod run;

use clap::Subcommand;

use crate::support::exit::Done;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Answer each order message of a FIX log or a Kafka topic with its account's position, open orders and breaches
    Run(Box<run::Args>),
    /// Send a FIX log to a Kafka topic, as Protobuf events keyed by account
    Publish(publish::Args),
    /// Print made-up FIX 4.4 order flow
    Generate(generate::Args),
    /// Run the monitor on made-up flow for a few seconds, and show its breaches and its latency
    Demo(demo::Args),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<Done> {
        match self {
            Self::Run(args) => run::run(&args),
            Self::Publish(args) => publish::run(&args),
            Self::Generate(args) => generate::run(&args).map(|()| Done::Clean),
            Self::Demo(args) => demo::run(&args).map(|()| Done::Clean),
        }
    }
}
