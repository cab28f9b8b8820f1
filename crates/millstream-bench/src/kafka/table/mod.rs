//! The `kafka` command: every speed target on Kafka, measured beside the other sides.

mod args;
mod markdown;
mod plot;
mod row;
mod side;
mod target;
mod trial;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

pub(crate) use self::args::Args;
use self::row::Row;
use self::side::Side;
use self::trial::{Outcome, Trial};
use super::server::Server;

pub(crate) fn run(args: Args) -> Result<()> {
    let rows = args.rows();
    let mut outcomes = earlier(&args)?;
    outcomes.retain(|outcome| outcome.stock == args.stock && rows.contains(&outcome.row));
    let trials: Vec<_> = rows
        .iter()
        .flat_map(|&row| args.sides(row).into_iter().map(move |side| (row, side)))
        .filter(|(_, side)| args.runs(*side) > 0)
        .map(|(row, side)| Trial::new(row, side, &args))
        .collect();
    ensure!(
        !trials.is_empty() || !outcomes.is_empty(),
        "nothing to run: choose other --rows, --sides or --runs, or give --every-side"
    );

    if !trials.is_empty() {
        announce(&trials, &args);
        if args.dry_run {
            return Ok(());
        }
        measure(&trials, &args, &mut outcomes)?;
    }
    if args.stock {
        println!("On a broker with stock settings.\n");
    }
    print!("{}", markdown::tables(&rows, &outcomes));
    args.plot.iter().try_for_each(|path| plot::write(path, &outcomes))?;
    let failed = outcomes.iter().filter(|outcome| outcome.passed().is_none()).count();
    ensure!(failed == 0, "{failed} of {} runs failed: see their JSON lines", outcomes.len());
    Ok(())
}

fn earlier(args: &Args) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for path in &args.earlier {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        // The sides write to standard error too.
        for (index, line) in text.lines().enumerate().filter(|(_, line)| line.starts_with(r#"{"row":"#)) {
            outcomes.push(serde_json::from_str(line).with_context(|| format!("{}:{}", path.display(), index + 1))?);
        }
    }
    Ok(outcomes)
}

fn announce(trials: &[Trial], args: &Args) {
    let mut total = args.warm_s;
    for trial in trials {
        let Trial { row, side, events, warmup } = trial;
        let (runs, seconds) = (args.runs(*side), trial.seconds(args));
        eprintln!("{}, {}: {runs} × {warmup} + {events} events, about {seconds} s each", row.title(), side.title());
        total += runs * seconds;
    }
    eprintln!("About {} min in all.", total.div_ceil(60));
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so its figures mean nothing. Use cargo run --release.");
    }
}

fn measure(trials: &[Trial], args: &Args, outcomes: &mut Vec<Outcome>) -> Result<()> {
    let mut programs: Vec<(Side, PathBuf)> = Vec::new();
    for &side in Side::value_variants().iter().filter(|side| trials.iter().any(|trial| trial.side == **side)) {
        programs.push((side, side.prepare(args)?));
    }

    let own;
    let brokers = match &args.brokers {
        Some(brokers) => brokers,
        None => {
            own = Server::kafka(args.stock)?;
            &own.address
        }
    };
    if args.warm_s > 0 {
        eprintln!("Warming the broker at {brokers}.");
        let row = Row::ExactlyOnce;
        let trial = Trial { row, side: Side::Bare, events: args.warm_s.saturating_mul(row.rate()), warmup: 0 };
        let outcome = trial.run(&Side::Bare.prepare(args)?, brokers, args)?;
        ensure!(outcome.passed().is_some(), "the bare loop failed on the broker at {brokers}");
    }

    // Round by round, so that a drift in the machine's speed falls on every side alike.
    for round in 0..args.runs {
        for trial in trials.iter().filter(|trial| round < args.runs(trial.side)) {
            let (_, program) = programs.iter().find(|(side, _)| *side == trial.side).context("a side is not built")?;
            let outcome = trial.run(program, brokers, args)?;
            eprintln!("{}", serde_json::to_string(&outcome)?);
            outcomes.push(outcome);
        }
    }
    Ok(())
}
