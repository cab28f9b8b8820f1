//! One worker's keys of one step, with their state and a list of those that changed.

use std::any::Any;
use std::borrow::Borrow;
use std::hash::BuildHasher;
use std::mem;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::piece::{Marks, Saver, Stored};
use super::versions::AnyVersions;
use super::{Address, Body, CatalogEntry, Changes, Key, Layout, State, key_bytes};

/// Gives each key a slot, which stays the same while the key has state.
///
/// It is apart from the states so that a whole batch can be looked up in one tight loop, in which the processor
/// overlaps the cache misses.
pub(crate) struct KeyIndex<K: Key + ?Sized> {
    slots: HashTable<u32>,
    keys: Vec<K::Kept>,
    free: Vec<u32>,
    hasher: RandomState,
}

impl<K: Key + ?Sized> KeyIndex<K> {
    #[inline]
    pub(crate) fn slot(&mut self, key: &K) -> u32 {
        self.slot_by(key, |held| held == key, || key.own())
    }

    /// For a key that is at hand in another form, which must hash as the key does.
    #[inline]
    pub(crate) fn slot_by(
        &mut self,
        form: &(impl std::hash::Hash + ?Sized),
        is: impl Fn(&K) -> bool,
        own: impl FnOnce() -> K::Kept,
    ) -> u32 {
        let hash = self.hasher.hash_one(form);
        match self.slots.find(hash, |&slot| is(self.keys[slot as usize].borrow())) {
            Some(&slot) => slot,
            None => self.add(hash, own()),
        }
    }

    #[inline]
    pub(crate) fn key(&self, slot: u32) -> &K {
        self.keys[slot as usize].borrow()
    }

    #[cold]
    fn add(&mut self, hash: u64, key: K::Kept) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.keys.push(Default::default());
            u32::try_from(self.keys.len() - 1).expect("a worker holds fewer than 2^32 keys of one step")
        });
        self.keys[slot as usize] = key;
        self.slots.insert_unique(hash, slot, |&slot| self.hasher.hash_one::<&K>(self.keys[slot as usize].borrow()));
        slot
    }

    /// Does nothing if the slot is free already.
    fn release(&mut self, slot: u32) {
        if let Ok(entry) = self.slots.find_entry(self.hasher.hash_one(self.key(slot)), |&held| held == slot) {
            entry.remove();
            self.keys[slot as usize] = Default::default();
            self.free.push(slot);
        }
    }
}

pub(crate) struct Table<K: Key + ?Sized, S> {
    pub(crate) index: KeyIndex<K>,
    /// By slot. A free slot holds an empty state.
    pub(crate) states: Vec<S>,
    /// Whether changes are recorded. In memory they are not, and cost nothing.
    tracked: bool,
    /// The slots that the next commit must look at, and a bit for each slot that is among them.
    changed: Vec<u32>,
    listed: Vec<u64>,
    layout: Layout,
}

impl<K: Key + ?Sized, S: State> Table<K, S> {
    pub(crate) fn new(layout: Layout, tracked: bool) -> Self {
        let (slots, hasher) = (HashTable::new(), RandomState::default());
        let index = KeyIndex { slots, keys: Vec::new(), free: Vec::new(), hasher };
        Self { index, states: Vec::new(), tracked, changed: Vec::new(), listed: Vec::new(), layout }
    }

    /// Gives the slots that the index has added an empty state.
    pub(crate) fn grow(&mut self) {
        let tracked = self.tracked;
        self.states.resize_with(self.index.keys.len(), || S::__empty(&mut Marks::new(tracked)));
        self.listed.resize(self.states.len().div_ceil(64), 0);
    }

    /// Notes which of `slots` were changed.
    pub(crate) fn track(&mut self, slots: &[u32]) {
        if !self.tracked {
            return;
        }
        for &slot in slots {
            let (word, bit) = (&mut self.listed[slot as usize / 64], 1 << (slot % 64));
            if *word & bit == 0 && self.states[slot as usize].__differs(&mut Marks::new(true)) {
                *word |= bit;
                self.changed.push(slot);
            }
        }
    }

    /// Forgets the key in `slot` if its state is empty, unless a commit must still delete it.
    pub(crate) fn release_if_vacant(&mut self, slot: u32) {
        let state = &mut self.states[slot as usize];
        if state.__is_vacant() && self.listed[slot as usize / 64] & 1 << (slot % 64) == 0 {
            *state = S::__empty(&mut Marks::new(self.tracked));
            self.index.release(slot);
        }
    }

    pub(crate) fn get(&self, key: &K) -> Option<&S> {
        let slot = self.index.slots.find(self.index.hasher.hash_one(key), |&slot| self.index.key(slot) == key)?;
        Some(&self.states[*slot as usize]).filter(|state| !state.__is_vacant())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &S)> {
        self.index.keys.iter().map(Borrow::borrow).zip(&self.states).filter(|(_, state)| !state.__is_vacant())
    }
}

/// A [`Table`] of any types.
pub(crate) trait AnyTable: Any + Send {
    /// Writes the records of all that changed since the last call.
    fn save(&mut self, step: &CatalogEntry, changes: &mut Changes) -> Result<(), String>;

    /// Takes back one entry of the piece at `place` in the layout.
    fn load(&mut self, key: &[u8], place: usize, entry: &[u8], body: Body<'_>) -> Result<(), String>;
}

impl<K: Key + ?Sized, S: State> AnyTable for Table<K, S> {
    fn save(&mut self, step: &CatalogEntry, changes: &mut Changes) -> Result<(), String> {
        let (mut key, mut address, mut value) = (Vec::new(), Vec::new(), Vec::new());
        let mut changed = mem::take(&mut self.changed);
        for slot in changed.drain(..) {
            key.clear();
            self.index.key(slot).put_plain(&mut key);
            let (mut place, mut outcome) = (0, Ok(()));
            self.states[slot as usize].__pieces(&mut |name, piece| {
                let mark = piece.mark();
                if mark.place() != place {
                    outcome = Err(format!("its piece {name:?} was swapped with another. Move the entries instead"));
                } else if mark.is_changed() && outcome.is_ok() {
                    address.clear();
                    Address { step: step.id, key: &key, piece: step.pieces[place].id, entry: &[] }.put(&mut address);
                    let version = AnyVersions::current(self.layout.pieces[place].versions.as_ref());
                    let prefix = address.len();
                    outcome =
                        piece.save(&mut Saver { changes, address: &mut address, prefix, value: &mut value, version });
                }
                place += 1;
            });
            outcome.map_err(|why| {
                let key = self.layout.key.to_json(&key_bytes(self.index.key(slot)), true).unwrap_or_default();
                format!("cannot store the state of key {:.100}: {why}", key.to_string())
            })?;
            self.listed[slot as usize / 64] &= !(1 << (slot % 64));
            self.release_if_vacant(slot);
        }
        self.changed = changed;
        Ok(())
    }

    fn load(&mut self, key: &[u8], place: usize, entry: &[u8], body: Body<'_>) -> Result<(), String> {
        let slot = self.index.slot(K::get_plain(key).ok_or("its key is malformed")?.borrow());
        self.grow();
        let versions = self.layout.pieces[place].versions.as_ref();
        let mut outcome = Ok(());
        self.states[slot as usize].__pieces(&mut |_, piece| {
            if piece.mark().place() == place {
                outcome = piece.load(Stored { entry, body, versions });
            }
        });
        self.track(&[slot]);
        outcome
    }
}
