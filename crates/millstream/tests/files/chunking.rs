//! A decoder gives the same however its input is cut, and wherever it is restarted.

use std::fmt::Debug;

use millstream::BoxError;
use millstream::connect::{Chunk, Decoder, Encoder, Intake};
use millstream::format::{Csv, JsonLines, Lines};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde::{Deserialize, Serialize};

use crate::support::{decode, seeded};

/// Shows a decoder a few more bytes each time that it asks. With `restart`, each call goes to a new decoder that has
/// only the stored state of the last.
struct Trickle<D> {
    new: fn() -> D,
    inner: D,
    steps: Vec<usize>,
    shown: usize,
    restart: bool,
}

impl<D: Decoder> Decoder for Trickle<D> {
    type Event = D::Event;
    type State = ();

    fn decode(&mut self, chunk: Chunk<'_>, intake: &mut Intake<D::Event>) -> Result<usize, BoxError> {
        loop {
            if self.restart {
                let stored = serde_json::to_vec(&self.inner.state())?;
                self.inner = (self.new)();
                self.inner.restore(serde_json::from_slice(&stored)?);
            }
            self.steps.rotate_left(1);
            self.shown = chunk.bytes().len().min(self.shown + self.steps[0]);
            let all = self.shown == chunk.bytes().len();
            let used = self.inner.decode(if all { chunk } else { Chunk::new(&chunk.bytes()[..self.shown]) }, intake)?;
            self.shown -= used;
            if used > 0 || all {
                return Ok(used);
            }
        }
    }

    fn state(&self) {}

    fn restore(&mut self, (): ()) {}

    fn next_file(&mut self) {}

    fn end(&mut self, unused: &[u8]) -> Result<(), BoxError> {
        self.inner.end(unused)
    }
}

fn outcome<D: Decoder<Event: Debug>>(bytes: &[u8], decoder: D) -> String {
    match decode(bytes, decoder) {
        Ok((events, failures)) => {
            let failures: Vec<_> = failures.iter().map(|it| (it.origin().offset(), it.input(), it.causes())).collect();
            format!("{events:?} {failures:?}")
        }
        Err(error) => error.to_string(),
    }
}

fn check<D: Decoder<Event: Debug>>(new: fn() -> D, bytes: &[u8], steps: &[usize]) {
    let whole = outcome(bytes, new());
    for restart in [false, true] {
        assert_eq!(outcome(bytes, Trickle { new, inner: new(), steps: steps.to_vec(), shown: 0, restart }), whole);
    }
}

fn soup(pieces: &'static [&'static [u8]]) -> impl Strategy<Value = Vec<u8>> {
    vec(select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    a: String,
    b: String,
}

const BOM: &[u8] = b"\xef\xbb\xbf";
const LINE_PIECES: &[&[u8]] =
    &[b"\n", b"\n", b"\r\n", b"\r", b"1", b"234", b" ", b"[", b"]", b"\xc3\xa9", b"\xff", BOM];
const CSV_PIECES: &[&[u8]] =
    &[b"\n", b"\r\n", b"\r", b",", b",", b";", b"\"", b"\"x\"", b"x", b"y,z\n", b" ", b"a,b\n", b"\xc3\xa9", BOM];

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn lines(bytes in soup(LINE_PIECES), steps in vec(1..6usize, 1..5)) {
        check(|| Lines::new().max_record(6), &bytes, &steps);
    }

    #[test]
    fn json_lines(bytes in soup(LINE_PIECES), steps in vec(1..6usize, 1..5)) {
        check(|| JsonLines::<u64>::new().max_record(6), &bytes, &steps);
    }

    #[test]
    fn csv(header in prop::bool::weighted(0.7), rows in soup(CSV_PIECES), steps in vec(1..6usize, 1..5)) {
        let bytes = [if header { &b"A,B\r\n"[..] } else { b"" }, &rows].concat();
        check(|| Csv::<Row>::new().max_record(14), &bytes, &steps);
    }

    #[test]
    fn lines_are_those_of_the_standard_library(text in "([ab\u{e9} ]|\n|\r\n){0,60}") {
        prop_assert_eq!(decode(&text, Lines::new()).unwrap().0, text.lines().collect::<Vec<_>>());
    }

    #[test]
    fn csv_reads_what_it_wrote(cells in vec(("[xy ,;\"\t\r\n=\u{e9}]{1,6}", "[xy ,\"\n]{0,4}"), 1..8)) {
        let rows: Vec<_> = cells.into_iter().map(|(a, b)| Row { a, b }).collect();
        let (mut csv, mut bytes) = (Csv::new().keep_formulas(), Vec::new());
        csv.header(&rows[0], &mut bytes).unwrap();
        rows.iter().for_each(|row| csv.encode(row, &mut bytes).unwrap());
        prop_assert_eq!(decode(&bytes, Csv::<Row>::new()).unwrap().0, rows);
    }
}
