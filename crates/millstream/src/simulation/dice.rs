//! The one source of chance.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use crate::schedule::lock;

#[derive(Clone)]
pub(super) struct Dice(Arc<Mutex<State>>);

struct State {
    rng: Rng,
    /// One operation in this many meets a fault. 0 is none.
    odds: usize,
    faults: u64,
}

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State { rng: Rng::with_seed(seed), odds: 0, faults: 0 })))
    }

    pub(super) fn below(&self, bound: usize) -> usize {
        lock(&self.0).rng.usize(..bound)
    }

    pub(super) fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub(super) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(super) fn set_odds(&self, odds: usize) {
        lock(&self.0).odds = odds;
    }

    pub(super) fn fault(&self) -> bool {
        let State { rng, odds, faults } = &mut *lock(&self.0);
        let fault = *odds > 0 && rng.usize(..*odds) == 0;
        *faults += u64::from(fault);
        fault
    }

    pub(super) fn faults(&self) -> u64 {
        lock(&self.0).faults
    }
}

/// The life of one process. It can end inside any operation, and nothing that the process tries after that has effect.
#[derive(Clone)]
pub(super) struct Life {
    pub(super) dice: Dice,
    over: Arc<AtomicBool>,
}

impl Life {
    pub(super) fn new(dice: &Dice) -> Self {
        Self { dice: dice.clone(), over: Arc::default() }
    }

    pub(super) fn is_over(&self) -> bool {
        self.over.load(Relaxed)
    }

    pub(super) fn end(&self) {
        self.over.store(true, Relaxed);
    }

    /// Fails if the process is dead, dies now, or meets an error.
    pub(super) fn risk(&self) -> io::Result<()> {
        if !self.is_over() && !self.dice.fault() {
            return Ok(());
        }
        if self.dice.one_in(2) {
            self.end();
        }
        Err(io::Error::other("a simulated fault"))
    }
}
