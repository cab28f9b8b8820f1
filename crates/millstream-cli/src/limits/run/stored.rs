//! Looks at the stored state before a start, and changes nothing.

use std::io::{self, Write};

use millstream::Job;
use millstream::stored::StoredState;

use super::args::{Args, StateArgs};
use super::hint::with_hint;
use crate::support::exit::Usage;

/// The monitor's steps. Each account's totals are sums over the orders, so one is wrong without the other.
const BOOK: [&str; 2] = ["order-states", "accounts"];

/// The library passes over a name under which nothing is stored, but on a command line that is a typo.
pub(super) fn check_drops(args: &StateArgs) -> anyhow::Result<()> {
    let Some(dir) = args.dir.as_ref().filter(|_| !args.drop_state.is_empty()) else { return Ok(()) };
    let [orders, accounts] = BOOK;
    if BOOK.iter().filter(|step| args.drop_state.iter().any(|name| name == *step)).count() == 1 {
        return Err(
            Usage(format!("{orders} and {accounts} are one book; give --drop-state for both or neither")).into()
        );
    }
    // What is wrong with the folder is for the start to say.
    let Ok(entries) = StoredState::open(dir).and_then(|state| state.entries()) else { return Ok(()) };
    let names: Vec<_> = entries.iter().map(|entry| entry.name()).collect();
    match args.drop_state.iter().find(|name| !names.contains(&name.as_str())) {
        Some(name) => {
            let (dir, names) = (dir.display(), names.join(", "));
            Err(Usage(format!("--drop-state {name}: {dir} has nothing of that name; it has {names}")).into())
        }
        None => Ok(()),
    }
}

pub(super) fn dry_run(job: Job, args: &Args) -> anyhow::Result<()> {
    let found = job.dry_run(args.config()).map_err(with_hint)?;
    let mut out = io::stdout().lock();
    match args.state.dir.as_ref().filter(|_| args.state.is_first_start()) {
        Some(dir) => writeln!(out, "{} holds no job, so this would be a first start", dir.display())?,
        None => writeln!(out, "{found}\nthe state fits this program; nothing was changed")?,
    }
    Ok(())
}
