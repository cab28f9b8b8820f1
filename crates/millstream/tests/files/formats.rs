//! What each format accepts, rejects and writes.

use std::collections::BTreeMap;
use std::io::Read;

use millstream::connect::{Decoder, Encoder};
use millstream::format::{Csv, JsonLines, Lines};
use millstream::{Config, Failure, Job, stdio};
use serde::{Deserialize, Serialize};

use crate::support::{assert_says, decode, run};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    account: String,
    unit_price: i64,
}

fn orders() -> [Order; 2] {
    [Order { account: "ada".into(), unit_price: 5 }, Order { account: "b, c".into(), unit_price: -2 }]
}

fn places(failures: &[Failure]) -> Vec<(u64, &str)> {
    failures.iter().map(|it| (it.origin().offset(), std::str::from_utf8(it.input()).unwrap())).collect()
}

#[test]
fn csv_as_people_save_it_gives_the_same_rows() {
    for saved in [
        "account,unit_price\nada,5\n\"b, c\",-2\n",
        "\u{feff}\"account\",\"unit_price\"\r\n\"ada\",\"5\"\r\n\"b, c\",\"-2\"",
        "account,unit_price\rada,5\r\"b, c\",-2\r",
        "sep=;\nACCOUNT;Unit Price\nada;5\nb, c;-2\n",
        "unitPrice\tNote\tAccount\n5\t\tada\n-2\tlate\tb, c\n",
        "account | unit-price\nada | 5\nb, c | -2\n",
        "account, unit_price\n ada , 5\n \"b, c\" , -2\n",
        "Orders,,\nAccount,ACME,\n,,\n\naccount,unit_price,\nada,5,\n,,\n  \n\"b, c\",-2,\n\n",
        "account,unit_price\nada,5\n\u{feff}account,unit_price\n\"b, c\",-2\n",
    ] {
        let (rows, failures) = decode(saved, Csv::<Order>::new()).unwrap();
        assert_eq!((&rows[..], places(&failures)), (&orders()[..], vec![]), "{saved:?}");
    }
}

#[test]
fn a_bad_csv_row_is_rejected_alone() {
    let text = "account,unit_price\r\n\"two\nlines\",five\r\n\"open,1\nada,5\nx,1,2\ny\n\"b, c\",-2\n\"end,3";
    let (rows, failures) = decode(text, Csv::<Order>::new()).unwrap();
    assert_eq!(rows, orders());
    assert_eq!(
        places(&failures),
        [(2, "\"two\nlines\",five"), (4, "\"open,1"), (6, "x,1,2"), (7, "y"), (9, "\"end,3")]
    );
    assert_says(&failures[0], &["column unit_price, \"five\""]);
    assert_says(&failures[1], &["closing quote"]);
    assert_says(&failures[2], &["the header has 2 cells, and this row has 3"]);
}

#[test]
fn a_csv_file_without_a_usable_header_fails() {
    let error = |bytes: &[u8]| decode(bytes, Csv::<Order>::new()).unwrap_err();
    assert_says(error(b"acount,unit_price\nada,5\n"), &["no header", "account, unit_price"]);
    assert_says(error(b"account,unit_price,Account\n"), &["line 1", "\"account\" twice"]);
    assert_says(error(b"\xff\xfea\0c\0"), &["line 1", "save the file as UTF-8"]);
    assert_eq!(decode("\n,,\n", Csv::<Order>::new()).unwrap().0, []);
}

#[test]
fn csv_gives_a_map_the_names_as_written() {
    let (rows, _) = decode("A b;c\n1;2\n", Csv::<BTreeMap<String, u8>>::new()).unwrap();
    assert_eq!(rows, [BTreeMap::from([("A b".into(), 1), ("c".into(), 2)])]);
}

#[test]
fn csv_reads_a_spreadsheets_booleans_and_leaves_text_alone() {
    let text = "a,b,c\nTRUE,TRUE,False\nyes,,\n";
    let (rows, failures) = decode(text, Csv::<(bool, String, Option<bool>)>::new()).unwrap();
    assert_eq!(rows, [(true, "TRUE".to_owned(), Some(false))]);
    assert_says(&failures[0], &["line 3", "column a, \"yes\""]);
}

#[test]
fn a_file_with_cr_line_ends_is_not_taken_for_one_line() {
    let (lines, failures) = decode("one\rtwo\r", Lines::new()).unwrap();
    assert_eq!(lines, [""; 0]);
    assert_says(&failures[0], &["not in CR alone"]);
    assert_eq!(decode("1%\r2%\n3%\r4%", Lines::new()).unwrap().0, ["1%\r2%", "3%\r4%"]);
}

#[test]
fn csv_keeps_text_from_becoming_a_formula() {
    let mut out = Vec::new();
    let row = ("=A1", "+1+1", "-2+3", "@SUM(1,2)", "\t=1", " =1", "a=1", "-5", -1.5e-9, "-0.25");
    Csv::new().encode(&row, &mut out).unwrap();
    assert_eq!(out, b"'=A1,'+1+1,'-2+3,\"'@SUM(1,2)\",\"'\t=1\",\"' =1\",a=1,-5,-1.5e-9,-0.25\n");
}

#[test]
fn json_lines_skips_blanks_and_rejects_bad_lines() {
    let text = "\u{feff}{\"account\":\"ada\",\"unit_price\":5}\r\n \r\n{\n{}\n{\"unit_price\":-2,\"account\":\"b, c\"}";
    let (events, failures) = decode(text, JsonLines::<Order>::new()).unwrap();
    assert_eq!(events, orders());
    assert_eq!(places(&failures), [(3, "{"), (4, "{}")]);
    assert_says(&failures[0], &["one whole JSON value"]);
    assert_says(&failures[1], &["missing field `account` at column 2"]);
}

#[test]
fn lines_rejects_what_is_not_text() {
    let (lines, failures) = decode(b"caf\xe9\nok\nu\0t\0f\0\n", Lines::new()).unwrap();
    assert_eq!(lines, ["ok"]);
    assert_eq!(failures[0].input(), b"caf\xe9");
    assert_says(&failures[0], &["line 1", "byte 4 (0xe9) is not UTF-8"]);
    assert_says(&failures[1], &["line 3", "byte 2 (0x00)"]);
}

#[test]
fn lines_writes_one_line_for_one_event() {
    let mut out = Vec::new();
    Lines::new().encode(&"a\r\nb", &mut out).unwrap();
    assert_eq!(out, b"a\\r\\nb\n");
}

#[test]
fn an_endless_record_stops_the_job() {
    fn error(start: &'static str, decoder: impl Decoder) -> String {
        let job = Job::new("endless");
        job.read("in", stdio::reader("input", start.as_bytes().chain(std::io::repeat(b'x')), decoder))
            .stream()
            .discard();
        job.run(Config::in_memory()).err().unwrap().to_string()
    }
    assert_says(error("", Lines::new()), &["line 1", "longer than 1048576 bytes"]);
    assert_says(error("1\n", JsonLines::<u8>::new()), &["line 2", "longer than 1048576 bytes"]);
    assert_says(error("", Csv::<Order>::new()), &["line 1", "no header ends within 1048576 bytes"]);
    assert_says(error("account,unit_price\n\"a\n", Csv::<Order>::new()), &["line 2", "quote is not closed"]);
}

#[test]
fn reading_goes_on_after_a_long_line() {
    let input = std::io::repeat(b'x').take(5 << 20).chain(&b"\nnext\n"[..]);
    let (lines, failures) = run(stdio::reader("input", input, Lines::new()), Config::in_memory()).unwrap();
    assert_eq!(lines, ["next"]);
    assert_eq!(places(&failures), [(1, &*"x".repeat(4096))]);
}
