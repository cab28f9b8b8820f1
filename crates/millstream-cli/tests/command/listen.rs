//! `--listen`: the monitor over HTTP, and its metrics and alerts under `promtool`.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::desk::{Desk, Running, fix, wait_until};

const MONITOR: &str =
    "limits run --orders orders.fix --follow --default-limit 100 --out out.jsonl --state state --listen 0";
const SCRIPT: &str = "<script>";
const IMAGE: &str = "<img/src=x/onerror=alert(1)>";

/// Where a command listens.
pub(crate) struct Served(pub(crate) String);

impl Served {
    #[track_caller]
    pub(crate) fn of(running: &Running) -> Self {
        let address = || Some(running.stderr().split_once("listening on http://")?.1.split_once("/\n")?.0.to_owned());
        wait_until("an address", || address().is_some());
        let served = Self(address().unwrap());
        wait_until("the job to be ready", || served.get("/readyz", "").0 == 200);
        served
    }

    pub(crate) fn get(&self, path: &str, token: &str) -> (u16, String) {
        // Tests ask in loops, which must leave the job some time.
        thread::sleep(Duration::from_millis(10));
        let (mut stream, mut response) = (TcpStream::connect(&self.0).unwrap(), String::new());
        let head = format!("GET {path} HTTP/1.1\r\nHost: {}\r\nAuthorization: Bearer {token}\r\n\r\n", self.0);
        stream.write_all(head.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    fn breaches(&self) -> Value {
        crate::desk::json(&self.get("/page/tables", "").1)[0]["content"]["rows"].clone()
    }

    #[track_caller]
    pub(crate) fn await_words(&self, path: &str, words: &str) {
        wait_until(words, || self.get(path, "").1.contains(words));
    }
}

/// A monitor at which two accounts with markup for names are in breach, and ALDER is not.
pub(crate) fn monitor() -> (Desk, Running, Served) {
    let desk = Desk::new();
    let order = |id: &str, account: &str| fix(&format!("D 11={id} 38=150")).replace("ALDER", account);
    desk.write("orders.fix", order("A", SCRIPT));
    let running = desk.start(&format!("{MONITOR} --workers 2"));
    let served = Served::of(&running);
    // Alone it is sure to be timed. Among others it might not be the first of the sink's batch.
    desk.wait_for_lines("out.jsonl", 1);
    desk.append("orders.fix", [order("B", IMAGE), fix("D 11=C 38=5")].concat());
    let expected = json!([row(IMAGE), row(SCRIPT)]);
    wait_until("two breaches", || served.breaches() == expected);
    (desk, running, served)
}

fn row(account: &str) -> [&str; 6] {
    [account, "AAA", "max_position", "0", "150", "0"]
}

#[test]
fn open_breaches_are_listed_through_a_restart_until_they_clear() {
    let (desk, running, served) = monitor();
    let (status, body) = served.get("/state?step=accounts&key=%3Cscript%3E&piece=pairs", "");
    assert_eq!(status, 200, "{body}");
    assert!(crate::desk::json(&body)["value"]["AAA"].is_object(), "{body}");
    running.kill();

    let running = desk.start(MONITOR);
    let served = Served::of(&running);
    wait_until("the same breaches", || served.breaches() == json!([row(IMAGE), row(SCRIPT)]));
    desk.append("orders.fix", fix("8 11=B 150=4").replace("ALDER", IMAGE));
    wait_until("one to clear", || served.breaches() == json!([row(SCRIPT)]));
    running.signal("TERM").exits(0);
}

#[test]
fn the_metrics_have_the_lag_of_a_log_and_no_label_that_an_edit_would_change() {
    let (_desk, _running, served) = monitor();
    let is_lag = |line: &str| line.starts_with("millstream_lag_records{") && line.contains("step=\"orders\"");
    wait_until("the lag", || served.get("/metrics", "").1.lines().any(is_lag));
    let metrics = served.get("/metrics", "").1;
    assert!(metrics.contains("step=\"copy-changes\"") && !metrics.contains(".rs:"), "{metrics}");
}

#[test]
fn a_token_comes_from_a_file_and_is_never_shown() {
    let desk = Desk::new();
    desk.write("orders.fix", "");
    desk.write("token", "too-short\n");
    let args = format!("{MONITOR} --listen-token-file token");
    let ran = desk.run(&args).exits(1).says("--listen-token-file token: a token has 16");
    assert!(!ran.stderr.contains("too-short") && !desk.path("state").exists());

    desk.write("token", "0123456789abcdef\n");
    let running = desk.start(&args);
    let served = Served::of(&running);
    assert_eq!(["", "0123456789abcdef"].map(|token| served.get("/page/tables", token).0), [401, 200]);
    desk.run(&format!("limits run --orders orders.fix --follow --listen {}", served.0))
        .exits(1)
        .says("cannot listen on");
    assert!(!running.signal("TERM").exits(0).stderr.contains("0123456789abcdef"));
}

#[test]
fn the_demo_serves_its_page_until_it_is_stopped() {
    let desk = Desk::new();
    let demo = desk.start("limits demo --listen 0 --rate 5000");
    let served = Served::of(&demo);
    served.await_words("/metrics", "millstream_latency_seconds_count{job_name=\"demo\"");
    wait_until("a breach", || served.breaches().as_array().is_some_and(|rows| !rows.is_empty()));
    demo.signal("INT").exits(0).prints("3,000,000 generated");
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_alerts() {
    let (desk, _running, served) = monitor();
    served.await_words("/metrics", "millstream_latency_seconds_bucket");
    served.await_words("/metrics", "millstream_busy_ratio");
    desk.write("metrics.txt", served.get("/metrics", "").1);
    for args in ["check metrics", "check rules alerts.yml", "test rules alerts.test.yml"] {
        let mut promtool = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/promtool"));
        promtool.args(args.split(' ')).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../prometheus"));
        promtool.stdin(File::open(desk.path("metrics.txt")).unwrap());
        Running::start(promtool).wait().exits(0);
    }
}
