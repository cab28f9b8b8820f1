//! The binary is killed with SIGKILL again and again, and must end with the answers of a run that never was.
//!
//! `MILLSTREAM_KILLS` sets the number of kills, and `MILLSTREAM_SEED` the points at which they fall.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::desk::{Desk, assert_same_answers, flow, wait_until};

const KILLS_PER_JOB: u64 = 20;
const MESSAGES_PER_KILL: usize = if cfg!(debug_assertions) { 1000 } else { 10_000 };
const RUN: &str = "limits run --orders orders.fix --default-limit 1500 --out out.jsonl --rejects rejects.jsonl";
const BAD_ORDER: &str = "8=FIX.4.4|9=0|35=D|49=DESK|56=VENUE|1=ALDER|55=AAA|54=8|38=5|11=X|10=000|\n";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn killed_at_any_point_it_loses_and_doubles_nothing() {
    let (kills, seed) = (setting("MILLSTREAM_KILLS", KILLS_PER_JOB), setting("MILLSTREAM_SEED", 1));
    let mut messages = flow(KILLS_PER_JOB as usize * MESSAGES_PER_KILL);
    messages.iter_mut().step_by(97).for_each(|message| message.push_str(BAD_ORDER));
    let log = messages.concat();
    let expected = Desk::new();
    expected.write("orders.fix", &log);
    expected.run(&format!("{RUN} --book book.csv")).exits(3);

    let mut seen = Seen::default();
    for job in 0..kills.div_ceil(KILLS_PER_JOB) {
        println!("MILLSTREAM_SEED={}", seed + job);
        let kills = KILLS_PER_JOB.min(kills - job * KILLS_PER_JOB);
        let desk = kill_repeatedly(log.as_bytes(), kills, &mut Rng::with_seed(seed + job), &mut seen);
        let last = desk.run(&format!("{RUN} --state state --book book.csv"));
        assert!(matches!(last.status.code(), Some(0 | 3)), "{}", last.stderr);
        assert_same_answers(&desk.read("out.jsonl"), &expected.read("out.jsonl"));
        assert!(desk.read("rejects.jsonl") == expected.read("rejects.jsonl"));
        assert!(desk.read("book.csv") == expected.read("book.csv"));
        desk.run("state verify state").exits(0);
    }
    let Seen { before_an_answer, in_a_write } = seen;
    println!("{kills} kills: {before_an_answer} before the run's first answer, {in_a_write} in the middle of a write");
}

#[derive(Default)]
struct Seen {
    before_an_answer: u64,
    in_a_write: u64,
}

/// The log grows between the kills, cut at any byte, so that every run has work to be killed in.
fn kill_repeatedly(log: &[u8], kills: u64, rng: &mut Rng, seen: &mut Seen) -> Desk {
    let desk = Desk::new();
    let mut parts = log.chunks(log.len() / KILLS_PER_JOB as usize - rng.usize(1..200));
    let written = || desk.path("out.jsonl").metadata().map_or(0, |file| file.len());
    // How long the last run took to its first answer. Kills within that time fall into start-up and recovery.
    let mut start_up = Duration::from_millis(30);
    let mut shown = String::new();
    for _ in 0..kills {
        desk.append("orders.fix", parts.next().unwrap());
        let (before, began) = (written(), Instant::now());
        let mut job = desk.start(&format!("{RUN} --state state --follow --workers {}", rng.usize(1..=4)));
        if rng.u8(..3) == 0 {
            std::thread::sleep(start_up.mul_f64(rng.f64()));
        } else {
            wait_until("an answer", || written() > before || job.has_ended());
            start_up = began.elapsed();
            std::thread::sleep(Duration::from_micros(rng.u64(..20_000) >> rng.u32(..4)));
        }
        let killed = job.kill();
        assert_eq!(killed.status.signal(), Some(9), "it ended by itself: {}", killed.stderr);

        let now = desk.read("out.jsonl");
        assert!(now.starts_with(&shown), "something that had been shown was taken back");
        seen.before_an_answer += u64::from(now.len() == shown.len());
        seen.in_a_write += u64::from(!now.is_empty() && !now.ends_with('\n'));
        shown = now;
    }
    parts.for_each(|part| desk.append("orders.fix", part));
    desk
}
