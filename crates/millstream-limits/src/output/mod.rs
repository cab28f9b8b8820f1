//! What the monitor writes: `answers` as JSON Lines, `rejects` for a file or a terminal, and the `book` as CSV.
//!
//! It depends on `answer`, `account` and `monitor`.

mod answers;
mod book;
mod rejects;

pub use answers::AnswerJson;
pub use book::{Book, write_book};
pub use rejects::{RejectJson, RejectText};
