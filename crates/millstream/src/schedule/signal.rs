//! Waking an actor that sleeps.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::Duration;

/// A flag that any thread may raise and one thread sleeps on. Raising it makes no system call unless that one sleeps.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    sleeper: OnceLock<Thread>,
}

impl Signal {
    pub(crate) fn raise(&self) {
        if !self.raised.swap(true, Ordering::AcqRel)
            && let Some(sleeper) = self.sleeper.get()
        {
            sleeper.unpark();
        }
    }

    /// Lowers it, and says whether it was raised.
    pub(crate) fn take(&self) -> bool {
        self.raised.swap(false, Ordering::AcqRel)
    }

    /// Sleeps until it is raised or `limit` has passed. It may return early.
    pub(crate) fn wait(&self, limit: Option<Duration>) {
        self.sleeper.get_or_init(thread::current);
        if !self.take() {
            limit.map_or_else(thread::park, thread::park_timeout);
            self.take();
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.raise();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.raise();
    }
}
