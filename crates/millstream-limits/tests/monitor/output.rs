//! Limits, answers as JSON, and the book.

use millstream_limits::{AnswerJson, Book, Flag, Limits};

use crate::support::{Setup, encoded, log, run};

fn with_limits(csv: &str) -> Setup {
    Setup {
        limits: Limits::parse(format!("account,symbol,max_position\n{csv}").as_bytes()).unwrap(),
        ..Setup::default()
    }
}

#[test]
fn an_answer_has_the_documented_form() {
    let run = with_limits("*,*,500.00").run(log(["D 11=A 1=ALDER 55=AAA 38=1000 60=20260303-14:30:01.000"]));
    assert_eq!(
        encoded(AnswerJson::new(), &run.answers),
        concat!(
            r#"{"sequence":0,"time_ns":1772548201000000000,"order_id":"A","account":"ALDER","symbol":"AAA","#,
            r#""position":"0","open_buy":"1000","open_sell":"0","breached":true,"breaches":[{"kind":"max_position","#,
            r#""rule_id":"","scope":"pair","value":"1000","limit":"500","status":"new"}],"flags":[],"#,
            r#""limits_version":1,"gross_exposure":"","net_exposure":"","undecided":[]}"#,
            "\n"
        )
    );
}

#[test]
fn json_escapes_names_and_writes_plain_decimals() {
    let run = with_limits("X,Y,1").run(log([
        "8 11=\"\\\t 1=é 54=2 150=F 38=0.50 32=0.000000010 14=0.00000001",
        "8 11=\"\\\t 150=H 39=4 14=0.000",
    ]));
    let json = encoded(AnswerJson::new(), &run.answers);
    let lines: Vec<serde_json::Value> = json.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let texts =
        |line: usize| ["order_id", "account", "position", "open_sell"].map(|name| lines[line][name].as_str().unwrap());
    assert_eq!(texts(0), ["\"\\\t", "é", "-0.00000001", "0.49999999"]);
    assert_eq!(texts(1)[2..], ["0", "0"]);
    assert_eq!(lines[0]["flags"], serde_json::json!(["unknown_order", "no_limit"]));
}

#[test]
fn the_worst_case_breaches_above_its_limit_and_buys_never_net_against_sells() {
    let setup = with_limits("ACME,IBM,100");
    let log = log([
        "D 11=A 38=100",
        "D 11=B 38=100 54=2",
        "D 11=C 38=0.5",
        "8 11=A 150=F 32=100",
        "8 11=C 150=4",
        "D 11=D 38=101 54=2",
    ]);
    let run = setup.run(&log);
    let breaches = run.answers.iter().map(|answer| {
        let breach = answer.breaches().first();
        (
            answer.breached(),
            breach.map(|breach| format!("{} {}", breach.status().name(), breach.value().unwrap().normalize())),
        )
    });
    let expected = [
        (false, ""),
        (false, ""),
        (true, "new 100.5"),
        (true, "continuing 100.5"),
        (false, "cleared 100"),
        (true, "new 101"),
    ];
    assert_eq!(
        breaches.map(|(breached, text)| (breached, text.unwrap_or_default())).collect::<Vec<_>>(),
        expected.map(|(breached, text)| (breached, text.to_owned()))
    );
    assert_eq!(setup.run_harshly(&log).answers, run.answers);
    assert!(Book::of(&run.outcome).unwrap().pairs_in_breach().eq([("ACME", "IBM")]));
}

#[test]
fn a_pair_with_no_row_is_flagged_and_a_row_with_no_pair_is_listed() {
    let setup = with_limits("ACME,700,5\nACME,IBM,unlimited\nACME,SAP,0");
    let run = setup.run(log(["D 11=A 55=0700 38=9", "D 11=B 38=9", "D 11=C 55=SAP 38=0.1"]));
    let judged: Vec<_> =
        run.answers.iter().map(|answer| (answer.flags().contains(Flag::NoLimit), answer.breached())).collect();
    assert_eq!(judged, [(true, false), (false, false), (false, true)]);
    let unmatched = setup.limits.unmatched_rows(Book::of(&run.outcome).unwrap().pairs());
    assert_eq!(unmatched.iter().map(ToString::to_string).collect::<Vec<_>>(), ["row 2 (ACME, 700)"]);
}

#[test]
fn the_book_is_sorted_by_bytes_and_holds_no_formula() {
    let names = [("b", "x"), ("B", "=1+1"), ("B", "a,\"b\""), ("@x", "-y"), ("B", "+z")];
    let run = run(log(names
        .iter()
        .enumerate()
        .map(|(id, (account, symbol))| format!("8 11={id} 1={account} 55={symbol} 54=2 150=F 32=1"))));
    assert_eq!(
        run.rows(),
        ["'@x,'-y,-1,0,0", "B,'+z,-1,0,0", "B,'=1+1,-1,0,0", "B,\"a,\"\"b\"\"\",-1,0,0", "b,x,-1,0,0"]
    );
}
