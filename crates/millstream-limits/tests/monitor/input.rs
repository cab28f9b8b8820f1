//! The forms of log that the reader accepts.

use millstream_limits::FixOptions;

use crate::support::{Setup, fix, framed, log, run};

const ORDER: &str = "D 11=A 38=100";
const FILL: &str = "8 11=A 150=F 32=30 14=30";

/// The input gives the book of `ORDER` and `FILL`, with right lengths and checksums.
#[track_caller]
fn reads_cleanly(input: impl AsRef<[u8]>) {
    let run = run(&input);
    let shown = String::from_utf8_lossy(input.as_ref());
    assert_eq!((run.rows(), run.reasons()), (vec!["ACME,IBM,30,70,0".to_owned()], vec![]), "{shown:?}");
    assert_eq!((run.counts().wrong_lengths(), run.counts().wrong_checksums()), (0, 0), "{shown:?}");
}

#[test]
fn each_message_has_its_own_separator() {
    let separators = [
        "\x01", "|", ";", "^", " ", "^A", " | ", "| ", "<SOH>", "␁", r"\u0001", r"\x01", "\t", ",", "~", "[SOH]",
        r"\001", ", ",
    ];
    for (one, other) in separators.iter().zip(separators.iter().rev()) {
        reads_cleanly(format!("{}\n{}\n", fix(ORDER).replace('\x01', one), fix(FILL).replace('\x01', other)));
    }
}

#[test]
fn a_separator_inside_a_value_is_part_of_it() {
    let order = framed("FIX.4.2", "35=D\x0149=C\x0111=A\x0158=no; not a field\x0155=BRK B\x0154=1\x0138=5\x01");
    for separator in [" ", ";"] {
        let run = Setup::with(FixOptions::new().strict()).run(order.replace('\x01', separator));
        assert_eq!(run.rows(), ["C,BRK B,0,5,0"]);
    }
}

#[test]
fn text_around_and_between_messages_is_passed_over() {
    let (order, fill) = (fix(ORDER), fix(FILL));
    let (bare_order, bare_fill) = (order.trim_end_matches('\x01'), fill.trim_end_matches('\x01'));
    reads_cleanly(format!("20260303-14:30:01.123 : {order}\r\nINFO 8=FIX.4.4 is up\r\n\r\n<in> ({fill}) 12 us\r\n"));
    reads_cleanly(format!("\u{feff}{bare_order})\n1772548201{bare_fill}"));
    reads_cleanly(format!("{order}{fill}"));
    reads_cleanly(format!("{bare_order}{bare_fill}"));
    reads_cleanly(format!("{order}\r{fill}\r"));
}

#[test]
fn a_text_starts_no_message() {
    let quoted = fix("D 11=Z 38=999").replace('\x01', "|");
    for text in ["FIX.4.4", "FIX", "see 8=FIX.4.4", &quoted[2..], &format!("cannot read {quoted}"), "two\nlines"] {
        let fill =
            framed("FIX.4.4", &format!("35=8\x0158={text}\x0149=VENUE\x0156=DESK\x0111=A\x01150=F\x0132=30\x01"));
        reads_cleanly(fix(ORDER) + &fill);
    }
}

#[test]
fn a_value_that_is_fix_starts_no_message() {
    assert_eq!(run(log(["D 11=A 55= 48=FIX 52=20260303-14:30:09 38=1"])).rows(), ["ACME,FIX,0,1,0"]);
}

#[test]
fn any_version_is_read() {
    for version in ["FIX.4.0", "FIXT.1.1", "FIX.5.0SP2"] {
        reads_cleanly(log([&format!("{ORDER} 8={version}"), FILL]));
    }
}

#[test]
fn data_fields_go_by_their_length() {
    let data = format!("x\x0138=7\x0110=000\x01\n{}", fix("D 11=Z 38=999"));
    for (length_tag, tag) in [(95, 96), (354, 355), (212, 213)] {
        let body = format!(
            "35=D\x01{length_tag}={}\x01{tag}={data}\x0149=DESK\x0156=VENUE\x011=ACME\x0111=A\x0155=IBM\x0154=1\x0138=100\x01",
            data.len()
        );
        let log = framed("FIX.4.4", &body) + &fix(FILL);
        for separator in ["\x01", "|", "^A"] {
            reads_cleanly(log.replace('\x01', separator));
        }
    }
    reads_cleanly(log(["D 354=9999 355=wrong 11=A 38=100", FILL]));
}

#[test]
fn what_is_not_needed_is_skipped() {
    reads_cleanly(log([
        "0",
        "W 268=2 269=0 270=x 38=-1",
        "U7 11=A",
        "D 11=A 38=100 9999=a=b 38=5 55=IBM 55=SAP",
        FILL,
    ]));
    let run = run(log(["0", "0"]));
    assert_eq!((run.counts().messages(), run.counts().order_messages()), (2, 0));
}

#[test]
fn names_that_are_not_utf8_are_latin1() {
    let run = run(b"8=FIX.4.2|35=D|11=\xfe|1=M\xfcller|55=X|54=1|38=1|58=\xff\x00|10=0|8=FIX.4.2|35=D|11=\xff|1=M\xc3\xbcller|55=X|54=1|38=2|10=0|");
    assert_eq!(run.rows(), ["Müller,X,0,3,0"]);
}

#[test]
fn wrong_lengths_and_checksums_are_counted_unless_strict() {
    let body = "35=D|49=C|55=X|54=1|38=1";
    let log = format!(
        "8=FIX.4.4|9=0|{body}|11=A|10=0|\n8=FIX.4.4|{body}|11=B|10=141|\n8=FIX.4.4|9=0030|{body}|11=C|10=226|\n\
         8=FIX.4.4|9=0030|{body}|11=D|10=201|\n8=FIX.4.4|9=999|35=0|10=0|\n"
    );
    let run = run(&log);
    assert_eq!(run.rows(), ["C,X,0,4,0"]);
    assert_eq!((run.counts().wrong_lengths(), run.counts().wrong_checksums()), (3, 3));

    let run = Setup::with(FixOptions::new().strict()).run(&log);
    assert_eq!(
        run.reasons(),
        [
            "1: BodyLength is 0, computed 30; CheckSum is 0, computed 51",
            "2: BodyLength is missing or not a number",
            "3: CheckSum is 226, computed 200",
        ]
    );
    assert_eq!((run.rows(), run.counts().refused()), (vec!["C,X,0,1,0".to_owned()], 3));
}

#[test]
fn time_is_transact_time_else_sending_time_and_order_is_the_files() {
    let run = run(log([
        "D 11=A 38=1 52=20260303-14:30:09 60=20260303-14:30:01.123456789012",
        "D 11=B 38=1 52=20260303-14:30:00.5",
        "D 11=C 38=1 52=20260303-14:29:59 60=yesterday",
        "D 11=D 38=1",
    ]));
    let times: Vec<i64> = run.answers.iter().map(|answer| answer.time().unix_nanos()).collect();
    assert_eq!(times, [1_772_548_201_123_456_789, 1_772_548_200_500_000_000, 1_772_548_199_000_000_000, 0]);
}
