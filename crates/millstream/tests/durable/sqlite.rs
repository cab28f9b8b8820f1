//! The `sqlite_sink` example, killed again and again.

use std::path::Path;

use millstream::stored::StoredState;
use millstream::{Config, ErrorKind, Job, source};
use rusqlite::{Connection, OpenFlags};

use crate::support::{Folder, child};

#[allow(dead_code, reason = "its `main` reads the command line")]
#[path = "../../examples/sqlite_sink.rs"]
mod example;

const ACCOUNTS: i32 = 5;

fn ledger(folder: &Path, payments: i32) -> Job {
    let payment = |cents| example::Payment { account: format!("account {}", cents % ACCOUNTS), cents };
    example::ledger(source::iter((0..payments).map(payment)), &folder.join("ledger.db"))
}

fn open(folder: &Folder) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(folder.path("ledger.db"), OpenFlags::SQLITE_OPEN_READ_WRITE)
}

fn rows(folder: &Folder) -> i32 {
    open(folder).and_then(|db| db.query_row("SELECT max(rowid) FROM ledger", (), |row| row.get(0))).unwrap_or(0)
}

#[track_caller]
fn assert_holds(folder: &Folder, payments: i32) {
    let database = open(folder).unwrap();
    let mut query = database.prepare("SELECT cents, balance FROM ledger ORDER BY cents").unwrap();
    let found = query.query_map((), |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
    let found: Vec<(i32, i64)> = found.map(Result::unwrap).collect();
    assert_eq!(found.len(), payments as usize);
    let mut balances = [0; ACCOUNTS as usize];
    for (cents, row) in (0..).zip(found) {
        let balance = &mut balances[(cents % ACCOUNTS) as usize];
        *balance += i64::from(cents);
        assert_eq!(row, (cents, *balance));
    }
}

#[test]
fn no_row_is_lost_or_doubled() {
    let config = |folder: &Path| Config::durable(folder.join("state")).workers(2);
    if let Some(folder) = child::argument() {
        ledger(&folder, i32::MAX).run(config(&folder)).unwrap();
    }
    let folder = Folder::new();
    for _ in 0..4 {
        let before = rows(&folder);
        let mut command = child::command("sqlite::no_row_is_lost_or_doubled", folder.path(""));
        child::kill_when(&mut command, || rows(&folder) > before);
    }
    let last = ledger(&folder.path(""), i32::MAX).start(config(&folder.path(""))).unwrap();
    last.stop();
    assert_holds(&folder, last.wait().unwrap().position("payments").unwrap());
}

#[test]
fn a_commit_that_was_not_published_is_published_by_the_next_start_even_from_a_savepoint() {
    let folder = Folder::new();
    let run = |payments, config| ledger(&folder.path(""), payments).run(config);
    run(10, Config::durable(folder.path("state"))).unwrap();
    let refuse =
        "CREATE TRIGGER refuse BEFORE INSERT ON ledger WHEN new.cents = 900 BEGIN SELECT RAISE(ABORT, 'no'); END";
    open(&folder).unwrap().execute_batch(refuse).unwrap();
    assert_eq!(run(1000, Config::durable(folder.path("state"))).unwrap_err().kind(), ErrorKind::Sink);
    assert!(rows(&folder) < 900);

    open(&folder).unwrap().execute_batch("DROP TRIGGER refuse").unwrap();
    StoredState::open(folder.path("state")).unwrap().export(folder.path("save")).unwrap();
    run(1100, Config::durable(folder.path("moved")).start_from(folder.path("save"))).unwrap();
    assert_holds(&folder, 1100);
}
