//! A key's type as data, so that stored keys can be checked, shown and read from JSON without the program.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::key::Codec;

/// The type of a key, as far as its bytes depend on it.
#[allow(unreachable_pub, missing_docs, reason = "named by a sealed trait")]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Text,
    Bytes,
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    Tuple(Vec<Shape>),
}

/// Calls `$function::<K>` with the key type that `$shape` stands for.
macro_rules! with_type {
    ($shape:expr, $function:ident $arguments:tt, $parts:ident => $tuple:expr) => {
        match $shape {
            Shape::Text => $function::<String> $arguments,
            Shape::Bytes => $function::<Vec<u8>> $arguments,
            Shape::Bool => $function::<bool> $arguments,
            Shape::U8 => $function::<u8> $arguments,
            Shape::U16 => $function::<u16> $arguments,
            Shape::U32 => $function::<u32> $arguments,
            Shape::U64 => $function::<u64> $arguments,
            Shape::I8 => $function::<i8> $arguments,
            Shape::I16 => $function::<i16> $arguments,
            Shape::I32 => $function::<i32> $arguments,
            Shape::I64 => $function::<i64> $arguments,
            Shape::Tuple($parts) => $tuple,
        }
    };
}

impl Shape {
    /// The key as JSON. `plain` says that the key stands alone, and is not a map's entry.
    pub(crate) fn to_json(&self, mut bytes: &[u8], plain: bool) -> Option<Json> {
        self.read(&mut bytes, plain)
    }

    /// The reverse of [`to_json`](Self::to_json).
    pub(crate) fn bytes_of(&self, json: &Json, plain: bool) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        self.write(json, plain, &mut bytes).ok_or_else(|| format!("{json} is not a key of type {self}"))?;
        Ok(bytes)
    }

    fn read(&self, input: &mut &[u8], plain: bool) -> Option<Json> {
        fn read<K: Codec<Kept: Serialize>>(input: &mut &[u8], plain: bool) -> Option<Json> {
            Some(json!(if plain { K::get_plain(input)? } else { K::get_ordered(input)? }))
        }
        with_type!(self, read(input, plain), parts => parts.iter().map(|part| part.read(input, false)).collect())
    }

    fn write(&self, json: &Json, plain: bool, out: &mut Vec<u8>) -> Option<()> {
        fn write<K: Codec + DeserializeOwned>(json: &Json, plain: bool, out: &mut Vec<u8>) -> Option<()> {
            K::deserialize(json).ok().map(|key| if plain { key.put_plain(out) } else { key.put_ordered(out) })
        }
        with_type!(self, write(json, plain, out), parts => {
            let values = json.as_array().filter(|values| values.len() == parts.len())?;
            parts.iter().zip(values).try_for_each(|(part, value)| part.write(value, false, out))
        })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tuple(parts) => write!(f, "({})", parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
            scalar => f.write_str(&format!("{scalar:?}").to_lowercase()),
        }
    }
}
