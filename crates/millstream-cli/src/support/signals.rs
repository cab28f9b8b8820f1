//! SIGINT and SIGTERM ask for a clean stop. A second one ends the process at once, as a crash would.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use super::console::say;

/// A clean stop must commit, and so waits out an outage.
const SLOW_STOP: Duration = Duration::from_secs(5);

/// Catches the signals from its creation on, so that one sent while a job recovers is not lost.
pub(crate) struct StopSignal {
    signals: Signals,
    raised: Arc<AtomicBool>,
}

impl StopSignal {
    pub(crate) fn catch() -> io::Result<Self> {
        let raised = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // In this order, so that the first signal finds the flag still down.
            flag::register_conditional_default(signal, Arc::clone(&raised))?;
            flag::register(signal, Arc::clone(&raised))?;
        }
        Ok(Self { signals: Signals::new([SIGINT, SIGTERM])?, raised })
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Relaxed)
    }

    /// Calls `stop` on a thread of its own at the first signal.
    pub(crate) fn then(mut self, stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let wait = move || {
            if self.is_raised() || self.signals.forever().next().is_some() {
                stop();
                thread::sleep(SLOW_STOP);
                say("still stopping; a second signal ends it at once, and with --state that loses nothing");
            }
        };
        thread::Builder::new().name("signals".into()).spawn(wait).map(drop)
    }
}

/// Makes a write past `ulimit -f` fail with a cause, as on a full disk. By default it kills the process.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}
