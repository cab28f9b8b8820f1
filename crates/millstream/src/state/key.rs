//! What state can be keyed by, and the bytes that stand for a key.

use std::borrow::Borrow;
use std::hash::Hash;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::Shape;

/// What a stream or a map can be keyed by: `str`, `String`, [`SmallString`](super::SmallString), `[u8]`, `Vec<u8>`,
/// the integers up to 64 bits, `bool`, `()`, and tuples of up to four of the owned ones.
///
/// A key's bytes are a specified format, which never depends on `Hash`: a string's are its UTF-8, and an integer's
/// are big-endian.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    note = "a key is text, bytes, an integer, a `bool`, `()`, or a tuple of up to four of the owned ones",
    note = "for a type of your own, use the text or the integer inside it"
)]
pub trait Key: Codec {}

#[diagnostic::do_not_recommend]
impl<K: Codec + ?Sized> Key for K {}

/// The workings of a key. Users cannot name this trait, so it seals [`Key`].
#[allow(unreachable_pub, missing_docs, reason = "a bound of a public trait")]
pub trait Codec: Hash + Eq + Send + Sync + 'static {
    /// The form that a table keeps it in.
    type Kept: Borrow<Self> + Default + Send + Sync + 'static;

    fn shape() -> Shape;
    fn own(&self) -> Self::Kept;

    /// An integer's bits, which no other key of its type has.
    #[inline]
    fn as_word(&self) -> Option<u64> {
        None
    }

    /// Appends bytes that sort as the key does and show where they end, for a tuple's part or a map's entry.
    fn put_ordered(&self, out: &mut Vec<u8>);
    fn get_ordered(input: &mut &[u8]) -> Option<Self::Kept>;

    /// Appends the bytes of a key that stands alone. They match those of Kafka's own serialisers.
    fn put_plain(&self, out: &mut Vec<u8>) {
        self.put_ordered(out);
    }

    fn get_plain(mut input: &[u8]) -> Option<Self::Kept> {
        Self::get_ordered(&mut input).filter(|_| input.is_empty())
    }
}

/// A key's bytes, kept.
pub(crate) type KeyBytes = SmallVec<[u8; 16]>;

pub(crate) fn key_bytes<K: Key + ?Sized>(key: &K) -> Vec<u8> {
    let mut bytes = Vec::new();
    key.put_plain(&mut bytes);
    bytes
}

/// The bytes of a map's key.
pub(crate) fn entry_bytes<K: Key>(key: &K) -> Vec<u8> {
    let mut bytes = Vec::new();
    key.put_ordered(&mut bytes);
    bytes
}

/// A zero is written as 00 FF and the end as 00 00, so that a prefix sorts first.
fn put_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    for run in bytes.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(run);
        if run.ends_with(&[0]) {
            out.push(0xff);
        }
    }
    out.extend_from_slice(&[0, 0]);
}

fn get_escaped(input: &mut &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        bytes.extend_from_slice(input.split_off(..memchr::memchr(0, input)?)?);
        match input.split_off(..2)? {
            [0, 0] => return Some(bytes),
            [0, 0xff] => bytes.push(0),
            _ => return None,
        }
    }
}

macro_rules! strings {
    ($($key:ty => $owned:ty, $shape:ident, $check:expr;)*) => {$(
        impl Codec for $key {
            type Kept = $owned;

            fn shape() -> Shape {
                Shape::$shape
            }

            fn own(&self) -> $owned {
                self[..].into()
            }

            fn put_ordered(&self, out: &mut Vec<u8>) {
                put_escaped(self.as_ref(), out);
            }

            fn get_ordered(input: &mut &[u8]) -> Option<$owned> {
                Self::get_plain(&get_escaped(input)?)
            }

            #[inline]
            fn put_plain(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(self.as_ref());
            }

            fn get_plain(input: &[u8]) -> Option<$owned> {
                $check(input).map(Into::into)
            }
        }
    )*};
}

strings! {
    str => CompactString, Text, |bytes| str::from_utf8(bytes).ok();
    String => String, Text, |bytes| str::from_utf8(bytes).ok();
    [u8] => Vec<u8>, Bytes, Some;
    Vec<u8> => Vec<u8>, Bytes, Some;
}

macro_rules! integers {
    ($($key:ty as $stored:ty, $shape:ident;)*) => {$(
        impl Codec for $key {
            type Kept = Self;

            fn shape() -> Shape {
                Shape::$shape
            }

            #[inline]
            fn own(&self) -> Self {
                *self
            }

            #[inline]
            fn as_word(&self) -> Option<u64> {
                Some(*self as u64)
            }

            // MIN is the sign bit, or 0 if there is none. Flipping it makes negative numbers sort first.
            fn put_ordered(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&(*self as $stored ^ <$stored>::MIN).to_be_bytes());
            }

            fn get_ordered(input: &mut &[u8]) -> Option<Self> {
                let bytes = input.split_off(..size_of::<$stored>())?.try_into().ok()?;
                (<$stored>::from_be_bytes(bytes) ^ <$stored>::MIN).try_into().ok()
            }

            #[inline]
            fn put_plain(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&(*self as $stored).to_be_bytes());
            }

            fn get_plain(input: &[u8]) -> Option<Self> {
                <$stored>::from_be_bytes(input.try_into().ok()?).try_into().ok()
            }
        }
    )*};
}

integers! {
    u8 as u8, U8; u16 as u16, U16; u32 as u32, U32; u64 as u64, U64; usize as u64, U64;
    i8 as i8, I8; i16 as i16, I16; i32 as i32, I32; i64 as i64, I64; isize as i64, I64;
}

impl Codec for bool {
    type Kept = Self;

    fn shape() -> Shape {
        Shape::Bool
    }

    fn own(&self) -> Self {
        *self
    }

    fn put_ordered(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn get_ordered(input: &mut &[u8]) -> Option<Self> {
        u8::get_ordered(input).filter(|&byte| byte < 2).map(|byte| byte == 1)
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($part: Codec<Kept = $part> + Default),*> Codec for ($($part,)*) {
            type Kept = Self;

            fn shape() -> Shape {
                Shape::Tuple(vec![$($part::shape()),*])
            }

            fn own(&self) -> Self {
                ($(self.$index.own(),)*)
            }

            fn put_ordered(&self, out: &mut Vec<u8>) {
                $(self.$index.put_ordered(out);)*
            }

            fn get_ordered(input: &mut &[u8]) -> Option<Self> {
                Some(($($part::get_ordered(input)?,)*))
            }
        }
    )*};
}

tuples! { () (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    type Mixed = (Vec<u8>, i32, String, bool);

    fn mixed() -> impl Strategy<Value = Mixed> {
        (prop::collection::vec(prop::sample::select(vec![0, 1, 255]), 0..4), any::<i32>(), "[\0aé]{0,3}", any::<bool>())
    }

    proptest! {
        #[test]
        fn bytes_sort_as_keys_do_and_read_back(a in mixed(), b in mixed()) {
            prop_assert_eq!(key_bytes(&a).cmp(&key_bytes(&b)), a.cmp(&b));
            let json = Mixed::shape().to_json(&key_bytes(&a), true).unwrap();
            prop_assert_eq!(Mixed::shape().bytes_of(&json, true), Ok(key_bytes(&a)));
            prop_assert_eq!(Mixed::get_plain(&key_bytes(&a)), Some(a));
        }
    }

    #[test]
    fn bytes_are_as_specified() {
        assert_eq!(key_bytes("né"), "né".as_bytes());
        assert_eq!(key_bytes(&-2i32), [0xff, 0xff, 0xff, 0xfe]);
        assert_eq!(key_bytes(&258usize), [0, 0, 0, 0, 0, 0, 1, 2]);
        assert_eq!(key_bytes(&()), [0u8; 0]);
        assert_eq!(key_bytes(&("a\0".to_owned(), -1i8)), [b'a', 0, 0xff, 0, 0, 0x7f]);
    }
}
