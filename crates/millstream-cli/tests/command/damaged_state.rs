//! Faults of the state folder and the disk: recovered from, or refused by name with nothing changed.

use std::fs;

use crate::desk::{DURABLE, Desk, flow, undisturbed};

const LOG: &str = "state/log/00000000000000000001.log";

/// A job that has answered 100 messages and stopped, with 100 more waiting in its input.
fn stopped() -> Desk {
    let (desk, messages) = (Desk::new(), flow(200));
    desk.write("orders.fix", messages[..100].concat());
    desk.run(DURABLE).exits(0);
    desk.append("orders.fix", messages[100..].concat());
    desk
}

fn bytes(desk: &Desk, name: &str) -> Vec<u8> {
    fs::read(desk.path(name)).unwrap()
}

#[track_caller]
fn assert_refused(desk: &Desk, file: &str, cause: &str) {
    let before = desk.files(".");
    for args in [DURABLE, "state verify state"] {
        desk.run(args).exits(1).says(file).says(cause);
        assert!(desk.files(".") == before, "{args} changed something");
    }
}

#[track_caller]
fn assert_goes_on(desk: &Desk) {
    desk.run(DURABLE).exits(0);
    assert!(desk.read("out.jsonl") == undisturbed(&flow(200)));
    desk.run("state verify state").exits(0);
}

#[test]
fn a_torn_or_zero_filled_end_of_the_log_is_recovered_from() {
    let desk = stopped();
    let (whole, answers) = (bytes(&desk, LOG).len(), desk.read("out.jsonl"));
    desk.run(DURABLE).exits(0);
    let longer = bytes(&desk, LOG);
    let added = longer.len() - whole;
    // What a power cut can leave of the second run's commits, before any of their answers were shown.
    for (kept, zeros) in [(5, 0), (added / 2, 0), (0, 4096), (added / 2, added)] {
        desk.write(LOG, [&longer[..whole + kept], &vec![0; zeros]].concat());
        desk.write("out.jsonl", &answers);
        assert_goes_on(&desk);
    }
}

#[test]
fn a_flipped_bit_in_the_log_is_refused() {
    let desk = stopped();
    let sound = bytes(&desk, LOG);
    for at in [20, 45, sound.len() / 2, sound.len() - 100] {
        let mut flipped = sound.clone();
        flipped[at] ^= 4;
        desk.write(LOG, flipped);
        assert_refused(&desk, LOG, "checksum");
    }
    desk.write(LOG, sound);
    assert_goes_on(&desk);
}

#[test]
fn a_flipped_bit_in_the_store_is_refused() {
    let desk = stopped();
    desk.run("state export state savepoint").exits(0);
    fs::remove_dir_all(desk.path("state")).unwrap();
    desk.run("state import savepoint state").exits(0);
    let (path, mut table) = desk.files("state/store").into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    let middle = table.len() / 2;
    table[middle] ^= 4;
    fs::write(path, table).unwrap();
    assert_refused(&desk, "state/store", "checksum");
}

#[test]
fn a_missing_part_is_refused() {
    let desk = stopped();
    for part in [LOG, "state/log", "state/store", "state/job.json"] {
        desk.rename(part, "aside");
        assert_refused(&desk, part, "missing");
        desk.rename("aside", part);
    }
    assert_goes_on(&desk);
}

#[test]
fn a_store_or_a_log_from_another_job_is_refused() {
    for part in ["state/store", "state/log"] {
        let (desk, other) = (stopped(), stopped());
        desk.rename(part, "aside");
        fs::rename(other.path(part), desk.path(part)).unwrap();
        assert_refused(&desk, part, "another job");
    }
}

#[test]
fn a_newer_format_is_refused() {
    let desk = stopped();
    let identity = desk.read("state/job.json");
    desk.write("state/job.json", identity.replace("\"format\": 1", "\"format\": 2"));
    assert_refused(&desk, "state/job.json", "newer");
    desk.write("state/job.json", identity);

    let mut log = bytes(&desk, LOG);
    log[8] += 1;
    desk.write(LOG, log);
    assert_refused(&desk, LOG, "newer");
}

/// A limit on the size of files makes writes come up short and then fail, as a full disk does.
#[test]
fn a_full_disk_stops_the_job_and_it_goes_on_once_there_is_room() {
    let (desk, messages) = (Desk::new(), flow(3000));
    desk.write("orders.fix", messages.concat());
    for blocks in [1, 8, 100, 1000] {
        desk.shell(&format!("ulimit -f {blocks}; exec \"$M\" {DURABLE}")).exits(1).says("File too large");
        let answers = desk.read("out.jsonl");
        assert!(answers.is_empty() || answers.ends_with('\n'));
    }
    desk.run(DURABLE).exits(0);
    assert!(desk.read("out.jsonl") == undisturbed(&messages));
}

/// An import writes all of the state to the store in one file, so there it is the store that meets the limit.
#[test]
fn a_full_disk_under_the_store_is_a_stop_and_no_hang() {
    let (desk, messages) = (Desk::new(), flow(3000));
    desk.write("orders.fix", messages[..2000].concat());
    desk.run(DURABLE).exits(0);
    desk.run("state export state savepoint").exits(0);
    fs::remove_dir_all(desk.path("state")).unwrap();
    let ran = desk.shell("ulimit -f 50; exec \"$M\" state import savepoint state").exits(1);
    ran.says("cannot write the store state/store: File too large");

    desk.run("state import savepoint state").exits(0);
    desk.append("orders.fix", messages[2000..].concat());
    desk.run(DURABLE).exits(0);
    assert!(desk.read("out.jsonl") == undisturbed(&messages));
}

/// `strace` fails the nth call of each thread, for one n after another until no thread makes that many.
#[test]
#[ignore = "needs strace; scripts/long-run runs it"]
fn a_failed_fsync_stops_the_job_and_it_goes_on_once_the_disk_is_mended() {
    // Enough for the stop to move the log into the store.
    let messages = flow(6000);
    let expected = undisturbed(&messages);
    for call in ["fdatasync", "fsync"] {
        for nth in 1.. {
            let desk = Desk::new();
            desk.write("orders.fix", messages.concat());
            let strace = format!("strace -f -y -o trace -e trace={call} -e inject={call}:error=EIO:when={nth}");
            let ran = desk.shell(&format!("{strace} \"$M\" {DURABLE}"));
            let trace = desk.read("trace");
            let Some(failed) = trace.lines().find(|line| line.contains("INJECTED")) else {
                ran.exits(0);
                assert!(nth > 1);
                break;
            };
            println!("{failed}");
            ran.exits(1).says("Input/output error");
            desk.run(DURABLE).exits(0);
            assert!(desk.read("out.jsonl") == expected);
            desk.run("state verify state").exits(0);
        }
    }
}
