//! The log in files: a row of segment files, each a header and then one checksummed frame for each commit.

mod frame;
mod journal;
mod segment;
mod writer;

pub(super) use journal::{FileJournal, fold, remove_before};
pub(super) use segment::{Segment, file_name, read_tail, segment_numbers};
pub(super) use writer::Writer;
