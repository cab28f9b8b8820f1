//! The input or the output changes while a job is down: it is followed or refused, never skipped or repeated.

use std::fs;

use crate::desk::{DURABLE, Desk, flow, undisturbed};

/// A job that has read the first 100 of these messages, and stopped.
fn stopped() -> (Desk, Vec<String>) {
    let (desk, messages) = (Desk::new(), flow(300));
    desk.write("orders.fix", messages[..100].concat());
    desk.run(DURABLE).exits(0);
    (desk, messages)
}

#[test]
fn a_log_that_was_rotated_twice_is_followed() {
    let (desk, messages) = stopped();
    desk.append("orders.fix", messages[100..150].concat());
    desk.rename("orders.fix", "orders.fix.2");
    desk.write("orders.fix.1", messages[150..200].concat());
    desk.write("orders.fix", messages[200..].concat());
    desk.run(DURABLE).exits(0).says("read 200 order messages");
    assert!(desk.read("out.jsonl") == undisturbed(&messages));
}

#[test]
fn an_input_that_was_cut_replaced_or_removed_is_refused_until_it_is_back() {
    let (desk, messages) = stopped();
    let answers = desk.read("out.jsonl");
    desk.write("orders.fix", messages[..50].concat());
    desk.run(DURABLE).exits(1).says("orders.fix was cut").says("--drop-state orders");
    desk.write("orders.fix", messages[100..].concat());
    desk.run(DURABLE).exits(1).says("orders.fix was edited or replaced");
    fs::remove_file(desk.path("orders.fix")).unwrap();
    desk.run(DURABLE).exits(1).says("orders.fix is gone");
    assert!(desk.read("out.jsonl") == answers);

    desk.write("orders.fix", messages.concat());
    desk.run(DURABLE).exits(0);
    assert!(desk.read("out.jsonl") == undisturbed(&messages));
}

#[test]
fn dropping_the_sources_state_reads_a_new_log_into_the_same_book() {
    let (desk, messages) = stopped();
    desk.write("orders.fix", messages[100..].concat());
    desk.run(&format!("{DURABLE} --drop-state orders --book book.csv")).exits(0).says("read 200 order messages");
    desk.write("whole.fix", messages.concat());
    desk.run("limits run --orders whole.fix --book whole.csv").exits(0);
    assert!(desk.read("book.csv") == desk.read("whole.csv"));
    assert_eq!(desk.read("out.jsonl").lines().count(), 300);
}

#[test]
fn an_output_that_was_edited_or_removed_is_refused_until_its_state_is_dropped() {
    let (desk, messages) = stopped();
    desk.append("orders.fix", messages[100..].concat());
    let answers = desk.read("out.jsonl");
    for edited in [answers.replacen("ACCT", "acct", 1), answers.clone() + "a note\n"] {
        desk.write("out.jsonl", &edited);
        desk.run(DURABLE).exits(1).says("out.jsonl was edited").says("--drop-state answers");
        assert!(desk.read("out.jsonl") == edited);
    }
    fs::remove_file(desk.path("out.jsonl")).unwrap();
    desk.run(DURABLE).exits(1).says("out.jsonl is gone");

    desk.run(&format!("{DURABLE} --drop-state answers")).exits(0);
    assert!(answers + &desk.read("out.jsonl") == undisturbed(&messages));
}
