//! Savepoints, and reading a folder without its program.

use std::fs;

use millstream::state::Value;
use millstream::stored::{self, StoredState};
use millstream::{Config, ErrorKind, Job, source};

use crate::jobs::{assert_refused, config, count, counted, dump, run};
use crate::support::{Folder, assert_says, wait_until};

fn export(folder: &Folder, name: &str) -> Result<u64, millstream::Error> {
    StoredState::open(folder.path("state"))?.export(folder.path(name))
}

#[test]
fn a_savepoint_of_a_stopped_job_starts_others() {
    let folder = counted();
    export(&folder, "save").unwrap();
    assert_refused(&folder, || export(&folder, "save"), ErrorKind::Config, &["exists already"]);
    let from_it = |name| Config::durable(folder.path(name)).start_from(folder.path("save"));

    assert_eq!(run("a b a a", from_it("copy").workers(3), count).unwrap(), "a3");
    assert_eq!(run("a b a a a", from_it("copy"), count).unwrap(), "a4");
    assert_eq!(run("a b a b", Config::in_memory().start_from(folder.path("save")), count).unwrap(), "b2");
    let parts = ["did not start from this savepoint"];
    assert_refused(&folder, || run("a b a", from_it("state"), count), ErrorKind::Config, &parts);

    let import = |name| stored::import(folder.path("save"), folder.path(name));
    import("imported").unwrap();
    assert_eq!(dump(&folder.path("imported"), None), dump(&folder.path("state"), None));
    assert_eq!(run("a b a b", Config::durable(folder.path("imported")), count).unwrap(), "b2");
    assert_refused(&folder, || import("state"), ErrorKind::Config, &["holds the job \"words\" already"]);
}

#[test]
fn a_savepoint_of_a_busy_job_is_one_commit() {
    let counting = || {
        let job = Job::new("busy");
        let numbers = job.read("in", source::iter(0u64..)).stream();
        numbers.key_by_value(|n| n % 500).fold("count", |count: &mut u64, _| *count += 1).discard();
        job
    };
    let folder = Folder::new();
    let running = counting().start(config(&folder).workers(2)).unwrap();
    for name in ["first", "second", "third"] {
        let commits = running.commits();
        wait_until(|| running.commits() > commits + 1);
        export(&folder, name).unwrap();
    }
    running.stop();
    running.wait().unwrap();

    for name in ["first", "second", "third"] {
        let restored = counting().start(Config::in_memory().start_from(folder.path(name))).unwrap();
        restored.stop();
        let (outcome, mut total) = (restored.wait().unwrap(), 0);
        outcome.for_each_state("count", |_: &u64, count: &Value<u64>| total += count.get().unwrap()).unwrap();
        assert!(total > 0);
        assert_eq!(outcome.position("in"), Some(total));
    }
}

#[test]
fn a_damaged_savepoint_is_refused_and_leaves_no_job_behind() {
    let folder = counted();
    export(&folder, "save").unwrap();
    let whole = fs::read(folder.path("save")).unwrap();
    let start = |bytes: &[u8], config: Config| {
        fs::write(folder.path("other"), bytes).unwrap();
        run("a b a a", config.start_from(folder.path("other")), count)
    };
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x10;
        assert_says(start(&flipped, Config::in_memory()).unwrap_err(), &["other: "]);
        assert_says(start(&whole[..at], Config::in_memory()).unwrap_err(), &["other: "]);
    }
    let new = Config::durable(folder.path("new"));
    assert_eq!(start(&whole[..whole.len() - 1], new.clone()).unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(start(&whole, new).unwrap(), "a3");
}

#[test]
fn a_folder_can_be_listed_dumped_and_verified() {
    let folder = counted();
    let state = StoredState::open(folder.path("state")).unwrap();
    let entries = state.entries().unwrap();
    let entries: Vec<_> = entries.iter().map(|entry| (entry.kind(), entry.name(), entry.keys())).collect();
    assert_eq!((state.job(), entries), ("words", vec![("source", "in", 0), ("step", "count", 2)]));
    let expected = r#"{"step":"in","value":3}
{"step":"count","key":"a","piece":"state","version":1,"value":2}
{"step":"count","key":"b","piece":"state","version":1,"value":1}
"#;
    assert_eq!(dump(&folder.path("state"), None), expected);
    assert_says(state.verify().unwrap(), &["3 records are sound"]);
    assert_says(state.dump(Some("typo"), &mut Vec::new()).unwrap_err(), &["\"typo\"", "\"count\""]);
    assert_says(StoredState::open(folder.path("")).unwrap_err(), &["holds no job's state"]);
}
