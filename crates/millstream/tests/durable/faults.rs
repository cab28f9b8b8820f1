//! A second process, a damaged folder, and a record that fails at every start.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use millstream::{ErrorKind, Job, Stream, file, source};

use crate::jobs::{assert_refused, config, contents, count, counted, run};
use crate::support::{Folder, assert_says, child};

#[test]
fn a_second_process_is_refused() {
    if let Some(state) = child::argument() {
        let error = run("", millstream::Config::durable(state), count).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Locked);
        return assert_says(error, &["state is in use"]);
    }
    let (folder, job, (sender, input)) = (Folder::new(), Job::new("words"), source::channel(1));
    count(job.read("in", input).stream()).discard();
    let running = job.start(config(&folder)).unwrap();
    child::assert_passes(&mut child::command("faults::a_second_process_is_refused", folder.path("state")));
    assert_eq!(run("", config(&folder), count).unwrap_err().kind(), ErrorKind::Locked);
    sender.send("a".into()).unwrap().wait().unwrap();
    drop(running);
    assert_eq!(run("a a", config(&folder), count).unwrap(), "a2");
}

/// A child shares its parent's descriptors from its fork to its exec.
#[test]
fn the_lock_goes_with_the_job_in_a_program_that_starts_children() {
    let (folder, done) = (counted(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !done.load(SeqCst) {
                    std::process::Command::new("true").status().unwrap();
                }
            });
        }
        let outcome = (0..100).try_for_each(|_| run("a b a", config(&folder), count).map(drop));
        done.store(true, SeqCst);
        outcome.unwrap();
    });
}

fn log_of(folder: &Folder) -> (PathBuf, Vec<u8>) {
    contents(&folder.path("state/log")).pop_last().unwrap()
}

#[test]
fn a_torn_or_zeroed_end_of_the_log_goes_back_to_a_whole_commit() {
    for zeroed in [false, true] {
        let folder = counted();
        let before = log_of(&folder).1.len();
        run("a b a a", config(&folder), count).unwrap();
        let (path, whole) = log_of(&folder);
        let mut torn = whole[..before + 30].to_vec();
        torn.resize(if zeroed { 4096 } else { torn.len() }, 0);
        fs::write(path, torn).unwrap();
        assert_eq!(run("a b a a", config(&folder), count).unwrap(), "a3");
        assert_eq!(run("a b a a a", config(&folder), count).unwrap(), "a4");
    }
}

#[test]
fn a_damaged_folder_is_refused_and_left_alone() {
    fn take_from_another_job(folder: &Folder, part: &str) {
        fs::remove_dir_all(folder.path(part)).unwrap();
        fs::rename(counted().path(part), folder.path(part)).unwrap();
    }
    fn flip_a_bit(folder: &Folder) {
        let (path, mut bytes) = log_of(folder);
        bytes[70] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    fn empty(folder: &Folder, part: &str) {
        contents(&folder.path(part)).keys().for_each(|path| fs::remove_file(path).unwrap());
    }
    fn flip_in_newest(folder: &Folder, part: &str) {
        let (path, mut bytes) = contents(&folder.path(part)).into_iter().max().unwrap();
        bytes[10] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    type Damage = fn(&Folder);
    let damages: [(Damage, [&str; 2]); 10] = [
        (|folder| flip_in_newest(folder, "state/store/manifest"), [".manifest", "fails its checksum"]),
        (|folder| flip_in_newest(folder, "state/store/compactions"), [".compactions", "fails its checksum"]),
        (flip_a_bit, ["01.log", "fails its checksum"]),
        (|folder| empty(folder, "state/log"), ["01.log", "it is missing"]),
        (|folder| empty(folder, "state/store"), ["state/store", "cannot be read"]),
        (|folder| fs::remove_dir_all(folder.path("state/log")).unwrap(), ["state/log", "it is missing"]),
        (|folder| fs::remove_dir_all(folder.path("state/store")).unwrap(), ["state/store", "it is missing"]),
        (|folder| fs::remove_file(folder.path("state/job.json")).unwrap(), ["job.json", "it is missing"]),
        (|folder| take_from_another_job(folder, "state/log"), ["01.log", "another job"]),
        (|folder| take_from_another_job(folder, "state/store"), ["state/store", "another job"]),
    ];
    for (damage, parts) in damages {
        let folder = counted();
        damage(&folder);
        assert_refused(&folder, || run("a b a a", config(&folder), count), ErrorKind::Corrupt, &parts);
    }
}

#[test]
fn another_jobs_folder_or_a_newer_format_is_refused() {
    let (folder, other) = (counted(), Job::new("other"));
    other.read("in", source::iter([1])).stream().discard();
    assert_refused(&folder, || other.run(config(&folder)), ErrorKind::Config, &["the job \"words\", not \"other\""]);

    folder.write("state/job.json", &folder.text("state/job.json").replace("\"format\": 1", "\"format\": 99"));
    assert_refused(&folder, || run("a b a", config(&folder), count), ErrorKind::State, &["job.json", "format 99"]);
}

#[test]
fn a_record_that_panics_at_every_start_is_named_and_can_be_got_past() {
    for mends_the_input in [false, true] {
        let folder = Folder::new();
        let start = |guard: fn(Stream<String>) -> Stream<String>| {
            let job = Job::new("sum");
            let lines = guard(job.read("in", file::read_lines(folder.path("numbers"))).stream());
            let sums = lines.key_by_value(|_| ()).fold("sum", |sum: &mut u32, line| {
                *sum += 1000;
                *sum += line.parse::<u32>().unwrap();
                *sum
            });
            sums.write("out", file::write_lines(folder.path("sums")));
            job.run(config(&folder).workers(2))
        };
        folder.write("numbers", "1\n");
        start(|lines| lines).unwrap();
        folder.append("numbers", "2\nthree\n4\n");
        for _ in 0..2 {
            let error = start(|lines| lines).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Panic);
            assert_says(error, &["step \"sum\", at ", "numbers line 3: panicked"]);
        }
        if mends_the_input {
            folder.write("numbers", "1\n2\n4\n");
            start(|lines| lines).unwrap();
        } else {
            start(|lines| lines.filter(|line| line != "three")).unwrap();
        }
        assert_eq!(folder.text("sums"), "1001\n2003\n3007\n");
    }
}
