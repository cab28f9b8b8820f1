//! Channels and iterators through a crash.

use millstream::sink::Receiver;
use millstream::source::Sender;
use millstream::{Error, ErrorKind, Handle, Job, sink, source};

use crate::jobs::{assert_refused, config, count, counted, run};
use crate::support::{Folder, PATIENCE, assert_says};

fn start(folder: &Folder, dealt_with: u64) -> Result<(Sender<String>, Handle, Receiver<String>), Error> {
    let (job, (sender, input), (out, got)) = (Job::new("words"), source::channel(8), sink::committed(100));
    count(job.read("in", input).stream()).write("out", out.resume_after(dealt_with));
    Ok((sender, job.start(config(folder).workers(2))?, got))
}

#[test]
fn what_was_acknowledged_survives_and_what_was_not_received_comes_again() {
    let folder = Folder::new();
    let (sender, running, got) = start(&folder, 0).unwrap();
    (0..3).for_each(|_| sender.send("a".into()).unwrap().wait().unwrap());
    assert_eq!((got.recv_timeout(PATIENCE).unwrap(), got.last_number()), ("a1".into(), 1));
    drop(running);

    assert_says(start(&folder, 4).unwrap_err(), &["resume after event 4", "committed only 3"]);
    let (sender, running, got) = start(&folder, 1).unwrap();
    assert_eq!(sender.committed(), 3);
    sender.send("a".into()).unwrap();
    drop(sender);
    let numbered: Vec<_> = std::iter::from_fn(|| Some(format!("{} #{}", got.recv()?, got.last_number()))).collect();
    assert_eq!(numbered, ["a2 #2", "a3 #3", "a4 #4"]);
    running.wait().unwrap();

    let (sender, _running, got) = start(&folder, 0).unwrap();
    sender.send("a".into()).unwrap();
    assert_eq!((got.recv_timeout(PATIENCE).unwrap(), got.last_number()), ("a5".into(), 5));
}

#[test]
fn a_sender_and_a_receiver_that_go_on_by_the_counts_see_each_event_once() {
    let (folder, mut random, mut received) = (Folder::new(), fastrand::Rng::with_seed(7), Vec::new());
    while received.len() < 300 {
        let (sender, running, got) = start(&folder, received.len() as u64).unwrap();
        for number in sender.committed()..received.len() as u64 + 40 {
            sender.send(format!("{}:", number % 2)).unwrap();
        }
        received.extend((0..random.usize(..40)).map(|_| got.recv_timeout(PATIENCE).unwrap()));
        drop(running);
    }
    for key in ["0:", "1:"] {
        let counts: Vec<usize> = received.iter().filter_map(|line| line.strip_prefix(key)?.parse().ok()).collect();
        assert_eq!(counts, Vec::from_iter(1..=counts.len().max(100)));
    }
}

#[test]
fn an_iterator_that_has_become_shorter_is_refused() {
    let folder = counted();
    assert_refused(&folder, || run("a", config(&folder), count), ErrorKind::Source, &["has read 3 items"]);
}
