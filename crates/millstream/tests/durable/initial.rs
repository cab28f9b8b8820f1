//! Filling a step's state from JSON Lines.

use millstream::state::{List, Map, Value};
use millstream::{Config, ErrorKind, Stream};

use crate::jobs::{by_word, config, count, counted, dump, run};
use crate::support::{Folder, assert_says};

millstream::state! {
    #[derive(Debug)]
    struct Account {
        total: Value<i64>,
        notes: List<String>,
        held: Map<(String, u8), f64>,
    }
}

fn show(words: Stream<String>) -> Stream<String> {
    let step = by_word(words).process::<Account, _>("accounts").on_event(|account, _, cx| {
        cx.emit(format!("{account:?}"));
        Ok(())
    });
    step.stream()
}

#[test]
fn the_file_is_read_at_the_first_start_alone() {
    let folder = Folder::new();
    folder.write("start", "\u{feff}{\"key\": \"a\", \"value\": 10}\r\n\r\n{\"value\": 20, \"key\": \"b\"}");
    let config = config(&folder).workers(3).initial_state("count", folder.path("start"));
    assert_eq!(run("a c", config.clone(), count).unwrap(), "a11 c1");
    std::fs::remove_file(folder.path("start")).unwrap();
    assert_eq!(run("a c a b", config, count).unwrap(), "a12 b21");
}

#[test]
fn a_step_that_an_upgrade_adds_can_be_filled_and_a_dump_fills_another() {
    let folder = counted();
    let lines = r#"{"key": "a", "piece": "notes", "value": "first"}
        {"key": "a", "piece": "held", "entry": ["IBM", 1], "value": 1.5}
        {"key": "a", "piece": "total", "value": -5}
        {"key": "a", "piece": "notes", "value": "second"}"#;
    folder.write("start", lines);
    let upgraded = config(&folder).initial_state("accounts", folder.path("start"));
    run("a b a", upgraded, |words| show(count(words))).unwrap();

    folder.write("dump", &dump(&folder.path("state"), None));
    let shown = run("a", Config::in_memory().initial_state("accounts", folder.path("dump")), show).unwrap();
    assert_eq!(shown, r#"Account { total: Some(-5), notes: ["first", "second"], held: {("IBM", 1): 1.5} }"#);
}

#[test]
fn a_bad_line_is_named_and_the_mended_file_is_read() {
    let folder = Folder::new();
    let start = |step, line: &str| {
        folder.write("start", &format!("{{\"key\": \"a\", \"piece\": \"total\", \"value\": 1}}\n{line}"));
        run("a", config(&folder).initial_state(step, folder.path("start")), show)
    };
    for (line, why) in [
        ("{", "EOF"),
        (r#"{"key": "a", "piece": "total", "value": 2}"#, "given twice"),
        (r#"{"key": "b", "piece": "total", "value": "x"}"#, "expected i64"),
        (r#"{"key": 5, "piece": "total", "value": 2}"#, "5 is not a key of type text"),
        (r#"{"key": "b", "value": 2}"#, "\"piece\" must be one of"),
        (r#"{"key": "b", "piece": "held", "value": 2}"#, "no \"entry\""),
        (r#"{"key": "b", "piece": "total", "valu": 2}"#, "unknown field `valu`"),
    ] {
        let error = start("accounts", line).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_says(error, &["start line 2", why]);
    }
    assert_says(start("typo", "").unwrap_err(), &["\"typo\"", "no such keyed step"]);
    assert_says(start("accounts", "").unwrap(), &["total: Some(1)"]);
}
