//! A string key that needs no allocation if it is short.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;

use super::Shape;
use super::key::Codec;

/// A string [`Key`](super::Key) that holds up to 24 bytes in place, for a large or busy [`Map`](super::Map).
///
/// It saves an allocation for each entry and a cache miss for each look-up. It is stored as a `String` is, so an
/// upgrade may change from one to the other.
///
/// ```
/// use millstream::state::{Map, SmallString};
///
/// let mut stock: Map<SmallString, u32> = millstream::testing::empty_state();
/// stock.insert("tea".into(), 3);
/// assert_eq!(stock.get("tea"), Some(&3));
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SmallString(CompactString);

impl From<&str> for SmallString {
    #[inline]
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Deref for SmallString {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for SmallString {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Debug for SmallString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Codec for SmallString {
    type Kept = Self;

    fn shape() -> Shape {
        str::shape()
    }

    fn own(&self) -> Self {
        self.clone()
    }

    fn put_ordered(&self, out: &mut Vec<u8>) {
        str::put_ordered(self, out);
    }

    fn get_ordered(input: &mut &[u8]) -> Option<Self> {
        str::get_ordered(input).map(Self)
    }

    fn put_plain(&self, out: &mut Vec<u8>) {
        str::put_plain(self, out);
    }

    fn get_plain(input: &[u8]) -> Option<Self> {
        str::get_plain(input).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::key_bytes;

    #[test]
    fn it_is_stored_as_a_string_is() {
        for text in ["", "né\0", "a text of more than twenty-four bytes"] {
            let (small, pair) = (SmallString::from(text), key_bytes(&(text.to_owned(), 1u8)));
            assert_eq!(key_bytes(&small), key_bytes(text));
            assert_eq!(SmallString::get_plain(text.as_bytes()).as_ref(), Some(&small));
            assert_eq!(key_bytes(&(small.clone(), 1u8)), pair);
            assert_eq!(<(SmallString, u8)>::get_plain(&pair), Some((small, 1)));
        }
    }
}
