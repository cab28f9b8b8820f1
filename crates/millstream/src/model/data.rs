//! What can be stored, and the form it is stored in.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::null_unit::NullUnit;

/// A value that can be stored: any type with serde's `Serialize` and `Deserialize`.
///
/// It is stored as CBOR with its field names, so a type may gain a field that has `#[serde(default)]`.
pub trait Data: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Data for T {}

/// Appends `value` as CBOR.
#[inline]
pub(crate) fn encode<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result<(), String> {
    value
        .serialize(minicbor_serde::Serializer::new(out).serialize_unit_as_null(true))
        .map_err(|error| error.to_string())
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    T::deserialize(NullUnit(&mut minicbor_serde::Deserializer::new(bytes))).map_err(|error| error.to_string())
}
