//! What can be stored, and the form it is stored in.

use std::convert::Infallible;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::null_unit::NullUnit;

/// A value that can be stored: any type with serde's `Serialize` and `Deserialize`.
///
/// It is stored as CBOR with its field names, so a type may gain a field that has `#[serde(default)]`. As in JSON,
/// `Some(None)` and `Some(())` come back as `None`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored",
    note = "give it `#[derive(serde::Serialize, serde::Deserialize)]`. It must also be `Send`, and borrow nothing"
)]
pub trait Data: Serialize + DeserializeOwned + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + 'static> Data for T {}

/// Appends `value` as CBOR.
#[inline]
pub(crate) fn encode<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result<(), String> {
    value
        .serialize(minicbor_serde::Serializer::new(Appender(out)).serialize_unit_as_null(true))
        .map_err(|error| error.to_string())
}

/// `minicbor`'s own writer for a `Vec` is not inlined, so each byte of a header would cost two calls.
struct Appender<'a>(&'a mut Vec<u8>);

impl minicbor::encode::Write for Appender<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    T::deserialize(NullUnit(&mut minicbor_serde::Deserializer::new(bytes))).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_bytes::ByteBuf;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Variant {
        Unit,
        One(i8),
        Two(bool, ()),
        Named { some: Option<char>, none: Option<u8> },
    }

    type Forms = (Vec<Variant>, f32, f64, u64, i128, ByteBuf, BTreeMap<u8, String>);

    /// Released, so it never changes. Another crate chooses these forms, and an update of it might choose others.
    const FORMS_OF_FORMAT_1: &[u8] = b"\x87\x84\x64Unit\xa1\x63One\x21\xa1\x63Two\x82\xf5\xf6\xa1\x65Named\xa2\
        \x64some\x18\x61\x64none\xf6\xfa\x3f\xc0\x00\x00\xfb\xbf\xd0\x00\x00\x00\x00\x00\x00\x1b\x00\x00\x00\x01\x00\
        \x00\x00\x00\xc2\x49\x01\x00\x00\x00\x00\x00\x00\x00\x00\x42ab\xa1\x01\x63one";

    #[test]
    fn each_of_serdes_forms_is_read_and_written_as_in_format_1() {
        let named = Variant::Named { some: Some('a'), none: None };
        let variants = vec![Variant::Unit, Variant::One(-2), Variant::Two(true, ()), named];
        let (bytes, map) = (ByteBuf::from(b"ab".to_vec()), BTreeMap::from([(1, "one".to_owned())]));
        let forms: Forms = (variants, 1.5, -0.25, 1 << 32, 1 << 64, bytes, map);
        assert_eq!(decode::<Forms>(FORMS_OF_FORMAT_1).unwrap(), forms);
        let mut written = Vec::new();
        encode(&forms, &mut written).unwrap();
        assert_eq!(written, FORMS_OF_FORMAT_1);
    }
}
