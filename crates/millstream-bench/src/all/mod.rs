//! The `all` command: every benchmark beside its peer, and each target's verdict.

mod parts;
mod targets;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use self::parts::{PARTS, Part};
use self::targets::Lines;
use crate::PEERS;

/// Runs every benchmark beside its peer, and prints each target with its verdict as Markdown
///
/// It takes about two hours, and needs what scripts/test does and an otherwise idle machine. Exits 1 if a run fails; a missed
/// target is only reported.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these parts [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(PARTS.iter().map(|part| part.name)))]
    parts: Vec<String>,
    /// Gets each part's tables and log, and the plot of latency. State is kept there meanwhile, so it is the disk that is measured
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    out: PathBuf,
    /// Run each command once and briefly, to see that it works. The figures then mean nothing
    #[arg(long)]
    quick: bool,
    /// Leave out the JVM peers' own commands
    #[arg(long)]
    no_jvm: bool,
    /// The millstream command [default: a release build, made with cargo]
    #[arg(long, value_name = "PATH")]
    millstream: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    fs::create_dir_all(&args.out).with_context(|| format!("cannot make {}", args.out.display()))?;
    let (out, mut failed) = (args.out.canonicalize()?, Vec::new());
    for part in PARTS.iter().filter(|part| args.parts.is_empty() || args.parts.iter().any(|name| name == part.name)) {
        let mut page = File::create(out.join(format!("{}.md", part.name)))?;
        let tables = measure(part, &args, &out, &mut failed)?;
        page.write_all(tables.as_bytes())?;
        println!("## {}\n\n{tables}", part.name);
    }
    ensure!(failed.is_empty(), "{} failed: see the logs in {}", failed.join(", "), out.display());
    Ok(())
}

/// A step that fails is added to `failed`, and must not cost the hours of the others.
fn measure(part: &Part, args: &Args, out: &Path, failed: &mut Vec<String>) -> Result<String> {
    let (mut log, lasting) = (File::create(out.join(format!("{}.log", part.name)))?, tempfile::tempdir_in(out)?);
    let (mut lines, mut tables) = (Lines::default(), String::new());
    let rounds = if args.quick { 1 } else { part.steps.iter().map(|step| step.runs).max().unwrap_or(0) };
    // Round by round, so that a drift in the machine's speed falls on every side alike.
    for round in 0..rounds {
        for step in part.steps.iter().filter(|step| round < step.runs) {
            let (line, fresh) = (sized(step.line, args.quick), tempfile::tempdir_in(out)?);
            let (program, words) = match line.strip_prefix("peers/run ") {
                Some(_) if args.no_jvm => continue,
                Some(words) => (PathBuf::from(PEERS), words),
                None => (std::env::current_exe()?, &*line),
            };
            eprintln!("{}: {line}", part.name);
            writeln!(log, "$ {line}")?;
            let words = words.split('\'').enumerate().flat_map(|(index, words)| match index % 2 {
                0 => words.split_whitespace().collect(),
                _ => vec![words],
            });
            let words = words.map(|word| match word.split_once('/') {
                Some(("KEPT", name)) => lasting.path().join(name),
                Some(("OUT", name)) => out.join(name),
                _ => word.into(),
            });
            let mut command = Command::new(program);
            command.args(words).current_dir(&fresh).stderr(log.try_clone()?);
            if let Some(path) = args.millstream.as_ref().filter(|_| part.runs_the_command()) {
                command.arg("--millstream").arg(std::path::absolute(path)?);
            }
            let output = command.output()?;
            log.write_all(&output.stdout)?;
            if !output.status.success() {
                failed.push(format!("{} in {}", step.name, part.name));
                tables.push_str(&format!("**`{line}` ended with {}**\n\n", output.status));
            }
            for printed in String::from_utf8(output.stdout)?.lines() {
                match serde_json::from_str(printed) {
                    Ok(json) => lines.add(step.name, json),
                    Err(_) => tables.extend([printed, "\n"]),
                }
            }
            tables.extend(tables.ends_with("|\n").then_some('\n'));
        }
    }
    Ok([tables, lines.table(part.targets)].concat())
}

/// Takes one side of each `{full|quick}`.
fn sized(line: &str, quick: bool) -> String {
    let pieces = line.split(['{', '}']);
    pieces.map(|piece| piece.split_once('|').map_or(piece, |(full, brief)| if quick { brief } else { full })).collect()
}
