//! Following a log, and the ways in which a run is stopped.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::desk::{DURABLE, Desk, Running, flow, undisturbed, wait_until};

#[test]
fn a_followed_log_is_read_as_it_grows_and_is_rotated_until_a_signal() {
    let messages = flow(300);
    for signal in ["INT", "TERM"] {
        let desk = Desk::new();
        desk.write("orders.fix", "");
        let job =
            desk.start("limits run --orders orders.fix --default-limit 1500 --follow --out out.jsonl --book book.csv");
        let (start, end) = messages[100].split_at(40);
        desk.append("orders.fix", messages[..100].concat() + start);
        desk.wait_for_lines("out.jsonl", 100);
        desk.append("orders.fix", end.to_owned() + &messages[101..200].concat());
        desk.rename("orders.fix", "orders.fix.1");
        desk.append("orders.fix", messages[200..].concat());
        desk.wait_for_lines("out.jsonl", 300);

        job.signal(signal).exits(0).says("stopped after 300 order messages");
        assert!(desk.read("out.jsonl") == undisturbed(&messages));
        assert!(desk.read("book.csv").lines().count() > 1);
    }
}

#[test]
fn a_message_on_standard_input_is_answered_at_once_and_a_signal_ends_the_wait() {
    let desk = Desk::new();
    let mut command = desk.command("limits run --orders -");
    command.stdin(Stdio::piped());
    let job = Running::start(command);
    job.child.stdin.as_ref().unwrap().write_all(flow(1)[0].as_bytes()).unwrap();
    wait_until("an answer", || job.stdout().ends_with('\n'));
    job.signal("INT").exits(0).says("stopped after 1 order message ");
}

#[test]
fn a_stop_in_mid_flow_commits_what_was_read() {
    let (desk, messages) = (Desk::new(), flow(20_000));
    desk.write("orders.fix", messages.concat());
    let job = desk.start(&format!("{DURABLE} --follow"));
    desk.wait_for_lines("out.jsonl", 1);
    job.signal("TERM").exits(0);
    desk.run(DURABLE).exits(0);
    assert!(desk.read("out.jsonl") == undisturbed(&messages));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let desk = Desk::new();
    desk.write("orders.fix", flow(5000).concat());
    desk.run(DURABLE).exits(0);
    for args in [
        "limits generate --events 1000000000000",
        "limits run --orders orders.fix --default-limit 5 --follow",
        "state dump state",
    ] {
        let mut child = desk.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        assert!(BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap() > 0);
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr)), (Some(0), "".into()), "{args}");
    }
}
