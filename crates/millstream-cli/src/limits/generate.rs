//! `limits generate`.

use std::io::{self, Write};

use anyhow::Context;
use millstream_limits::Generator;

use crate::support::signals::StopSignal;

const MESSAGES_PER_WRITE: u64 = 256;

#[derive(clap::Args)]
#[command(after_help = "\
Orders, acknowledgements, fills, replaces, cancels and rejects for 200 accounts, one message a line.

Example:
  millstream limits generate --events 100000 | millstream limits run --orders - --default-limit 5000 --emit breaches")]
pub(crate) struct Args {
    /// How many messages to print
    #[arg(long, value_name = "N")]
    events: u64,
    /// The same seed gives the same messages
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let stop = StopSignal::catch()?;
    let (mut generator, mut out, mut messages) = (Generator::new(args.seed), io::stdout().lock(), Vec::new());
    let mut left = args.events;
    while left > 0 && !stop.is_raised() {
        let batch = left.min(MESSAGES_PER_WRITE);
        messages.clear();
        (0..batch).for_each(|_| generator.write_next(&mut messages));
        out.write_all(&messages).context("cannot write to standard output")?;
        left -= batch;
    }
    Ok(())
}
