use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const HEADER: &str = "account,symbol,max_position\n";

fn at(number: &str) -> Option<Limit> {
    Some(Limit::At(number.parse().unwrap()))
}

fn load(text: &str) -> Limits {
    Limits::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, expected: &str) {
    let error = Limits::parse(bytes.as_ref()).expect_err(expected).to_string();
    assert!(error.contains(expected), "{error:?} lacks {expected:?}");
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_files_limits() {
    for text in [
        "account;symbol;max_position\r\nACME;IBM;1000\r\nBIRCH;0700;2,5\r\n",
        "account\tsymbol\tmax_position\rACME\tIBM\t1 000\rBIRCH\t0700\t2.5",
        "\u{FEFF}Max Position,SYMBOL,Account\n\"1,000\",IBM,ACME\n2.50,0700,BIRCH\n",
        "account , symbol , max_position\n ACME\u{A0}, \"IBM\" , \"1,000.00\"\nBIRCH,0700\u{200B},2.5\n",
        "sep=;\nLimits, by account;;\nAccount;all\n;;\naccount;symbol;maxPosition\nACME;IBM;1000\n\n;;\nBIRCH;0700;2,5",
        "# account,symbol,max_position\naccount,symbol,max_position\n#ACME,IBM,7\nACME,IBM,1000\nBIRCH,0700,2.5\n",
        "account,symbol,max_position,Notes,Approved by,,\nACME,IBM,1000,\"two\nlines, \"\"x\"\"\",me,,\nBIRCH,0700,2.5\n",
        ",account,symbol,max_position\n0,ACME,IBM,1000.0\n1,BIRCH,0700,2.5\n",
        "account,symbol,max_position\nACME,IBM,1000\n\u{FEFF}account,symbol,max_position\nBIRCH,0700,2.5\n",
    ] {
        let limits = load(text);
        assert_eq!(limits.max_position("ACME", "IBM"), at("1000"), "{text:?}");
        assert_eq!(limits.max_position("BIRCH", "0700"), at("2.5"), "{text:?}");
        assert_eq!(limits.unmatched_rows([("ACME", "IBM"), ("BIRCH", "0700")]), [], "{text:?}");
    }
}

#[test]
fn names_survive_each_encoding() {
    let text = format!("{HEADER}Société Générale,IBM,5\n");
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect();
    let windows = encoding_rs::WINDOWS_1252.encode(&text).0.into_owned();
    for bytes in [text.clone().into_bytes(), windows, utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(Limits::parse(&bytes).unwrap().max_position("Société Générale", "IBM"), at("5"));
    }
    let pound = Limits::parse(&[HEADER.as_bytes(), b"\xA3DESK,IBM,5\n"].concat()).unwrap();
    assert_eq!(pound.max_position("£DESK", "IBM"), at("5"));
}

#[test]
fn a_number_is_read_only_if_it_can_mean_one_thing() {
    let file = |separator: &str, cell: &str| format!("{HEADER}A,B,").replace(',', separator) + &format!("\"{cell}\"");
    for (separator, cell, expected) in [
        (",", "1,000,000", "1000000"),
        (",", "1.000", "1"),
        (",", "0", "0"),
        (",", ".5", "0.5"),
        (";", "1000,50", "1000.5"),
        (";", "1.000.000", "1000000"),
        (";", "1.000,5", "1000.5"),
        (";", "1,000.5", "1000.5"),
        (";", "0,125", "0.125"),
        (";", "1\u{202F}000,125", "1000.125"),
        (";", "1'000", "1000"),
    ] {
        assert_eq!(load(&file(separator, cell)).max_position("A", "B"), at(expected), "{cell}");
    }
    for cell in ["1.23E+11", "5m", "$500", "(500)", "-1", "#N/A", "10,00", "1 00", "1_000", ".", "none", "unlimted"] {
        assert_refused(file(",", cell), &format!("row 2, max_position: {cell:?} is not a plain number"));
    }
    assert_refused(file(";", "1.000"), "\"1.000\" could be 1 or 1000");
    assert_refused(file("\t", "1,500"), "\"1,500\" could be 1.5 or 1500");
    assert_refused(file(",", &"9".repeat(29)), "more than 28 digits");
}

#[test]
fn a_header_that_could_hide_a_limit_is_refused() {
    for (header, expected) in [
        ("account,symbol,max_postion", "row 1: unknown column \"max_postion\"; did you mean max_position?"),
        ("acount,symbol,max_position", "did you mean account?"),
        ("account,symbol,max_position,Max Order Sise", "did you mean max_order_size?"),
        ("account,symbol,max_position,approved limit", "unknown column \"approved limit\""),
        ("account,symbol,max_position,Max Position", "two columns are max_position"),
        ("account,symbol,notes", "no column of limits"),
        ("BIRCH,IBM,5", "no account column"),
    ] {
        assert_refused(format!("{header}\nACME,IBM,5\n"), expected);
    }
}

#[test]
fn a_row_that_could_lose_a_limit_is_refused() {
    for (rows, expected) in [
        ("ACME,IBM,1\n\r\n# x\nACME,IBM,1", "rows 2 and 5 both set ACME, IBM"),
        ("ACME,IBM 1000", "row 2: the row ends before max_position"),
        (",IBM,5", "row 2, account: the cell is empty"),
        ("#N/A,IBM,5", "row 2, account: \"#N/A\" is a formula's error"),
        ("ACME,**,5", "write * for all"),
        ("ACME,IBM,,,5", "\"5\" stands under no header"),
        ("ACME,IBM,1,000", "1,000 is read as two cells"),
        ("ACME,IBM,2,500", "2,500 is read as two cells"),
        ("ACME,IBM,2,500.00", "2,500.00 is read as two cells"),
        ("ACME,IBM,,1000", "the cell is empty, and 1000 stands in the next"),
        ("ACME,IBM,1,\"open\nBIRCH,IBM,2\n", "row 2: a quote opens here"),
        ("ACME,IBM,1,\"\nBIRCH,IBM,2,\"\n", "row 2: a quoted cell runs over"),
        ("ACME,IBM,\n", "no limits in this file"),
        ("", "no limits in this file"),
    ] {
        assert_refused(format!("account,symbol,max_position,notes\n{rows}"), expected);
    }
    assert_refused("account,symbol,max_position,owner\nACME,IBM,2,500", "2,500 is read as two cells");
    assert_refused(format!("ABLE,IBM,5\n{HEADER}ACME,IBM,5"), "row 1: this looks like a limit");
    assert_refused("notes,account,symbol,max_position\n#1 client,ACME,IBM,5", "row 2: the # could begin a note");
}

#[test]
fn what_is_no_table_is_refused() {
    assert_refused("", "no limits in this file");
    assert_refused(b"PK\x03\x04\x14\0", "save this workbook as CSV");
    assert_refused(b"\xD0\xCF\x11\xE0\xA1\xB1", "save this workbook as CSV");
    assert_refused(b"\x1F\x8B\x08\0\0", "not a text file");
    assert_refused("x".repeat(2 << 20), "a row may have at most 1 MiB");
    assert_eq!(Limits::load("/dev/zero").unwrap_err().to_string(), "/dev/zero: a table may have at most 64 MiB");
}

#[test]
fn rows_that_match_nothing_are_listed() {
    let limits = load(&format!("{HEADER}ACME,700,1\nACME,*,2\n*,AAPl,3\n*,*,4\nBIRCH,*,5\n*,AAPL,6\n"));
    let unmatched = limits.unmatched_rows([("ACME", "0700"), ("ACME", "AAPL")]);
    let listed: Vec<String> = unmatched.iter().map(ToString::to_string).collect();
    assert_eq!(listed, ["row 2 (ACME, 700)", "row 4 (*, AAPl)", "row 6 (BIRCH, *)"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_closest_row_that_sets_a_limit_wins(
        rows in prop::collection::btree_map(("[AB*]", "[XY*]"), "|unlimited|[0-9]{1,3}", 0..9),
        default in prop::option::of(0..9u32),
    ) {
        let lines: String = rows.iter().map(|((account, symbol), cell)| format!("{account},{symbol},{cell}\n")).collect();
        let default = default.map(|max| Limit::At(max.into()));
        let limits = load(&format!("{HEADER}Z,Z,1\n{lines}"));
        let limits = default.into_iter().fold(limits, Limits::with_default);
        for (account, symbol) in [("A", "X"), ("B", "Y"), ("C", "X"), ("A", "W"), ("C", "W")] {
            let ranked = [(account, symbol), (account, "*"), ("*", symbol), ("*", "*")];
            let mut cells = ranked.iter().filter_map(|(a, s)| rows.get(&(a.to_string(), s.to_string())));
            let expected = cells.find(|cell| !cell.is_empty()).map(|cell| cell.parse().unwrap());
            prop_assert_eq!(limits.max_position(account, symbol), expected.or(default));
        }
    }
}

/// Every slip of one character outside the names either refuses the file or leaves each pair with a limit.
#[test]
fn no_typo_turns_a_limit_off() {
    let text = "account,symbol,max_position,notes\nA,X,100,one\nB,Y,200,two\nC,Z,300,three\n";
    let pairs = [("A", "X"), ("B", "Y"), ("C", "Z")];
    let in_name = |at: usize| text[at.saturating_sub(1)..=at].contains(char::is_uppercase);
    for at in (0..text.len()).filter(|at| !in_name(*at)) {
        for typed in ["", ",", ";", "\"", " ", "\n", "x", "#", "-", "."] {
            for resume in [at, at + 1] {
                let slipped = format!("{}{typed}{}", &text[..at], &text[resume..]);
                let Ok(limits) = Limits::parse(slipped.as_bytes()) else { continue };
                for (account, symbol) in pairs {
                    assert!(matches!(limits.max_position(account, symbol), Some(Limit::At(_))), "{slipped:?}");
                }
            }
        }
    }
}
