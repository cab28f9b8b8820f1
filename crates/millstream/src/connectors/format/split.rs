//! Cuts bytes into lines of a bounded length.

use serde::{Deserialize, Serialize};

use super::{BYTE_ORDER_MARK, MAX_RECORD, MAX_RECORD_CEILING, reject_long};
use crate::connect::{Chunk, Intake};

/// The stored state of the decoders that read one record from each line. Not exported.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LineState {
    /// How many lines of the file have been used.
    lines: u64,
    /// The next bytes are the rest of a line that was rejected as too long.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    skipping: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Splitter {
    pub(super) state: LineState,
    max: usize,
    /// How many unused bytes are known to hold no line end, so that a long line is searched only once.
    searched: usize,
}

impl Splitter {
    pub(super) fn new() -> Self {
        Self { state: LineState::default(), max: MAX_RECORD, searched: 0 }
    }

    pub(super) fn set_max(&mut self, bytes: usize) {
        self.max = bytes.min(MAX_RECORD_CEILING);
    }

    pub(super) fn restore(&mut self, state: LineState) {
        (self.state, self.searched) = (state, 0);
    }

    /// Gives `parse` each whole line without its end, and returns how many bytes that used.
    #[inline]
    pub(super) fn split<T>(
        &mut self,
        chunk: Chunk<'_>,
        intake: &mut Intake<T>,
        parse: impl Fn(&[u8]) -> Result<Option<T>, String>,
    ) -> usize {
        let bytes = chunk.bytes();
        let mut used = 0;
        while used < bytes.len() && intake.room() > 0 {
            let rest = &bytes[used..];
            let from = std::mem::take(&mut self.searched).min(rest.len());
            let end = memchr::memchr(b'\n', &rest[from..]).map(|at| from + at);
            let line = &rest[..end.unwrap_or(rest.len())];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let whole = end.is_some() || chunk.is_last();
            if self.state.skipping {
                self.state.skipping = !whole;
            } else if line.len() > self.max {
                self.state = LineState { lines: self.state.lines + 1, skipping: !whole };
                reject_long(intake, self.state.lines, line, self.max);
            } else if whole {
                self.state.lines += 1;
                let line =
                    if self.state.lines == 1 { line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line) } else { line };
                match parse(line) {
                    // A CR within a line is text, but a file with those and no LF at all was saved with CR line ends.
                    _ if end.is_none() && self.state.lines == 1 && line.contains(&b'\r') => {
                        intake.reject(1, line, "lines must end in LF or CRLF, not in CR alone");
                    }
                    Ok(Some(event)) => intake.push(self.state.lines, event),
                    Ok(None) => {}
                    Err(cause) => intake.reject(self.state.lines, line, cause),
                }
            } else {
                self.searched = rest.len();
                break;
            }
            used += end.map_or(rest.len(), |end| end + 1);
        }
        used
    }
}
