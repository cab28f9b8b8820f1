//! Finding a key's slot.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::mem;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Key, prefetch};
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
    /// Those of the batch in hand.
    probes: Vec<Probe>,
}

/// A key's hash, and the bucket that most likely holds it.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    hash: u64,
    bucket: usize,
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
        Self {
            slots: HashTable::new(),
            keys: Vec::new(),
            free: Vec::new(),
            seed: hasher.hash_one(0),
            hasher,
            probes: Vec::new(),
        }
    }

    pub(super) fn slot(&mut self, key: &K) -> u32 {
        self.slot_hashed(self.probe(self.hash(key)), key)
    }

    /// Fills `slots` with that of each event's key. It finds all their buckets first, and reads them only then.
    #[inline]
    pub(crate) fn look_up<T>(
        &mut self,
        (batch, slots, culprit): (&Batch<T>, &mut Vec<u32>, &mut Stamp),
        hash: impl Fn(&Self, &T) -> u64,
        slot: impl Fn(&mut Self, Probe, &T) -> u32,
    ) {
        let mut probes = mem::take(&mut self.probes);
        batch.survey(&mut probes, culprit, |_, event| self.probe(hash(self, event)));
        batch.survey(slots, culprit, |index, event| slot(self, probes[index], event));
        self.probes = probes;
    }

    #[inline]
    fn probe(&self, hash: u64) -> Probe {
        let bucket = self.slots.find_bucket_index(hash, |entry| {
            prefetch(entry);
            true
        });
        Probe { hash, bucket: bucket.unwrap_or(usize::MAX) }
    }

    #[inline]
    pub(crate) fn slot_hashed(&mut self, probe: Probe, key: &K) -> u32 {
        self.slot_by(probe, |index, slot| key.as_word().is_some() || index.key(slot) == key, || key.own())
    }

    /// For a key that is at hand in another form.
    #[inline]
    pub(crate) fn slot_by(
        &mut self,
        probe: Probe,
        is: impl Fn(&Self, u32) -> bool,
        own: impl FnOnce() -> K::Kept,
    ) -> u32 {
        match self.slots.get_bucket(probe.bucket) {
            Some(entry) if { entry.hash } == probe.hash && is(self, entry.slot) => entry.slot,
            _ => self.find_or_add(probe.hash, is, own),
        }
    }

    #[cold]
    fn find_or_add(&mut self, hash: u64, is: impl Fn(&Self, u32) -> bool, own: impl FnOnce() -> K::Kept) -> u32 {
        self.find_hashed(hash, is).unwrap_or_else(|| self.add(hash, own()))
    }

    /// The hash of a key that is no integer, from another form that hashes as it does.
    #[inline]
    pub(crate) fn hash_form(&self, form: &impl Hash) -> u64 {
        self.hasher.hash_one(form)
    }

    pub(super) fn find(&self, key: &K) -> Option<u32> {
        self.find_hashed(self.hash(key), |index, slot| index.key(slot) == key)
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
    pub(crate) fn hash(&self, key: &K) -> u64 {
        let stir = |word: u64, odd: u64| (word ^ word >> 32).wrapping_mul(odd);
        let Some(word) = key.as_word() else { return self.hasher.hash_one(key) };
        let stirred = stir(stir(word ^ self.seed, 0x9e37_79b9_7f4a_7c15), 0xd6e8_feb8_6659_fd93);
        stirred ^ stirred >> 32
    }

    #[inline]
    fn find_hashed(&self, hash: u64, is: impl Fn(&Self, u32) -> bool) -> Option<u32> {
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
