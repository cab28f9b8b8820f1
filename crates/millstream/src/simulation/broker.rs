//! A model of Kafka's transactions: epochs, markers that come late, and requests that outlive their sender.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use super::dice::{Dice, Life};
use super::job::Line;
use crate::commit::broker::{Broker, Cluster, Cursor, Parcel, Producer, Stage, Trouble};
use crate::model::BoxError;
use crate::schedule::lock;

const IDS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Open,
    /// Decided, and readers do not know it yet.
    Unmarked {
        committed: bool,
    },
    Marked {
        committed: bool,
    },
}

#[derive(Default)]
pub(super) struct Kafka {
    transactions: Vec<Fate>,
    /// Each record with its transaction. The index is the offset.
    log: Vec<(usize, Vec<u8>)>,
    log_start: usize,
    out: Vec<(usize, Line)>,
    /// The epoch of each transactional id, and its open transaction.
    ids: [(u64, Option<usize>); IDS],
    connections: Vec<Connection>,
}

/// What one producer has asked for and not yet got.
#[derive(Default)]
struct Connection {
    id: usize,
    epoch: u64,
    log: VecDeque<Vec<u8>>,
    out: VecDeque<Line>,
    open: bool,
    end: bool,
    /// The producer has given up. What it had sent may still arrive.
    broken: bool,
    waker: Option<Waker>,
}

impl Connection {
    fn is_busy(&self) -> bool {
        !self.log.is_empty() || !self.out.is_empty() || self.end
    }
}

impl Kafka {
    pub(super) fn has_log(&self) -> bool {
        !self.log.is_empty()
    }

    pub(super) fn committed_lines(&self) -> Vec<Line> {
        let committed = |fate| matches!(fate, Fate::Unmarked { committed: true } | Fate::Marked { committed: true });
        self.out
            .iter()
            .filter(|(transaction, _)| committed(self.transactions[*transaction]))
            .map(|(_, line)| *line)
            .collect()
    }

    /// Does one thing that is due, and says whether there was any.
    pub(super) fn step(&mut self, dice: &Dice) -> bool {
        let busy: Vec<usize> = (0..self.connections.len()).filter(|&index| self.connections[index].is_busy()).collect();
        if (busy.is_empty() || dice.one_in(4)) && self.write_marker(dice) {
            return true;
        }
        if !busy.is_empty() {
            self.serve(dice.pick(&busy), dice);
        }
        !busy.is_empty()
    }

    fn write_marker(&mut self, dice: &Dice) -> bool {
        let unmarked = self.transactions.iter_mut().rev().take(64).filter(|fate| matches!(fate, Fate::Unmarked { .. }));
        let mut unmarked: Vec<_> = unmarked.collect();
        if unmarked.len() > 1 && unmarked.len() < 4 {
            unmarked.truncate(1 + dice.below(unmarked.len()));
        }
        let Some(fate) = unmarked.pop() else { return false };
        *fate = Fate::Marked { committed: *fate == Fate::Unmarked { committed: true } };
        true
    }

    fn serve(&mut self, index: usize, dice: &Dice) {
        let id = self.connections[index].id;
        if dice.one_in(8) && dice.fault() {
            // The transaction has timed out.
            self.bump(id);
        }
        let (connection, (epoch, open)) = (&mut self.connections[index], &mut self.ids[id]);
        connection.waker.take().into_iter().for_each(Waker::wake);
        let lost = dice.one_in(4) && dice.fault();
        if connection.epoch != *epoch || (lost && dice.one_in(2)) {
            *connection = Connection { broken: true, ..Connection::default() };
            return;
        }
        connection.broken |= lost;
        let transaction = *open.get_or_insert_with(|| {
            self.transactions.push(Fate::Open);
            self.transactions.len() - 1
        });
        if let Some(record) = connection.log.pop_front_if(|_| connection.out.is_empty() || dice.one_in(2)) {
            self.log.push((transaction, record));
        } else if !connection.out.is_empty() {
            self.out.extend(connection.out.drain(..=dice.below(connection.out.len())).map(|line| (transaction, line)));
        } else {
            self.transactions[transaction] = Fate::Unmarked { committed: true };
            (*open, connection.open, connection.end) = (None, false, false);
        }
    }

    fn bump(&mut self, id: usize) -> u64 {
        let (epoch, open) = &mut self.ids[id];
        open.take().into_iter().for_each(|open| self.transactions[open] = Fate::Unmarked { committed: false });
        *epoch += 1;
        *epoch
    }
}

#[derive(Clone)]
pub(super) struct SimBroker {
    pub(super) kafka: Arc<Mutex<Kafka>>,
    pub(super) life: Life,
    pub(super) home: u64,
    /// Lets the rest of the world go on during a call that blocks.
    pub(super) meanwhile: Arc<dyn Fn() + Send + Sync>,
}

impl SimBroker {
    fn call(&self) -> Result<(), Trouble> {
        (self.meanwhile)();
        self.life.risk().map_err(|cause| Trouble::Passing(cause.to_string()))
    }
}

impl Broker for SimBroker {
    fn topic(&self) -> &str {
        "log"
    }

    fn run_and_home(&self, _: &Path) -> (u64, u64) {
        (self.life.dice.below(usize::MAX) as u64, self.home)
    }

    fn prepare(&self, _: bool) -> Result<usize, Trouble> {
        self.call().map(|()| self.life.dice.pick(&[100, 300, 1 << 20]))
    }

    fn read(&self, from: Option<i64>) -> Result<Box<dyn Cursor>, Trouble> {
        self.call()?;
        Ok(Box::new(SimCursor(self.clone(), from.map_or(lock(&self.kafka).log_start, |from| from as usize))))
    }

    fn fence(&self) -> Result<Vec<Box<dyn Producer>>, Trouble> {
        let (mut producers, first) = (Vec::<Box<dyn Producer>>::new(), self.life.dice.below(IDS));
        for id in (first..IDS).chain(0..first) {
            self.call()?;
            let mut kafka = lock(&self.kafka);
            let epoch = kafka.bump(id);
            kafka.connections.push(Connection { id, epoch, ..Connection::default() });
            producers.push(Box::new(SimProducer(self.clone(), kafka.connections.len() - 1)));
        }
        Ok(producers)
    }

    fn trim(&self, before: i64) -> Result<(), Trouble> {
        self.call()?;
        let mut kafka = lock(&self.kafka);
        kafka.log_start = kafka.log_start.max(before as usize);
        Ok(())
    }

    fn attend(&self, _: u64) -> Box<dyn Send> {
        Box::new(())
    }

    /// Always wrong about a rival, since safety must not rest on it.
    fn is_attended(&self) -> Result<bool, Trouble> {
        Ok(false)
    }
}

struct SimCursor(SimBroker, usize);

impl Cursor for SimCursor {
    fn next(&mut self) -> Result<Option<(i64, Vec<u8>)>, Trouble> {
        let Self(broker, next) = self;
        if broker.life.dice.one_in(16) {
            broker.call()?;
        }
        let mut kafka = lock(&broker.kafka);
        if *next < kafka.log_start {
            return Err(Trouble::Gone(format!("offset {next} was deleted")));
        }
        while let Some((transaction, record)) = kafka.log.get(*next)
            && let Fate::Marked { committed } = kafka.transactions[*transaction]
        {
            *next += 1;
            if committed {
                return Ok(Some((*next as i64 - 1, record.clone())));
            }
        }
        kafka.write_marker(&broker.life.dice);
        Ok(None)
    }
}

struct SimProducer(SimBroker, usize);

impl SimProducer {
    fn ask(&self, change: impl FnOnce(&mut Connection)) {
        let connection = &mut lock(&self.0.kafka).connections[self.1];
        if !connection.broken && !self.0.life.is_over() {
            assert!(!connection.end, "a producer was used while its transaction ended");
            change(connection);
        }
    }
}

impl Producer for SimProducer {
    fn send(&mut self, log: &[Vec<u8>], parcels: &[Parcel]) {
        self.ask(|connection| {
            connection.log.extend(log.iter().cloned());
            connection.out.extend(parcels.iter().flat_map(|parcel| parcel.downcast_ref::<Vec<Line>>().expect("lines")));
            connection.open = true;
        });
    }

    fn end(&mut self) {
        self.ask(|connection| connection.end = true);
    }

    fn stage(&mut self, waker: &Waker) -> Result<Stage, Trouble> {
        let connection = &mut lock(&self.0.kafka).connections[self.1];
        connection.waker = Some(waker.clone());
        match connection {
            _ if connection.broken || self.0.life.is_over() => Err(Trouble::Passing("fenced or cut off".into())),
            Connection { open: false, .. } => Ok(Stage::Ended),
            Connection { log, out, .. } if log.is_empty() && out.is_empty() => Ok(Stage::Sent),
            _ => Ok(Stage::Sending),
        }
    }

    fn wait(&mut self) -> Result<(), Trouble> {
        while self.stage(Waker::noop())? != Stage::Ended {
            (self.0.meanwhile)();
            lock(&self.0.kafka).step(&self.0.life.dice);
        }
        Ok(())
    }
}

/// The simulation hands the broker to the storage itself.
#[derive(Debug)]
pub(super) struct NoCluster;

impl Cluster for NoCluster {
    fn is_same(&self, _: &dyn Cluster) -> bool {
        true
    }

    fn log(&self, _: &str, _: Vec<String>) -> Result<Arc<dyn Broker>, BoxError> {
        Err("there is no cluster".into())
    }
}
