//! Tells a header from a title, and matches its names to the fields of the event's type.

use csv::ByteRecord;
use serde::de::{self, DeserializeOwned, Visitor};

use super::row::{Cut, Cutter};

const SEPARATORS: &[u8] = b",;\t|";

/// The names that a struct's fields go by. Other types, such as maps and tuples, have none.
pub(super) fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields: &'static [&'static str] = &[];
    // The probe always fails, once it has been told the names.
    let _ = T::deserialize(Probe(&mut fields));
    fields
}

struct Probe<'a>(&'a mut &'static [&'static str]);

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only a probe"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

pub(super) enum Found {
    /// A header with this separator and this length.
    Header(u8, usize),
    /// A line that stands above the header.
    Title,
    Unfinished,
}

/// Tries each separator on the row at the start of `bytes`.
pub(super) fn find(bytes: &[u8], last: bool, separator: Option<u8>, fields: &[&'static str]) -> Found {
    let (mut best, mut found) = (0, Found::Title);
    for &separator in separator.as_ref().map_or(SEPARATORS, std::slice::from_ref) {
        let mut cutter = Cutter::new(separator);
        match cutter.cut(bytes, last) {
            Cut::Unfinished => return Found::Unfinished,
            Cut::Row(len) if score(&cutter, fields) > best => {
                (best, found) = (score(&cutter, fields), Found::Header(separator, len));
            }
            _ => {}
        }
    }
    found
}

/// How well the cells serve as a header, or 0 if they are none.
fn score(cutter: &Cutter, fields: &[&'static str]) -> usize {
    let filled = cutter.cells.iter().filter(|cell| !cell.is_empty()).count();
    if fields.is_empty() {
        return filled;
    }
    let named = cutter.cells.iter().filter(|cell| field_for(cell, fields).is_some()).count();
    // One name beside other text is more likely a title, such as `Account,ACME`.
    if named >= fields.len().min(filled).min(2) { named } else { 0 }
}

/// The header's cells as the event's type spells them.
pub(super) fn columns(cutter: &Cutter, fields: &[&'static str]) -> Result<ByteRecord, String> {
    let mut columns = ByteRecord::new();
    let mut taken = std::collections::HashSet::new();
    for cell in cutter.cells.iter().take(cutter.width()) {
        let field = field_for(cell, fields);
        let name = field.map_or(cell, str::as_bytes);
        if (field.is_some() || fields.is_empty()) && !taken.insert(name) {
            return Err(format!("the header names the column {:?} twice; remove one", String::from_utf8_lossy(name)));
        }
        columns.push_field(name);
    }
    Ok(columns)
}

fn field_for(cell: &[u8], fields: &[&'static str]) -> Option<&'static str> {
    let cell = std::str::from_utf8(cell).ok()?;
    let exact = fields.iter().find(|&&field| field == cell);
    exact.or_else(|| fields.iter().find(|field| letters(field).eq(letters(cell)))).copied()
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|&c| !c.is_whitespace() && !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
}
