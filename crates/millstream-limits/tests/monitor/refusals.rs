//! The messages and the files that are refused, and what is said of them.

use std::io::{self, Cursor, Read};

use millstream_limits::{RejectJson, RejectText};

use crate::support::{Setup, encoded, fix, log, run};

#[track_caller]
fn failure(input: impl Read + Send + 'static) -> String {
    Setup::default().try_run(input).err().unwrap().to_string()
}

#[test]
fn a_refusal_names_line_and_reason_and_gets_no_answer() {
    let long_id = format!("D 11={} 38=1", "x".repeat(257));
    let cases = [
        ("D 11=A 38=-5", "OrderQty \"-5\" is not a quantity"),
        ("8 11=A 150=F 32=1e3", "LastQty \"1e3\" is not a quantity"),
        ("8 11=A 150=F 14=NaN", "CumQty \"NaN\" is not a quantity"),
        ("8 11=A 150=F 151=-1", "LeavesQty \"-1\" is not a quantity"),
        (
            "D 11=A 38=99999999999999999999999999999999",
            "OrderQty \"99999999999999999999999999999999\" is not a quantity: it is too large or too fine (18 digits on \
             either side of the point, 28 in all)",
        ),
        ("D 11=A", "new order has no OrderQty or CashOrderQty"),
        ("D 38=1", "new order has no ClOrdID"),
        ("D 11=A 38=1 55=", "new order has no Symbol"),
        ("D 11=A 38=1 54=", "new order has no Side"),
        ("D 11=A 38=1 54=8", "side 8 has no single direction"),
        ("D 11=A 38=1 54=BUY", "Side \"BUY\" is not a side"),
        ("D 11=A 38=1 1= 49=", "new order has no Account, and no CompID to stand for it"),
        (&long_id, "ClOrdID is longer than 256 bytes"),
        ("8 11=A 150=F 32=1 55=", "report for an unknown order has no Symbol"),
        ("G 11=B 41=A 38=1 54=7", "side 7 has no single direction"),
    ];
    let run = run(log(cases.iter().map(|(message, _)| *message).chain(["D 11=A 38=1"])));
    let expected: Vec<_> = (1..).zip(cases).map(|(line, (_, reason))| format!("{line}: {reason}")).collect();
    assert_eq!(run.reasons(), expected);
    assert_eq!(run.rows(), ["ACME,IBM,0,1,0"]);
    assert!(run.answers.iter().map(|answer| (answer.sequence(), answer.order_id())).eq([(15, "A")]));
}

#[test]
fn an_order_message_that_is_cut_anywhere_is_refused_and_the_next_is_read() {
    let (order, next) = (fix("D 11=A 38=100 58=hi"), fix("D 11=B 38=1"));
    let cuts = order.find("\x0149=").unwrap()..=order.rfind("10=").unwrap() + 2;
    for between in ["", "\n", "\nINFO other text 10=5\n12:00:01 "] {
        // Cut after `58` or a `5`, it reads as a text: that takes a line end to tell apart.
        let cuts = cuts.clone().filter(|cut| !between.is_empty() || !order[..*cut].ends_with("\x015"));
        let log: String = cuts.clone().map(|cut| format!("{}{between}{next}\n", &order[..cut])).collect();
        let run = run(log);
        let count = cuts.count();
        assert_eq!((run.rejects.len(), run.answers.len(), run.counts().cut_short()), (count, count, count as u64));
        assert!(run.rejects.iter().all(|reject| reject.causes() == ["message ends before tag 10"]));
        assert_eq!(run.rows(), ["ACME,IBM,0,1,0"]);
    }
}

#[test]
fn other_messages_that_are_cut_are_only_counted() {
    let run = run("8=FIX.4.4|9=5|35=0\n8=FIX.4.4 9=5 35=D 11=A 55=X\nnot 54=1 38=1 49=C 10=5\n8=FIX.4.4|9=5|35=D|11=A");
    assert_eq!(run.reasons(), ["2: message ends before tag 10", "4: message ends before tag 10"]);
    assert_eq!(run.counts().cut_short(), 3);
}

#[test]
fn passwords_are_masked_in_every_refusal() {
    let secrets = "554=hunter2 925=hunter3 95=7 96=hunter4";
    let cut = fix(&format!("D 11=A {secrets}"));
    let log = log([
        format!("D 11=A 38=x {secrets}"),
        format!("8 11=A 55= 150=0 {secrets}"),
        "D 11=A 38=1|554=hunter5".to_owned(),
    ]);
    let run = run(log + &cut[..cut.len() - 9]);
    assert_eq!(run.rejects.len(), 4);
    let written = encoded(RejectJson::new(), &run.rejects) + &encoded(RejectText::new(), &run.rejects);
    assert!(!written.contains("hunter") && written.contains("|554=***|925=***|95=7|96=***|"), "{written}");
}

#[test]
fn refusals_are_written_for_files_and_for_terminals() {
    let run = run("\n8=FIX.4.4\x0135=D\x0111=\x1b[2J\x0149=C\x0154=1\x0110=000\x01\n");
    assert_eq!(
        encoded(RejectText::new(), &run.rejects),
        "orders.fix line 2: new order has no Symbol: 8=FIX.4.4|35=D|11=\u{fffd}[2J|49=C|54=1|10=000\n"
    );
    assert_eq!(
        encoded(RejectJson::new(), &run.rejects).trim_end(),
        r#"{"file":"orders.fix","line":2,"reason":"new order has no Symbol","message":"8=FIX.4.4\u000135=D\u000111=\u001b[2J\u000149=C\u000154=1\u000110=000"}"#
    );
}

#[test]
fn a_file_with_no_message_fails_the_job() {
    let order = fix("D 11=A 38=1");
    let listing = order.replace('\x01', "\n").into_bytes();
    let utf16 = order.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let binary = (0..100_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    for input in [listing, utf16, binary] {
        let error = failure(Cursor::new(input));
        assert!(error.contains("no FIX messages found. A log must hold tag=value messages"), "{error}");
    }
    assert!(failure(io::empty()).contains("no FIX messages found: the input is empty"));
}

#[test]
fn an_endless_line_fails_the_job() {
    assert!(failure(io::repeat(b'x')).contains("no FIX messages found in the first 256 MiB"));
    let error = failure(Cursor::new(log(["D 11=A 38=1"])).chain(io::repeat(0)));
    assert!(error.contains("line 2 goes on for more than 256 MiB with no FIX message"), "{error}");
}

#[test]
fn a_message_or_a_line_past_its_bound_is_refused_and_the_next_is_read() {
    let run = run(format!("8=FIX.4.4|35=D|58={}\n{}", "x".repeat(18 << 20), fix("D 11=A 38=1")));
    assert_eq!(
        run.reasons(),
        ["1: message is longer than 1 MiB", "1: more than 16 MiB with no line end and no FIX message"]
    );
    assert_eq!(run.rows(), ["ACME,IBM,0,1,0"]);
}
