//! The log: a row of segment files, each a header and then one checksummed frame for each commit.

mod frame;
pub(super) mod payload;
mod segment;
mod writer;

pub(super) use segment::{Segment, file_name, first_commit, latest_records};
pub(super) use writer::Writer;
