//! A followed file grows, and is rotated, under a running job.

use std::sync::mpsc::{Receiver, channel};

use millstream::{Config, Failure, Handle, Job, file, sink};

use crate::support::{Folder, PATIENCE, assert_says};

struct Follower {
    handle: Handle,
    lines: Receiver<String>,
    /// The job waits for a message here after the line `hold`, and so falls behind.
    release: std::sync::mpsc::Sender<()>,
}

impl Follower {
    fn start(folder: &Folder) -> Self {
        let ((sender, lines), (release, released)) = (channel(), channel());
        let job = Job::new("follow");
        let (bad, failures) = job.side_output::<Failure>("bad");
        let failures = failures.map(|failure| format!("failed: {}", String::from_utf8_lossy(failure.input())));
        let source = file::read_lines(folder.path("app.log")).follow();
        let out = sink::for_each(move |line: String| {
            let hold = line == "hold";
            sender.send(line).unwrap();
            if hold {
                released.recv().unwrap();
            }
        });
        job.read("in", source).failed_to(bad).stream().union(failures).write("out", out);
        Self { handle: job.start(Config::in_memory()).unwrap(), lines, release }
    }

    #[track_caller]
    fn expect(&self, lines: &[&str]) {
        for line in lines {
            assert_eq!(&self.lines.recv_timeout(PATIENCE).unwrap(), line);
        }
    }

    #[track_caller]
    fn stop(self) {
        self.handle.stop();
        self.handle.wait().unwrap();
        assert_eq!(self.lines.try_iter().collect::<Vec<_>>(), [""; 0]);
    }
}

fn following(text: &str) -> (Folder, Follower) {
    let folder = Folder::new();
    folder.write("app.log", text);
    let follower = Follower::start(&folder);
    (folder, follower)
}

#[test]
fn a_line_is_given_once_it_is_whole() {
    let (folder, job) = following("one\ntw");
    job.expect(&["one"]);
    folder.append("app.log", "o\nthr");
    job.expect(&["two"]);
    job.stop();
}

#[test]
fn the_old_file_is_read_until_the_new_one_has_content() {
    let (folder, job) = following("one\n");
    job.expect(&["one"]);
    folder.rotate("app.log", false);
    folder.append("app.log.1", "late\nno end");
    job.expect(&["late"]);
    folder.append("app.log", "one\n");
    job.expect(&["no end", "one"]);
    folder.append("app.log.1", "too late\n");
    job.expect(&["failed: too late\n"]);
    job.stop();
}

#[test]
fn a_new_file_that_starts_like_the_old_one_is_read_in_full() {
    let (folder, job) = following("same\n");
    job.expect(&["same"]);
    folder.rotate("app.log", false);
    folder.append("app.log", "same\nmore\n");
    job.expect(&["same", "more"]);
    job.stop();
}

#[test]
fn rotations_that_a_busy_job_missed_are_read_in_order() {
    for by_copy in [false, true] {
        let (folder, job) = following("hold\n");
        job.expect(&["hold"]);
        for line in ["a\n", "bbbbbbbb\n", "", "c\n"] {
            folder.append("app.log", line);
            folder.rotate("app.log", by_copy);
        }
        folder.append("app.log", "longer than what was read\n");
        job.release.send(()).unwrap();
        job.expect(&["a", "bbbbbbbb", "c", "longer than what was read"]);
        job.stop();
    }
}

#[test]
fn nothing_is_lost_while_a_writer_races_through_rotations() {
    let (folder, job) = following("");
    let lines: Vec<String> = (0..3000).map(|number| number.to_string()).collect();
    for file in lines.chunks(50) {
        file.iter().for_each(|line| folder.append("app.log", format!("{line}\n")));
        folder.rotate("app.log", false);
    }
    job.expect(&lines.iter().map(String::as_str).collect::<Vec<_>>());
    job.stop();
}

#[test]
fn a_file_that_is_emptied_or_removed_is_read_from_its_start() {
    let (folder, job) = following("first line\n");
    job.expect(&["first line"]);
    folder.write("app.log", "second\n");
    job.expect(&["second"]);
    std::fs::remove_file(folder.path("app.log")).unwrap();
    folder.write("app.log", "third\n");
    job.expect(&["third"]);
    job.stop();
}

#[test]
fn a_file_that_an_editor_saves_with_more_lines_is_not_repeated() {
    let (folder, job) = following("one\n");
    job.expect(&["one"]);
    folder.rename("app.log", "app.log~");
    folder.write("app.log", "one\ntwo\n");
    job.expect(&["two"]);
    folder.write("saved", "one\ntwo\nthree\n");
    folder.rename("saved", "app.log");
    job.expect(&["three"]);
    job.stop();
}

#[test]
fn a_file_that_is_cut_short_stops_the_job() {
    let (folder, job) = following(&"line\n".repeat(1000));
    job.expect(&["line"; 1000]);
    std::fs::File::options().write(true).open(folder.path("app.log")).unwrap().set_len(2000).unwrap();
    assert_says(job.handle.wait().err().unwrap(), &["app.log was cut or rewritten after 5000 bytes"]);
}

#[test]
fn a_file_that_an_editor_changes_stops_the_job() {
    let (folder, job) = following(&"line\n".repeat(1000));
    job.expect(&["line"; 1000]);
    folder.write("saved", &("line\n".repeat(999) + "LINE\n"));
    folder.rename("saved", "app.log");
    assert_says(job.handle.wait().err().unwrap(), &["app.log was edited after 5000 bytes"]);
}

#[test]
fn a_link_is_followed_to_each_file_that_it_leads_to() {
    let (folder, first, second) = (Folder::new(), Folder::new(), Folder::new());
    let link_to = |target: &Folder| {
        target.write("real", "");
        std::os::unix::fs::symlink(target.path("real"), folder.path("link")).unwrap();
        folder.rename("link", "app.log");
    };
    link_to(&first);
    let job = Follower::start(&folder);
    first.append("real", "one\n");
    job.expect(&["one"]);
    link_to(&second);
    for line in ["two", "three"] {
        second.append("real", format!("{line}\n"));
        job.expect(&[line]);
    }
    job.stop();
}

#[test]
fn a_packed_copy_of_the_file_that_was_read_is_no_gap() {
    let (folder, job) = following("one\n");
    job.expect(&["one"]);
    folder.rotate("app.log", false);
    std::fs::write(folder.path("app.log.1.gz"), b"\x1f\x8b packed \x04\0\0\0").unwrap();
    let later = std::time::SystemTime::now() + PATIENCE;
    std::fs::File::open(folder.path("app.log.1.gz")).unwrap().set_modified(later).unwrap();
    std::fs::remove_file(folder.path("app.log.1")).unwrap();
    folder.append("app.log", "two\n");
    job.expect(&["two"]);
    job.stop();
}

#[test]
fn a_folder_that_is_made_again_is_followed() {
    let (folder, job) = following("one\n");
    job.expect(&["one"]);
    let log = folder.path("app.log");
    std::fs::remove_file(&log).unwrap();
    // The job has most likely gone to sleep again by then, and the folder's removal must wake it.
    std::thread::sleep(std::time::Duration::from_millis(100));
    std::fs::remove_dir(log.parent().unwrap()).unwrap();
    std::fs::create_dir(log.parent().unwrap()).unwrap();
    for line in ["a new log", "three"] {
        folder.append("app.log", format!("{line}\n"));
        job.expect(&[line]);
    }
    job.stop();
}

#[test]
fn a_late_write_to_a_file_that_was_moved_away_does_not_vanish() {
    let (folder, job) = following("one\n");
    job.expect(&["one"]);
    std::fs::create_dir(folder.path("old")).unwrap();
    std::fs::rename(folder.path("app.log"), folder.path("old/app.log")).unwrap();
    folder.append("app.log", "a new log\n");
    job.expect(&["a new log"]);
    folder.append("old/app.log", "late\n");
    folder.append("app.log", "no end");
    job.expect(&["failed: late\n"]);
    job.stop();
}
