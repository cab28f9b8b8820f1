//! A disk that loses, tears and reorders whatever was not synced.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::dice::{Dice, Life};
use crate::schedule::lock;
use crate::storage::{Disk, DiskFile};

#[derive(Clone, Default)]
pub(super) struct Platter {
    files: Vec<File>,
    names: BTreeMap<String, usize>,
    safe_names: BTreeMap<String, usize>,
    /// Changes of names since the folder was synced. The two halves of a rename are one change.
    renames: Vec<Vec<(String, Option<usize>)>>,
}

#[derive(Clone, Default)]
struct File {
    cached: Vec<u8>,
    safe: Vec<u8>,
    unsynced: Vec<Change>,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Truncate(length) => file.resize(*length, 0),
            Self::Write(offset, bytes) => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

impl File {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.cached);
        self.unsynced.push(change);
    }

    /// Each unsynced change is kept, lost, cut short or left with a hole. None of them is pending afterwards.
    fn spill(&mut self, dice: &Dice) {
        for change in self.unsynced.drain(..).filter(|_| !dice.one_in(3)) {
            let Change::Write(offset, mut bytes) = change else {
                change.apply(&mut self.safe);
                continue;
            };
            let cut = dice.below(bytes.len() + 1);
            match dice.below(4) {
                0 => bytes.truncate(cut),
                1 => Change::Write(offset + cut, bytes.split_off(cut)).apply(&mut self.safe),
                _ => {}
            }
            if dice.one_in(4) {
                self.safe.resize(self.safe.len().max(offset + bytes.len()), 0);
            } else {
                Change::Write(offset, bytes).apply(&mut self.safe);
            }
        }
    }
}

impl Platter {
    pub(super) fn cut_power(&mut self, dice: &Dice) {
        for file in &mut self.files {
            file.spill(dice);
            file.cached = file.safe.clone();
        }
        for (name, file) in self.renames.drain(..).filter(|_| dice.one_in(2)).flatten() {
            set(&mut self.safe_names, name, file);
        }
        self.names = self.safe_names.clone();
    }

    fn rename(&mut self, change: Vec<(String, Option<usize>)>) {
        change.iter().cloned().for_each(|(name, file)| set(&mut self.names, name, file));
        self.renames.push(change);
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

fn set(names: &mut BTreeMap<String, usize>, name: String, file: Option<usize>) {
    match file {
        Some(file) => names.insert(name, file),
        None => names.remove(&name),
    };
}

#[derive(Clone)]
pub(super) struct SimDisk {
    pub(super) platter: Arc<Mutex<Platter>>,
    pub(super) life: Life,
}

impl Disk for SimDisk {
    fn folder(&self) -> &Path {
        Path::new("log")
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.life.risk().map(|()| lock(&self.platter).names.keys().cloned().collect())
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        self.life.risk()?;
        let platter = lock(&self.platter);
        platter.find(name).map(|file| platter.files[file].cached.clone())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.life.risk()?;
        let mut platter = lock(&self.platter);
        let file = platter.find(name).unwrap_or_else(|_| {
            let file = platter.files.len();
            platter.files.push(File::default());
            platter.rename(vec![(name.to_owned(), Some(file))]);
            file
        });
        Ok(Box::new(Open { disk: self.clone(), file }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.life.risk()?;
        let mut platter = lock(&self.platter);
        let file = platter.find(from)?;
        platter.rename(vec![(from.to_owned(), None), (to.to_owned(), Some(file))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.life.risk().map(|()| lock(&self.platter).rename(vec![(name.to_owned(), None)]))
    }

    fn sync(&self) -> io::Result<()> {
        self.life.risk()?;
        let mut platter = lock(&self.platter);
        platter.safe_names = platter.names.clone();
        platter.renames.clear();
        Ok(())
    }
}

struct Open {
    disk: SimDisk,
    file: usize,
}

impl DiskFile for Open {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let life = &self.disk.life;
        let (was_over, outcome) = (life.is_over(), life.risk());
        let written = if outcome.is_ok() { bytes.len() } else { life.dice.below(bytes.len() + 1) };
        if !was_over {
            lock(&self.disk.platter).files[self.file].change(Change::Write(offset as usize, bytes[..written].to_vec()));
        }
        outcome
    }

    fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.disk.life.risk()?;
        lock(&self.disk.platter).files[self.file].change(Change::Truncate(length as usize));
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let (outcome, file) = (self.disk.life.risk(), &mut lock(&self.disk.platter).files[self.file]);
        match outcome {
            Ok(()) => {
                file.unsynced.drain(..).for_each(|change| change.apply(&mut file.safe));
                file.safe.resize(file.cached.len(), 0);
            }
            // As on Linux: the pages count as clean, so reads still see them and no later sync writes them.
            Err(_) if !self.disk.life.is_over() => file.spill(&self.disk.life.dice),
            Err(_) => {}
        }
        outcome
    }
}
