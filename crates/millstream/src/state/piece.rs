//! What a state handle does for commits: it says what changed, and takes its entries back.

#![allow(unreachable_pub, missing_docs, reason = "named by what `state!` expands to, and not part of the API")]

use std::any::TypeId;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::versions::AnyVersions;
use super::{Changes, Key, Shape};
use crate::model::{self, Data, varint};

/// The most bytes in a key and an entry's key together. The store takes a little more.
const MAX_KEY_BYTES: usize = 60_000;
/// The most bytes in one stored value.
const MAX_VALUE_BYTES: usize = 1 << 30;

/// One handle within a step's state.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handle of state",
    note = "put it in one, as in `Value<{Self}>`. What a handle holds needs `Serialize` and `Deserialize`"
)]
pub trait Piece: Send + 'static {
    fn empty(mark: Mark) -> Self
    where
        Self: Sized;

    /// Its sort, and the type of its values.
    fn kind(&self) -> (PieceKind, TypeId);
    fn mark(&self) -> Mark;
    fn is_vacant(&self) -> bool;
    fn vacate(&mut self);

    /// How many entries it holds.
    fn count(&self) -> usize;

    /// Whether tiered state reads only the entries that are asked for.
    fn is_in_parts(&self) -> bool {
        false
    }

    /// Writes what changed since the last call.
    fn save(&mut self, saver: &mut Saver<'_>) -> Result<(), String>;

    /// Writes all that it holds for a query, and forgets no change. One that queries leave out writes nothing.
    fn copy_to(&self, _saver: &mut Saver<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Takes back one entry. Stored entries come in the order of their keys.
    fn load(&mut self, stored: Stored<'_>) -> Result<(), String>;
}

/// The stored layout of a piece. Both maps have one layout, so an upgrade may change from one to the other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PieceKind {
    Value,
    List,
    Map(Shape),
}

impl fmt::Display for PieceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value => f.write_str("a value"),
            Self::List => f.write_str("a list"),
            Self::Map(key) => write!(f, "a map keyed by {key}"),
        }
    }
}

/// A handle's place within its state, and what a commit must know of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(u16);

impl Mark {
    const CHANGED: u16 = 1;
    /// Changes are recorded, because they will be stored.
    const TRACKED: u16 = 2;
    /// A value is in the store, so emptying it must delete it.
    const STORED: u16 = 4;
    const NEXT_PLACE: u16 = 8;

    #[inline]
    pub(super) fn touch(&mut self) {
        self.0 |= Self::CHANGED;
    }

    #[inline]
    pub(super) fn is_tracked(self) -> bool {
        self.0 & Self::TRACKED != 0
    }

    pub(super) fn is_changed(self) -> bool {
        self.0 & Self::CHANGED != 0
    }

    pub(super) fn is_stored(self) -> bool {
        self.0 & Self::STORED != 0
    }

    pub(super) fn saved(&mut self, stored: bool) {
        self.0 = self.0 & !(Self::CHANGED | Self::STORED) | if stored { Self::STORED } else { 0 };
    }

    pub(crate) fn place(self) -> usize {
        usize::from(self.0 / Self::NEXT_PLACE)
    }
}

/// Gives out the mark of each piece in turn. Users cannot make one, and so cannot make a handle.
pub struct Marks(Mark);

impl Marks {
    #[inline]
    pub(super) fn new(tracked: bool) -> Self {
        Self(Mark(if tracked { Mark::TRACKED } else { 0 }))
    }

    #[inline]
    pub fn take(&mut self) -> Mark {
        let mark = self.0;
        self.0.0 += Mark::NEXT_PLACE;
        mark
    }

    /// Whether the next piece has changed, or is out of its place.
    #[inline]
    pub fn differs(&mut self, piece: &impl Piece) -> bool {
        piece.mark().0 & !Mark::STORED != self.take().0
    }
}

/// Writes the records of one piece of one key.
pub struct Saver<'a> {
    pub(super) changes: &'a mut Changes,
    /// The record's key. Its first `prefix` bytes are the same for every entry.
    pub(super) address: &'a mut Vec<u8>,
    pub(super) prefix: usize,
    pub(super) value: &'a mut Vec<u8>,
    pub(super) version: u32,
}

impl Saver<'_> {
    #[inline]
    pub(super) fn put(&mut self, entry: &impl Key, value: &impl Serialize) -> Result<(), String> {
        self.aim(entry);
        self.value.clear();
        varint::put(self.version.into(), self.value);
        model::encode(value, self.value)?;
        if self.address.len() > MAX_KEY_BYTES {
            return Err(format!("its key takes {} bytes, and the limit is {MAX_KEY_BYTES}", self.address.len()));
        }
        if self.value.len() > MAX_VALUE_BYTES {
            return Err(format!("one value takes {} bytes, and the limit is {MAX_VALUE_BYTES}", self.value.len()));
        }
        self.changes.put(self.address, self.value);
        Ok(())
    }

    pub(super) fn delete(&mut self, entry: &impl Key) {
        self.aim(entry);
        self.changes.delete(self.address);
    }

    #[inline]
    fn aim(&mut self, entry: &impl Key) {
        self.address.truncate(self.prefix);
        entry.put_ordered(self.address);
    }
}

/// The value of an entry that is being loaded.
#[derive(Clone, Copy)]
pub(crate) enum Body<'a> {
    /// From a commit: a version, then CBOR.
    Record(&'a [u8]),
    /// From a file of initial state.
    Json(&'a serde_json::Value),
}

/// One entry on its way back into a piece.
pub struct Stored<'a> {
    pub(super) entry: &'a [u8],
    pub(super) body: Body<'a>,
    pub(super) versions: Option<&'a AnyVersions>,
}

/// An entry of a collection, with what the next commit must know of it.
pub(super) struct Entry<T> {
    pub(super) value: T,
    pub(super) changed: bool,
    pub(super) stored: bool,
}

impl Stored<'_> {
    /// What to say of an entry that is there already. One from the store was added in memory before its part was read.
    pub(super) fn repeated(&self) -> Result<(), String> {
        if let Body::Json(_) = self.body { Err("an entry is given twice".into()) } else { Ok(()) }
    }

    pub(super) fn key<K: Key + Clone>(&self) -> Result<K, String> {
        let key = K::get_ordered(&mut { self.entry }).ok_or("an entry's key is malformed")?;
        Ok(std::borrow::Borrow::<K>::borrow(&key).clone())
    }

    /// What was migrated or read from JSON counts as changed, so that the first commit stores it.
    pub(super) fn value<T: Data>(&self) -> Result<Entry<T>, String> {
        match self.body {
            Body::Json(json) => {
                Ok(Entry { value: T::deserialize(json).map_err(|e| e.to_string())?, changed: true, stored: false })
            }
            Body::Record(mut bytes) => {
                let version = varint::get(&mut bytes).ok_or("a value has no version")?;
                let (value, changed) = AnyVersions::decode(self.versions, version, bytes)?;
                Ok(Entry { value, changed, stored: true })
            }
        }
    }
}
