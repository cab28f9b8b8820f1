//! Why a table was refused, and where.

use std::fmt;
use std::path::{Path, PathBuf};

/// Why a table, such as the limits file, was refused. It reads
/// `limits.csv row 7, max_position: "5m" is not a plain number`.
#[derive(Clone, Debug)]
pub struct TableError {
    file: Option<PathBuf>,
    row: Option<usize>,
    column: Option<String>,
    cause: String,
}

impl TableError {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { file: None, row: None, column: None, cause: cause.into() }
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self { file: Some(path.to_owned()), ..self }
    }

    pub(crate) fn in_row(self, row: usize) -> Self {
        Self { row: Some(row), ..self }
    }

    pub(crate) fn in_column(self, column: &str) -> Self {
        Self { column: Some(column.to_owned()), ..self }
    }
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.row) {
            (None, None) => return f.write_str(&self.cause),
            (Some(file), None) => write!(f, "{}", file.display())?,
            (None, Some(row)) => write!(f, "row {row}")?,
            (Some(file), Some(row)) => write!(f, "{} row {row}", file.display())?,
        }
        if let Some(column) = &self.column {
            write!(f, ", {column}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for TableError {}

/// A cell as a message shows it: quoted, escaped and short.
pub(crate) fn quoted(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &cell[..end]),
        None => format!("{cell:?}"),
    }
}
