//! State that is a hash map.

use std::any::TypeId;
use std::borrow::Borrow;
use std::hash::Hash;
use std::{fmt, mem};

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::model::Data;
use crate::state::Key;
use crate::state::piece::{Entry, Mark, Piece, PieceKind, Saver, Stored};
use crate::state::prefetch::prefetch_all;

const KEPT_CHANGES: usize = 16;

/// A hash map for each key. A commit writes only the entries that changed.
///
/// Its entries are in no order, and a restart may shuffle them. For an order, use [`OrderedMap`](super::OrderedMap).
pub struct Map<K, V> {
    entries: IndexMap<K, Entry<V>, RandomState>,
    /// Indexes of entries that may have changed. They cost less to note than keys would.
    changed: Vec<usize>,
    /// Keys that are gone but still stored.
    removed: Vec<K>,
    mark: Mark,
}

impl<K: Key, V> Map<K, V> {
    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it has no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether it has an entry for `key`.
    #[inline]
    pub fn contains_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.entries.contains_key(key)
    }

    /// The value of `key`.
    #[inline]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).map(|entry| &entry.value)
    }

    /// The value of `key`, to change.
    #[inline]
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.entries.get_index_of(key).map(|index| self.touch(index))
    }

    /// The value of `key` to change, which `make` gives if there is none.
    #[inline]
    pub fn or_insert_with<Q>(&mut self, key: &Q, make: impl FnOnce() -> V) -> &mut V
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let index = self.entries.get_index_of(key).unwrap_or_else(|| {
            self.entries.insert_full(key.to_owned(), Entry { value: make(), changed: false, stored: false }).0
        });
        self.touch(index)
    }

    /// The value of `key` to change, which is the default if there is none.
    #[inline]
    pub fn or_default<Q>(&mut self, key: &Q) -> &mut V
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        V: Default,
    {
        self.or_insert_with(key, V::default)
    }

    /// Sets the value of `key`, and returns the one it had.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let entry = self.entries.entry(key);
        let index = entry.index();
        if let indexmap::map::Entry::Vacant(vacant) = entry {
            vacant.insert(Entry { value, changed: false, stored: false });
            self.touch(index);
            return None;
        }
        Some(mem::replace(self.touch(index), value))
    }

    /// Removes `key`, and returns its value.
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.remove_at(self.entries.get_index_of(key)?)
    }

    /// Keeps only the entries that `keep` says yes to.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        for index in (0..self.len()).rev() {
            if self.entries.get_index(index).is_some_and(|(key, entry)| !keep(key, &entry.value)) {
                self.remove_at(index);
            }
        }
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.retain(|_, _| false);
    }

    /// The entries, in no order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&K, &V)> {
        self.entries.iter().map(|(key, entry)| (key, &entry.value))
    }

    /// Asks the processor for the entry of `key`. For `millstream-limits`, and it may change in any release.
    #[doc(hidden)]
    #[inline]
    pub fn __warm<Q: Hash + Eq + ?Sized>(&self, key: &Q)
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).into_iter().for_each(prefetch_all);
    }

    #[inline]
    fn touch(&mut self, index: usize) -> &mut V {
        let entry = &mut self.entries[index];
        if self.mark.is_tracked() && !entry.changed {
            entry.changed = true;
            self.changed.push(index);
            self.mark.touch();
        }
        &mut entry.value
    }

    fn remove_at(&mut self, index: usize) -> Option<V> {
        let (key, entry) = self.entries.swap_remove_index(index)?;
        if entry.stored && self.mark.is_tracked() {
            self.removed.push(key);
            self.mark.touch();
        }
        // The last entry has moved into the gap.
        if self.entries.get_index(index).is_some_and(|(_, moved)| moved.changed) {
            self.changed.push(index);
        }
        Some(entry.value)
    }
}

impl<K: Key + Clone, V: Data> Piece for Map<K, V> {
    fn empty(mark: Mark) -> Self {
        Self { entries: IndexMap::default(), changed: Vec::new(), removed: Vec::new(), mark }
    }

    fn kind(&self) -> (PieceKind, TypeId) {
        (PieceKind::Map(K::shape()), TypeId::of::<V>())
    }

    #[inline]
    fn mark(&self) -> Mark {
        self.mark
    }

    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn count(&self) -> usize {
        self.len()
    }

    fn vacate(&mut self) {
        self.clear();
    }

    fn save(&mut self, saver: &mut Saver<'_>) -> Result<(), String> {
        mem::take(&mut self.removed).iter().for_each(|key| saver.delete(key));
        for index in self.changed.drain(..) {
            if let Some((key, entry)) = self.entries.get_index_mut(index).filter(|(_, entry)| entry.changed) {
                saver.put(key, &entry.value)?;
                (entry.changed, entry.stored) = (false, true);
            }
        }
        // Most commits change a few entries, which should cost no allocation.
        self.changed.shrink_to(KEPT_CHANGES);
        self.mark.saved(false);
        Ok(())
    }

    fn copy_to(&self, saver: &mut Saver<'_>) -> Result<(), String> {
        self.iter().try_for_each(|(key, value)| saver.put(key, value))
    }

    fn load(&mut self, stored: Stored<'_>) -> Result<(), String> {
        let (key, entry) = (stored.key()?, stored.value()?);
        if self.entries.contains_key(&key) {
            return stored.repeated();
        }
        let changed = entry.changed;
        let (index, _) = self.entries.insert_full(key, Entry { changed: false, ..entry });
        if changed {
            self.touch(index);
        }
        Ok(())
    }
}

impl<K: Key + fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
