//! The file sink through restarts, crashes and tampering.

use std::fs;
use std::sync::LazyLock;
use std::sync::mpsc::{Sender, channel};

use millstream::connect::{Publisher, SinkContext, TwoPhaseSink};
use millstream::{BoxError, CommitId, Config, Error, Job, Outcome, file, source};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::{Folder, assert_says, seeded};

fn config(folder: &Folder) -> Config {
    Config::durable(folder.path("state"))
}

fn count_to(last: u32, folder: &Folder, config: Config) -> Result<Outcome, Error> {
    let job = Job::new("count");
    job.read("in", source::iter(1..=last)).stream().write("out", file::write_lines(folder.path("out")));
    job.run(config)
}

#[test]
fn a_first_start_replaces_the_file_and_a_later_one_appends() {
    let folder = Folder::new();
    folder.write("out", "from long ago\n");
    count_to(2, &folder, config(&folder)).unwrap();
    count_to(3, &folder, config(&folder)).unwrap();
    assert_eq!(folder.text("out"), "1\n2\n3\n");
    count_to(0, &folder, Config::in_memory()).unwrap();
    assert_eq!(folder.text("out"), "");
}

#[test]
fn an_output_that_was_changed_is_refused_and_left_alone() {
    let folder = Folder::new();
    count_to(3, &folder, config(&folder)).unwrap();
    for (text, change) in [("1\n", "was cut"), ("1\n7\n3\n", "was edited"), ("1\n2\n3\nx\n", "truncate -s 6")] {
        folder.write("out", text);
        assert_says(count_to(4, &folder, config(&folder)).err().unwrap(), &[change, "drop this sink's state"]);
        assert_eq!(folder.text("out"), text);
    }
    fs::remove_file(folder.path("out")).unwrap();
    assert_says(count_to(4, &folder, config(&folder)).err().unwrap(), &["out is gone"]);
    count_to(4, &folder, config(&folder).force_drop_state("out")).unwrap();
    assert_eq!(folder.text("out"), "4\n");
}

#[test]
fn a_refused_start_neither_destroys_nor_creates_a_file() {
    let folder = Folder::new();
    folder.write("old", "kept\n");
    let job = Job::new("twice");
    for (index, name) in ["old", "new", "./new"].into_iter().enumerate() {
        let numbers = job.read(format!("in{index}"), source::iter([1])).stream();
        numbers.write(format!("out{index}"), file::write_lines(folder.path(name)));
    }
    assert_says(job.run(Config::in_memory()).err().unwrap(), &["another job or sink is writing"]);
    assert_eq!(folder.text("old"), "kept\n");
    assert!(!folder.path("new").exists());
}

#[test]
fn an_output_that_is_also_an_input_is_refused_and_left_alone() {
    let folder = Folder::new();
    folder.write("in", "kept\n");
    fs::hard_link(folder.path("in"), folder.path("alias")).unwrap();
    for (output, workers) in [("in", 1), ("alias", 3)] {
        let job = Job::new("clobber");
        folder.write("other", "kept\n");
        let numbers = job.read("numbers", source::iter(0..3)).stream();
        numbers
            .also_write("other", file::write_lines(folder.path("other")))
            .write("out", file::write_lines(folder.path(output)));
        job.read("lines", file::read_lines(folder.path("in"))).stream().discard();
        assert_says(job.run(Config::in_memory().workers(workers)).unwrap_err(), &["would overwrite the job's input"]);
        assert_eq!(["in", "other"].map(|name| fs::read_to_string(folder.path(name)).unwrap()), ["kept\n"; 2]);
    }
}

#[test]
fn a_running_job_keeps_others_out_and_notices_a_cut() {
    let folder = Folder::new();
    let (sender, numbers) = source::channel(4);
    let job = Job::new("first");
    job.read("in", numbers).stream().write("out", file::write_lines(folder.path("out")));
    let handle = job.start(Config::in_memory()).unwrap();
    for number in [1, 2] {
        sender.send(number).unwrap().wait().unwrap();
    }
    assert_says(count_to(1, &folder, Config::in_memory()).err().unwrap(), &["another job or sink is writing"]);
    folder.write("out", "");
    for number in [3, 4] {
        let _ = sender.send(number);
    }
    drop(sender);
    assert_says(handle.wait().err().unwrap(), &["while the job was writing it"]);
}

#[test]
fn a_dry_run_works_beside_the_running_job() {
    let folder = Folder::new();
    let build = || {
        let (sender, numbers) = source::channel::<u8>(4);
        let job = Job::new("dry");
        job.read("in", numbers).stream().write("out", file::write_lines(folder.path("out")));
        (sender, job)
    };
    let (sender, job) = build();
    let handle = job.start(config(&folder)).unwrap();
    sender.send(1).unwrap().wait().unwrap();
    build().1.dry_run(config(&folder)).unwrap();
    handle.stop();
    handle.wait().unwrap();
    assert_eq!(folder.text("out"), "1\n");
}

/// Catches what a durable job hands to a sink, so that a test can play the job's part and crash where it likes.
#[derive(Clone)]
struct Spy(Sender<(SinkContext, CommitId)>, Option<SinkContext>);

impl TwoPhaseSink<u8> for Spy {
    type Prepared = ();
    type Position = ();
    type Publisher = Self;

    fn open(&mut self, _: Option<()>, context: &SinkContext) -> Result<Self, BoxError> {
        Ok(Self(self.0.clone(), Some(context.clone())))
    }

    fn write(&mut self, _: u8) -> Result<(), BoxError> {
        Ok(())
    }

    fn prepare(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    fn position(&mut self) {}
}

impl Publisher<()> for Spy {
    fn publish(&mut self, commit: CommitId, (): ()) -> Result<(), BoxError> {
        Ok(self.0.send((self.1.clone().unwrap(), commit))?)
    }
}

static CAUGHT: LazyLock<(SinkContext, CommitId)> = LazyLock::new(|| {
    let (folder, (sender, caught)) = (Folder::new(), channel());
    let job = Job::new("spy");
    job.read("in", source::iter([1])).stream().write("out", Spy(sender, None));
    job.run(config(&folder)).unwrap();
    caught.recv().unwrap()
});

/// Commits each of `lines` and publishes none. Then leaves `left` in the file, and recovers with the first `settled`
/// commits gone from the log.
fn recover(folder: &Folder, lines: &[String], settled: usize, left: &[u8]) -> Result<(), BoxError> {
    fn play<S: TwoPhaseSink<String>>(
        new: impl Fn() -> S,
        lines: &[String],
        settled: usize,
        crash: impl Fn(),
    ) -> Result<(), BoxError> {
        let (context, commit) = CAUGHT.clone();
        let (mut sink, mut log) = (new(), Vec::new());
        sink.open(None, &context)?.recovered(commit)?;
        for line in lines {
            sink.write(line.clone())?;
            log.push(sink.prepare()?);
        }
        crash();
        let mut publisher = new().open(Some(sink.position()), &context)?;
        log.into_iter().skip(settled).try_for_each(|prepared| publisher.publish(commit, prepared))?;
        publisher.recovered(commit)?;
        assert_eq!(publisher.settle().map(|settle| settle().is_ok()), (settled < lines.len()).then_some(true));
        Ok(())
    }
    play(|| file::write_lines(folder.path("out")), lines, settled, || fs::write(folder.path("out"), left).unwrap())
}

#[test]
fn recovery_does_not_write_over_an_edit() {
    let (folder, lines) = (Folder::new(), ["one".to_owned(), "two".to_owned()]);
    assert_says(recover(&folder, &lines, 1, b"one\ntoo\n").unwrap_err(), &["edited at byte 5"]);
    assert_eq!(folder.text("out"), "one\ntoo\n");
    assert_says(recover(&folder, &lines, 1, b"ONE\ntw").unwrap_err(), &["was edited"]);
    assert_says(recover(&folder, &lines, 1, b"on").unwrap_err(), &["was cut"]);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn recovery_completes_whatever_a_crash_left(lines in vec("[a-z]{0,9}", 1..6), at: [prop::sample::Index; 4]) {
        let text = |lines: &[String]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
        let settled = at[0].index(lines.len() + 1);
        let safe = text(&lines[..settled]).len();
        let mut left = text(&lines).into_bytes();
        left.truncate(safe + at[1].index(left.len() - safe + 1));
        let hole = safe + at[2].index(left.len() - safe + 1);
        left[hole..].iter_mut().take(at[3].index(6)).for_each(|byte| *byte = 0);

        let folder = Folder::new();
        recover(&folder, &lines, settled, &left).unwrap();
        prop_assert_eq!(folder.text("out"), text(&lines));
    }
}
