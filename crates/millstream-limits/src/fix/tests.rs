use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rust_decimal::Decimal;

use super::frame::MAX_MESSAGE;
use super::mask::masked;
use super::value::Times;
use crate::internals::read_in_pieces;
use crate::number::{self, BadNumber};
use crate::{FixOptions, Generator};

/// Bits of logs that bring the reader to its decisions, `|` standing for the separator.
const FRAGMENTS: &[&str] = &[
    "8=FIX.4.4|9=5|35=D|49=C|56=V|11=A|55=IBM|54=1|38=5|",
    "8=FIX.4.2|35=8|49=V|56=C|11=A|150=F|32=1|",
    "8=FIX.4.4|9=5|35=E|49=C|73=2|11=A|55=X|54=1|38=1|11=B|",
    "8=FIXT.1.1|9=0|35=0|",
    "10=128|",
    "10=123",
    "10=0",
    "10=",
    "95=3|96=",
    "95=12|96=",
    "354=40|355=",
    "554=secret|",
    "58=",
    "5",
    "8=FIX",
    "8=F",
    "abc",
    "|",
    "\n",
    "\r\n",
    "38=1",
];

fn tangled_log() -> impl Strategy<Value = Vec<u8>> {
    let separator = prop::sample::select(vec!["\x01", "|", "^A", "^", " ", " | "]);
    let run = (separator, prop::collection::vec(prop::sample::select(FRAGMENTS), 0..14));
    prop::collection::vec(run, 1..4).prop_map(|runs| {
        runs.iter().flat_map(|(separator, parts)| parts.concat().replace('|', separator).into_bytes()).collect()
    })
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_cutting_of_the_input_gives_the_same_messages(
        log in tangled_log(),
        sizes in prop::collection::vec(1..40usize, 1..8),
    ) {
        let options = FixOptions::new();
        let whole = read_in_pieces(&log, [], &options).unwrap();
        prop_assert_eq!(&whole, &read_in_pieces(&log, sizes.into_iter().cycle(), &options).unwrap());
        prop_assert_eq!(&whole, &read_in_pieces(&log, std::iter::repeat(1), &options).unwrap());
    }

    #[test]
    fn numbers_read_as_the_decimal_library_reads_them(text in r"-?0{0,12}[0-9]{1,14}(\.[0-9]{1,14}0{0,12})?") {
        let trimmed = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
        let expected = Decimal::from_str_exact(trimmed).unwrap().normalize();
        prop_assert_eq!(number::decimal(text.as_bytes()).unwrap().to_string(), expected.to_string());
    }

    #[test]
    fn times_read_as_the_calendar_library_writes_them(nanoseconds in 0..i64::MAX) {
        let time = jiff::Timestamp::from_nanosecond(nanoseconds.into()).unwrap();
        let text = time.strftime("%Y%m%d-%H:%M:%S%.f").to_string();
        prop_assert_eq!(Times::default().nanoseconds(text.as_bytes()), Some(nanoseconds));
    }
}

#[test]
fn generated_flow_is_read_whole_and_passes_the_strict_checks() {
    let (mut generator, mut log) = (Generator::new(3), Vec::new());
    (0..2000).for_each(|_| generator.write_next(&mut log));
    let reading = read_in_pieces(&log, [1, 700, 63, 64, 65].into_iter().cycle(), &FixOptions::new().strict()).unwrap();
    assert_eq!(reading.refusals, []);
    assert!(reading.messages.iter().map(|(line, message)| (*line, message.sequence)).eq((0..2000).map(|n| (n + 1, n))));
}

#[test]
fn a_message_that_is_cut_within_a_data_field_does_not_swallow_the_next() {
    for line_end in ["\n", ""] {
        let order = format!("8=FIX.4.4|35=D|49=C|11=A|55=X|54=1|38=1|10=000|{line_end}");
        for length in 30..600 {
            let log = format!("8=FIX.4.4|35=8|49=V|212={length}|213=<cut{line_end}{}", order.repeat(10));
            let reading = read_in_pieces(log.as_bytes(), [7].into_iter().cycle(), &FixOptions::new()).unwrap();
            assert_eq!((reading.messages.len(), reading.refusals.len()), (10, 1), "{log}");
        }
    }
}

#[test]
fn a_message_whose_type_cannot_be_read_is_refused() {
    for log in ["8=FIX.4.4|9=5|49=C|11=A|55=X|54=1|38=1|10=000|", "8=FIX.4.4|35=D |49=C|11=A|55=X|54=1|38=1|10=000|"] {
        assert_eq!(read_in_pieces(log.as_bytes(), [], &FixOptions::new()).unwrap().refusals.len(), 1, "{log}");
    }
}

#[test]
fn the_bound_on_a_message_does_not_swallow_the_next() {
    let next = "8=FIX.4.4|35=D|49=C|11=A|55=X|54=1|38=1|10=000|";
    for length in MAX_MESSAGE - 40..MAX_MESSAGE + 2 {
        let mut log = b"8=FIX.4.4|35=D|58=".to_vec();
        log.resize(length, b'x');
        log.extend_from_slice(next.as_bytes());
        let reading = read_in_pieces(&log, [MAX_MESSAGE - 3, 1, 1, 1, 1], &FixOptions::new()).unwrap();
        assert_eq!((reading.refusals.len(), reading.messages.len()), (1, 1), "{length}");
    }
}

#[test]
fn what_is_not_a_number_is_told_from_what_is_too_long() {
    for text in [".", "-", "1e3", "+1", "1,000", "1.2.3", " 1", "١"] {
        assert_eq!(number::decimal(text.as_bytes()), Err(BadNumber::NotANumber), "{text}");
    }
    for text in ["1000000000000000000", "0.0000000000000000001", "123456789012345.12345678901234"] {
        assert_eq!(number::decimal(text.as_bytes()), Err(BadNumber::TooManyDigits), "{text}");
    }
    assert_eq!(number::decimal(b"5."), Ok(5.into()));
    assert_eq!(number::decimal(b".50"), Ok(Decimal::new(5, 1)));
}

#[test]
fn impossible_times_are_no_times() {
    for text in [
        "20260230-10:00:00",
        "20260303-24:00:00",
        "20260303-10:00:61",
        "99991231-00:00:00",
        "20260303",
        "20260303-10:00:00.",
    ] {
        assert_eq!(Times::default().nanoseconds(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn secrets_are_masked_to_their_end() {
    for (raw, separator, expected) in [
        ("553=me|554=p|w|925=new|10=1", "|", "553=me|554=***|925=***|10=1"),
        ("554=pass word 10=1", " ", "554=*** 10=1"),
        ("95=7|96=a|1=b|c|55=X", "|", "95=7|96=***|55=X"),
        ("95=5^A96=a^A1=b^A55=X", "^A", "95=5^A96=***^A55=X"),
        ("95=99|96=cut sho", "|", "95=99|96=***"),
        ("58=bad logon: 554=pw\x0110=1", "\x01", "58=bad logon: 554=***\x0110=1"),
        (r"553=me\u0001554=pw\u000110=1", r"\u0001", r"553=me\u0001554=***\u000110=1"),
        (r"95=3\x0196=a=b\x0155=X", r"\x01", r"95=3\x0196=***\x0155=X"),
        ("1554=a|296=b", "|", "1554=a|296=b"),
    ] {
        assert_eq!(String::from_utf8(masked(raw.as_bytes(), separator.as_bytes())).unwrap(), expected);
    }
}
