//! Generated messages at a steady rate.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use millstream_limits::Generator;

const SEED: u64 = 1;
const MAX_MESSAGES_PER_READ: usize = 256;
const WARM_UP_GAP: Duration = Duration::from_millis(5);

/// When each message is due. A job that falls behind does not move these times, so its delay is measured in full.
#[derive(Clone)]
pub(super) struct Schedule {
    start: Arc<OnceLock<Instant>>,
    rate: u64,
    /// How many messages go before the start, untimed.
    pub(super) warm_up: u64,
}

impl Schedule {
    pub(super) fn new(rate: u64, warm_up: u64) -> Self {
        Self { start: Arc::default(), rate, warm_up }
    }

    /// Makes the first timed message due now.
    pub(super) fn start(&self) {
        self.start.get_or_init(Instant::now);
    }

    /// Timed messages count from 0. It blocks until the start.
    pub(super) fn due(&self, sequence: u64) -> Instant {
        let (seconds, rest) = (sequence / self.rate, sequence % self.rate);
        *self.start.wait() + Duration::from_secs(seconds) + Duration::from_nanos(rest * 1_000_000_000 / self.rate)
    }
}

/// Reads as a socket would: it blocks until a message is due, and then gives all that are.
pub(super) struct Feed {
    generator: Generator,
    schedule: Schedule,
    warmed: u64,
    sent: u64,
    events: u64,
    ready: Cursor<Vec<u8>>,
}

impl Feed {
    pub(super) fn new(schedule: Schedule, events: u64) -> Self {
        Self { generator: Generator::new(SEED), schedule, warmed: 0, sent: 0, events, ready: Cursor::default() }
    }

    fn refill(&mut self) {
        self.ready.set_position(0);
        self.ready.get_mut().clear();
        if self.warmed < self.schedule.warm_up {
            thread::sleep(WARM_UP_GAP);
            self.warmed += 1;
            return self.generator.write_next(self.ready.get_mut());
        }
        thread::sleep(self.schedule.due(self.sent).saturating_duration_since(Instant::now()));
        let now = Instant::now();
        let due = (self.sent..self.events).take(MAX_MESSAGES_PER_READ).take_while(|n| self.schedule.due(*n) <= now);
        let due = due.count() as u64;
        (0..due).for_each(|_| self.generator.write_next(self.ready.get_mut()));
        self.sent += due;
    }
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 && self.sent < self.events {
            self.refill();
        }
        self.ready.read(buffer)
    }
}
