//! `limits run` and `limits publish` with topics.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::broker::{Broker, value};
use crate::desk::{Desk, assert_same_answers, flow, json, undisturbed};

const ORDER: &str = "8=FIX.4.4|35=D|49=DESK|56=VENUE|1=ALDER|55=AAA|54=1|38=5|11=A|10=000|";

#[test]
#[ignore = "needs a broker"]
fn each_case_gives_the_same_book_from_a_topic_as_from_its_file() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../millstream-limits/tests/monitor/cases");
    let logs = fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path());
    let logs = Vec::from_iter(logs.filter(|path| path.extension().is_some_and(|extension| extension == "fix")));
    assert!(logs.len() > 10);
    for (number, log) in logs.iter().enumerate() {
        fs::copy(log, desk.path("orders.fix")).unwrap();
        let (topic, run) = (broker.url(&number.to_string()), "limits run --default-limit 100");
        let from_file = desk.run(&format!("{run} --orders orders.fix --book file.csv"));
        let code = from_file.status.code().unwrap();
        desk.run(&format!("limits publish --orders orders.fix --to {topic} --partitions 2")).exits(code);
        let from_topic = desk.run(&format!("{run} --orders {topic} --until-end --book topic.csv")).exits(0);
        assert!(desk.read("file.csv").lines().count() > 1);
        assert_eq!(desk.read("topic.csv"), desk.read("file.csv"), "{}", log.display());
        assert_same_answers(&from_topic.stdout, &from_file.stdout);
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_file_is_answered_in_a_topic_and_a_later_run_goes_on() {
    let (broker, desk, messages) = (Broker::new(), Desk::new(), flow(2000));
    let run = format!("limits run --orders orders.fix --default-limit 1500 --emit breaches {}", broker.job("state"));
    let run = format!("{run} --out {}", broker.make("out", 1));
    for part in messages.chunks(1000) {
        desk.append("orders.fix", part.concat());
        desk.run(&run).exits(0).says("read 1,000 order messages");
    }
    let expected = Vec::from_iter(undisturbed(&messages).lines().map(json));
    let expected = expected.iter().filter(|answer| answer["breaches"].as_array().is_some_and(|all| !all.is_empty()));
    let expected = Vec::from_iter(expected.map(|answer| (answer["sequence"].as_u64(), answer["breached"].as_bool())));
    let found = Vec::from_iter(broker.evaluations("out").iter().map(|one| (Some(one.sequence), Some(one.breached))));
    assert!(!found.is_empty() && found == expected);
}

#[test]
#[ignore = "needs a broker"]
fn a_topic_of_fix_is_answered_as_its_log_would_be() {
    let (broker, desk, messages) = (Broker::new(), Desk::new(), flow(600));
    let run = format!("limits run --orders {} --orders-format fix --until-end", broker.make("fix", 1));
    let run = format!("{run} --default-limit 1500 --workers 2 --out out.jsonl --rejects bad.jsonl --state state");
    let records = Vec::from_iter(messages.iter().map(|message| value(message.trim_end())));
    broker.write("fix", &records[..300]);
    desk.run(&run).exits(0).says("read 300 records");
    broker.write("fix", &[&records[300..], &[value("no FIX here")]].concat());
    desk.run(&run).exits(3).says("read 301 records").says("1 message, in bad.jsonl");

    assert_same_answers(&desk.read("out.jsonl"), &undisturbed(&messages));
    let letter = json(&desk.read("bad.jsonl"));
    assert!(letter["offset"] == 600 && letter["message"] == "no FIX here", "{letter}");
}

#[test]
#[ignore = "needs a broker"]
fn a_bad_record_is_a_dead_letter_with_its_bytes_and_place() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let [orders, out, dead] = ["orders", "out", "dead"].map(|topic| broker.make(topic, 1));
    let events = broker.events_of(&format!("{ORDER}\n{}\n", ORDER.replace("11=A", "11=B")));
    let garbage = b"\xff\xff\x00\xc3";
    broker.write("orders", &[events[0].clone(), value(garbage), (Some("ALDER".into()), None), events[1].clone()]);
    let run = format!("limits run --orders {orders} --out {out} --rejects {dead} --until-end {}", broker.job("state"));
    desk.run(&run).exits(3).says("read 4 records").says(&format!("2 messages, in {dead}"));
    desk.run(&run).exits(0).says("read 0 records");

    assert_eq!(Vec::from_iter(broker.evaluations("out").into_iter().map(|answer| answer.open_buy)), ["5", "10"]);
    let letters = broker.read("dead").into_iter().map(|(_, value)| String::from_utf8(value.unwrap()).unwrap());
    let [bad, tombstone] = &Vec::from_iter(letters.map(|letter| json(&letter)))[..] else { panic!("two were bad") };
    assert!(bad["topic"] == broker.name("orders") && bad["partition"] == 0 && bad["offset"] == 1, "{bad}");
    assert_eq!(BASE64_STANDARD.decode(bad["base64"].as_str().unwrap()).unwrap(), garbage);
    assert!(tombstone["offset"] == 2 && tombstone["reason"].as_str().unwrap().contains("tombstone"), "{tombstone}");
}

#[test]
#[ignore = "needs a broker"]
fn a_dead_letter_fits_its_topic_and_shows_no_password() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let [orders, dead] = ["orders", "dead"].map(|topic| broker.make(topic, 1));
    broker.write("orders", &[value(vec![0xff; 800_000]), value("8=FIX.4.4|35=A|554=hunter2|10=000|")]);
    let run = format!("limits run --orders {orders} --until-end");
    desk.run(&run).exits(3).says("needs --orders-format fix").says("554=***");
    desk.run(&format!("{run} --rejects {dead} {}", broker.job("state"))).exits(3);

    let letters = broker.read("dead").into_iter().map(|(_, value)| String::from_utf8(value.unwrap()).unwrap());
    let [large, logon] = &Vec::from_iter(letters.map(|letter| json(&letter)))[..] else { panic!("two were bad") };
    assert_eq!(large["length"], 800_000);
    let logon = BASE64_STANDARD.decode(logon["base64"].as_str().unwrap()).unwrap();
    assert_eq!(logon, b"8=FIX.4.4|35=A|554=***|10=000|");
}

#[test]
#[ignore = "needs a broker"]
fn a_lost_folder_is_refused_also_where_the_log_was_in_it() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let run = format!("limits run --orders {} --orders-format fix --until-end", broker.make("fix", 1));
    let run = format!("{run} {}", broker.job("state"));
    broker.write("fix", &[value(ORDER)]);
    desk.run(&run).exits(0).says("read 1 record");
    std::fs::remove_dir_all(desk.path("state")).unwrap();
    desk.run(&run).exits(1).says("from another state folder");
    desk.run(&format!("{run} --start-at 0=0")).exits(0).says("read 1 record");
}

#[test]
#[ignore = "needs a broker"]
fn a_first_start_begins_where_it_is_told() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let run = format!("limits run --orders {} --orders-format fix --until-end", broker.make("fix", 1));
    let orders = Vec::from_iter((0..5).map(|id| value(ORDER.replace("11=A", &format!("11={id}")))));
    broker.write("fix", &orders[..3]);
    let first = format!("{run} --start-at latest {}", broker.job("state"));
    desk.run(&first).exits(0).says("read 0 records");
    broker.write("fix", &orders[3..]);

    let group = format!("group:millstream-{}", broker.job("state").split(' ').nth(1).unwrap());
    let starts = [("earliest", 5), ("0=1", 4), ("2001-01-01T00:00:00+01:00", 5), ("2200-01-01T00:00Z", 0), (&group, 2)];
    for (start, answers) in starts {
        assert_eq!(desk.run(&format!("{run} --start-at {start}")).exits(0).stdout.lines().count(), answers, "{start}");
    }
    desk.run(&format!("{run} --start-at 0=6")).exits(1).says("cannot start at offset 6");
    desk.run(&first).exits(0).says("read 2 records");
}

#[test]
#[ignore = "needs a broker"]
fn a_wrong_topic_or_log_is_named_and_costs_nothing() {
    let (broker, desk) = (Broker::new(), Desk::new());
    let missing = broker.url("missing");
    desk.write("notes.txt", "no FIX in here\n");
    desk.run(&format!("limits publish --orders notes.txt --to {missing}")).exits(1).says("no FIX");
    desk.run(&format!("limits run --orders {missing} --out notes.txt")).exits(1).says("has no topic");
    assert_eq!(desk.read("notes.txt"), "no FIX in here\n");
    desk.write("orders.fix", ORDER);
    let run = format!("limits run --orders orders.fix --out {missing} {}", broker.job("state"));
    desk.run(&run).exits(1).says("has no topic");
}
