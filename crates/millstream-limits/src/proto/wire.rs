//! Protobuf's wire format.

use rust_decimal::Decimal;

use crate::number::push_decimal;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const BYTES: u64 = 2;
const FIXED_32: u64 = 5;

const CUT_SHORT: &str = "it ends in the middle of a field";

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    Fixed32,
}

/// Takes a field's number and value off the front of `input`.
#[inline(always)]
pub(super) fn take_field<'a>(input: &mut &'a [u8]) -> Result<(u64, Value<'a>), &'static str> {
    let key = take_varint(input)?;
    let value = match key & 7 {
        _ if key < 8 => return Err("a field has the number 0"),
        VARINT => Value::Varint(take_varint(input)?),
        FIXED_64 => {
            let (bytes, rest) = input.split_first_chunk().ok_or(CUT_SHORT)?;
            *input = rest;
            Value::Fixed64(u64::from_le_bytes(*bytes))
        }
        BYTES => {
            let length = usize::try_from(take_varint(input)?).map_err(|_| CUT_SHORT)?;
            Value::Bytes(input.split_off(..length).ok_or(CUT_SHORT)?)
        }
        FIXED_32 => input.split_off(..4).map(|_| Value::Fixed32).ok_or(CUT_SHORT)?,
        _ => return Err("a field has a wire type that proto3 does not use"),
    };
    Ok((key >> 3, value))
}

#[inline(always)]
fn take_varint(input: &mut &[u8]) -> Result<u64, &'static str> {
    let mut number = 0;
    for place in 0..10 {
        let byte = *input.split_off_first().ok_or(CUT_SHORT)?;
        number |= u64::from(byte & 0x7f) << (7 * place);
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err("a number is longer than ten bytes")
}

/// Appends fields. As proto3 asks, one that has its default value is left out.
pub(super) struct Writer<'a>(pub(super) &'a mut Vec<u8>);

impl Writer<'_> {
    #[inline(always)]
    pub(super) fn number(&mut self, field: u64, number: impl Into<u64>) {
        self.optional(field, Some(number.into()).filter(|number| *number != 0));
    }

    #[inline(always)]
    pub(super) fn optional(&mut self, field: u64, number: Option<impl Into<u64>>) {
        if let Some(number) = number {
            self.varint(field << 3 | VARINT);
            self.varint(number.into());
        }
    }

    #[inline(always)]
    pub(super) fn sfixed64(&mut self, field: u64, number: i64) {
        if number != 0 {
            self.varint(field << 3 | FIXED_64);
            self.0.extend_from_slice(&number.to_le_bytes());
        }
    }

    #[inline(always)]
    pub(super) fn text(&mut self, field: u64, text: &str) {
        if !text.is_empty() {
            self.varint(field << 3 | BYTES);
            self.varint(text.len() as u64);
            self.0.extend_from_slice(text.as_bytes());
        }
    }

    #[inline(always)]
    pub(super) fn decimal(&mut self, field: u64, number: Option<Decimal>) {
        if let Some(number) = number {
            self.nested(field, |out| push_decimal(number, out.0));
        }
    }

    /// A field whose length is not known until `write` has written it.
    #[inline(always)]
    pub(super) fn nested(&mut self, field: u64, write: impl FnOnce(&mut Self)) {
        self.varint(field << 3 | BYTES);
        let at = self.0.len();
        self.0.push(0);
        write(self);
        match self.0.len() - at - 1 {
            length @ ..0x80 => self.0[at] = length as u8,
            length => self.widen(at, length),
        }
    }

    #[cold]
    fn widen(&mut self, at: usize, length: usize) {
        let mut prefix = Vec::new();
        Writer(&mut prefix).varint(length as u64);
        self.0.splice(at..=at, prefix);
    }

    #[inline(always)]
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_field_of_any_length_reads_back() {
        for length in [0, 127, 128, 20_000] {
            let mut bytes = Vec::new();
            Writer(&mut bytes).nested(20, |out| out.0.extend(std::iter::repeat_n(7, length)));
            let mut input = &bytes[..];
            assert!(matches!(take_field(&mut input), Ok((20, Value::Bytes(inner))) if inner == vec![7; length]));
            assert!(input.is_empty());
        }
    }
}
