//! The encoder.

use std::cell::RefCell;
use std::io;

use serde::Serialize;

use super::Csv;
use crate::BoxError;
use crate::connect::Encoder;

pub(super) type Writer = Box<csv::Writer<Scratch>>;

/// `csv::Writer` lends out its target only by shared reference.
#[derive(Default)]
pub(super) struct Scratch(RefCell<Vec<u8>>);

impl io::Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<T: Serialize + 'static> Encoder<T> for Csv<T> {
    fn encode(&mut self, event: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        // A writer that fails holds half a row, so it is put back only after success.
        let mut writer = self.writer.take().unwrap_or_else(|| self.new_writer(false));
        let mut row = serialize(&mut writer, event)?;
        self.copy_row(&row, out);
        row.clear();
        writer.get_ref().0.replace(row);
        self.writer = Some(writer);
        Ok(())
    }

    fn header(&mut self, first: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        // The library writes a header only together with a row, and none for a tuple.
        let both = serialize(&mut self.new_writer(true), first)?;
        let row = serialize(&mut self.new_writer(false), first)?;
        self.copy_row(&both[..both.len().saturating_sub(row.len())], out);
        Ok(())
    }
}

impl<T> Csv<T> {
    fn new_writer(&self, header: bool) -> Writer {
        let mut builder = csv::WriterBuilder::new();
        Box::new(builder.delimiter(self.separator.unwrap_or(b',')).has_headers(header).from_writer(Scratch::default()))
    }

    /// Copies a well-formed row, cell by cell.
    fn copy_row(&self, row: &[u8], out: &mut Vec<u8>) {
        let separator = self.separator.unwrap_or(b',');
        let (mut start, mut in_quotes) = (0, false);
        for (at, &byte) in row.iter().enumerate() {
            in_quotes ^= byte == b'"';
            if !in_quotes && (byte == separator || byte == b'\n') {
                self.copy_cell(&row[start..at], out);
                out.push(byte);
                start = at + 1;
            }
        }
    }

    fn copy_cell(&self, cell: &[u8], out: &mut Vec<u8>) {
        let (content, quoted) = match cell {
            [b'"', content @ .., b'"'] => (content, true),
            // Readers, ours too, drop the spaces around a cell that is not quoted.
            _ => (cell, cell.trim_ascii().len() < cell.len()),
        };
        let quote: &[u8] = if quoted { b"\"" } else { b"" };
        out.extend(quote);
        if self.guard_formulas && is_formula(content) {
            out.push(b'\'');
        }
        out.extend(content);
        out.extend(quote);
    }
}

fn serialize(writer: &mut Writer, event: &impl Serialize) -> Result<Vec<u8>, BoxError> {
    writer.serialize(event)?;
    writer.flush()?;
    Ok(writer.get_ref().0.take())
}

fn is_formula(cell: &[u8]) -> bool {
    match (cell.first(), cell.trim_ascii_start().first()) {
        (Some(b'\t' | b'\r'), _) | (_, Some(b'=' | b'@')) => true,
        (_, Some(b'+' | b'-')) => !std::str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok()),
        _ => false,
    }
}
