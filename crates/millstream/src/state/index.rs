//! Finding a key's slot.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Key;
use crate::model::{Batch, Stamp};

/// Gives each key a slot, which stays the same while the key has state.
///
/// It is apart from the states so that a whole batch can be looked up in one tight loop, in which the processor
/// overlaps the cache misses.
pub(crate) struct KeyIndex<K: Key + ?Sized> {
    slots: HashTable<Entry>,
    /// By slot.
    pub(super) keys: Vec<K::Kept>,
    free: Vec<u32>,
    hasher: RandomState,
    seed: u64,
}

/// With the whole hash at hand, growing reads no key, and nor does finding an integer.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Entry {
    hash: u64,
    slot: u32,
}

impl<K: Key + ?Sized> KeyIndex<K> {
    pub(super) fn new() -> Self {
        let hasher = RandomState::default();
        Self { slots: HashTable::new(), keys: Vec::new(), free: Vec::new(), seed: hasher.hash_one(0), hasher }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub(crate) fn slot(&mut self, key: &K) -> u32 {
        self.slot_by(self.hash(key), |index, slot| index.holds(slot, key), || key.own())
    }

    /// Fills `slots` with that of each event's key. The first pass adds none, which keeps its loop short enough for the
    /// processor to overlap many cache misses.
    #[inline]
    pub(crate) fn look_up<T>(
        &mut self,
        (batch, slots, culprit): (&Batch<T>, &mut Vec<u32>, &mut Stamp),
        find: impl Fn(&Self, &T) -> Option<u32>,
        slot: impl Fn(&mut Self, &T) -> u32,
    ) {
        const NEW: u32 = u32::MAX;
        self.find_all((batch, slots, culprit), |index, event| find(index, event).unwrap_or(NEW));
        if slots.iter().fold(false, |any, &slot| any | (slot == NEW)) {
            for ((stamp, event), found) in batch.iter().zip(slots).filter(|(_, found)| **found == NEW) {
                *culprit = *stamp;
                *found = slot(self, event);
            }
            *culprit = Stamp::NONE;
        }
    }

    /// As a function of its own it knows that the table stays as it is, and keeps its address in a register.
    #[inline(never)]
    fn find_all<T>(
        &self,
        (batch, slots, culprit): (&Batch<T>, &mut Vec<u32>, &mut Stamp),
        find: impl Fn(&Self, &T) -> u32,
    ) {
        batch.survey(slots, culprit, |_, event| find(self, event));
    }

    /// For a key that is at hand in another form.
    #[inline]
    pub(crate) fn slot_by(&mut self, hash: u64, is: impl Fn(&Self, u32) -> bool, own: impl FnOnce() -> K::Kept) -> u32 {
        self.find_hashed(hash, is).unwrap_or_else(|| self.add(hash, own()))
    }

    /// The hash of a key that is no integer, from another form that hashes as it does.
    #[inline]
    pub(crate) fn hash_form(&self, form: &impl Hash) -> u64 {
        self.hasher.hash_one(form)
    }

    #[inline]
    pub(crate) fn find(&self, key: &K) -> Option<u32> {
        self.find_hashed(self.hash(key), |index, slot| index.holds(slot, key))
    }

    /// Whether `slot`, whose hash is that of `key`, is its own.
    #[inline]
    fn holds(&self, slot: u32, key: &K) -> bool {
        key.as_word().is_some() || self.key(slot) == key
    }

    #[inline]
    pub(crate) fn key(&self, slot: u32) -> &K {
        self.keys[slot as usize].borrow()
    }

    /// Does nothing if the slot is free already.
    pub(super) fn release(&mut self, slot: u32) {
        if let Ok(entry) = self.slots.find_entry(self.hash(self.key(slot)), |entry| entry.slot == slot) {
            entry.remove();
            self.keys[slot as usize] = Default::default();
            self.free.push(slot);
        }
    }

    /// Each step of an integer's hash can be undone, so two integers never share one.
    #[inline]
    fn hash(&self, key: &K) -> u64 {
        let stir = |word: u64, odd: u64| (word ^ word >> 32).wrapping_mul(odd);
        let Some(word) = key.as_word() else { return self.hasher.hash_one(key) };
        let stirred = stir(stir(word ^ self.seed, 0x9e37_79b9_7f4a_7c15), 0xd6e8_feb8_6659_fd93);
        stirred ^ stirred >> 32
    }

    #[inline]
    pub(crate) fn find_hashed(&self, hash: u64, is: impl Fn(&Self, u32) -> bool) -> Option<u32> {
        self.slots.find(hash, |entry| { entry.hash } == hash && is(self, entry.slot)).map(|entry| entry.slot)
    }

    #[cold]
    fn add(&mut self, hash: u64, key: K::Kept) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.keys.push(Default::default());
            u32::try_from(self.keys.len() - 1).expect("a worker holds fewer than 2^32 keys of one step")
        });
        self.keys[slot as usize] = key;
        self.slots.insert_unique(hash, Entry { hash, slot }, |entry| entry.hash);
        slot
    }
}
