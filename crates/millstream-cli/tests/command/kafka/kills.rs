//! The binary is killed with SIGKILL, and the committed answers must be those of a run that never was.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use super::broker::Broker;
use crate::desk::{Desk, flow, wait_until};

const KILLS: usize = 6;
const EVENTS_PER_KILL: usize = 5000;

#[test]
#[ignore = "needs a broker"]
fn killed_again_and_again_it_commits_each_answer_once() {
    let (broker, desk, mut rng) = (Broker::new(), Desk::new(), Rng::with_seed(1));
    let events = broker.events_of(&flow((KILLS + 1) * EVENTS_PER_KILL).concat());
    let [orders, out, calm] = [("orders", 2), ("out", 3), ("calm", 1)].map(|(topic, parts)| broker.make(topic, parts));
    let read = format!("limits run --orders {orders} --default-limit 1500");
    let run = format!("{read} --out {out} --book book.csv {}", broker.job("state"));
    let answered = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&answered);
    let _watcher = broker.watch("out", move |_| _ = counter.fetch_add(1, Relaxed));

    let mut parts = events.chunks(EVENTS_PER_KILL);
    for (kill, part) in parts.by_ref().take(KILLS).enumerate() {
        broker.write("orders", part);
        let mut job = desk.start(&format!("{run} --workers {}", 1 + kill % 2));
        wait_until("an answer", || answered.load(Relaxed) > kill * EVENTS_PER_KILL || job.has_ended());
        sleep(Duration::from_micros(rng.u64(..20_000)));
        let ended = job.kill();
        assert_eq!(ended.status.signal(), Some(9), "it ended by itself: {}", ended.stderr);
    }
    parts.for_each(|part| broker.write("orders", part));
    let mut last = desk.start(&run);
    wait_until("every answer", || answered.load(Relaxed) >= events.len() || last.has_ended());
    last.signal("TERM").exits(0).says("stopped after");

    desk.run(&format!("{read} --out {calm} --book calm.csv --until-end {}", broker.job("calm"))).exits(0);
    let [mut found, mut expected] = ["out", "calm"].map(|topic| broker.read(topic));
    [&mut found, &mut expected].into_iter().for_each(|answers| answers.sort_by(|one, other| one.0.cmp(&other.0)));
    assert_eq!((found.len(), expected.len()), (events.len(), events.len()));
    assert!(found == expected);
    assert!(desk.read("book.csv") == desk.read("calm.csv"));
}
