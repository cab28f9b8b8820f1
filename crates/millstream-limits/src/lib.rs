//! A trading limits monitor on FIX order flow.

mod generate;
mod limits;
mod table;

pub use generate::Generator;
pub use limits::{Limit, Limits, UnmatchedRow};
pub use table::TableError;
