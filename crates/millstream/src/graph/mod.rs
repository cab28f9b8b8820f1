//! A job as it was written: its nodes and the streams between them, checked and drawn before anything runs.
//!
//! Depends on `runtime` and the layers below it.

mod check;
mod mermaid;
mod shards;

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) use check::Plan;
pub(crate) use shards::{Aim, Crossing, Link, Original, ShuffleEnd, Spread, edge_of, step_of};

use crate::commit::broker::Cluster;
use crate::runtime::{Exchange, NewMailbox, Operator, Setup, SideId};
use crate::schedule::lock;
use crate::state::{Layout, Role};

/// Makes one worker's operator, given the node's name.
pub(crate) type Factory = Box<dyn FnMut(&str, &Setup) -> Box<dyn Operator> + Send>;

pub(crate) enum Kind {
    Source,
    Stateless,
    Keyed(Layout),
    Sink { two_phase: bool },
    Discard,
}

impl Kind {
    /// What it is in the catalog, if it stores anything.
    pub(crate) fn role(&self) -> Option<Role> {
        match self {
            Self::Source => Some(Role::Source),
            Self::Keyed(_) => Some(Role::Step),
            Self::Sink { two_phase: true } => Some(Role::Sink),
            Self::Stateless | Self::Sink { .. } | Self::Discard => None,
        }
    }
}

/// Where a stream's events come from. A stream that is a union has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Feed {
    /// A node's main output.
    Node(usize),
    /// Every node that writes to a side output.
    Side(SideId),
}

/// One input of a node.
pub(crate) struct Input {
    pub(crate) feeds: Vec<Feed>,
    /// How its events reach the node when there are several workers.
    pub(crate) exchange: Option<Box<dyn Exchange>>,
    /// The same when there are several shards.
    pub(crate) crossing: Option<Box<dyn Crossing>>,
    pub(crate) needs_time: bool,
}

/// What must be known of a step that takes all its input and may keep it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Holder {
    /// A bit for each input that has no event time, once the graph is checked.
    pub(crate) timeless: u64,
    /// A bit for each input that must be loaded before the others are used.
    pub(crate) loads: u64,
    /// It runs on the first worker alone.
    pub(crate) single: bool,
    /// One output with room is enough.
    pub(crate) any_output: bool,
    /// It takes its inputs in an order that has nothing to do with their times.
    pub(crate) has_own_order: bool,
    /// If it may wait for one input while another is full, what to do about a stall.
    pub(crate) advice: Option<&'static str>,
}

/// What must be known of a step whose keys' state can be tiered.
pub(crate) struct Tierable {
    /// Its keys may fall due with no event.
    pub(crate) is_timed: bool,
    /// For a step that is a holder only then.
    pub(crate) as_holder: Option<Mutex<Factory>>,
}

pub(crate) struct NodeSpec {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) holder: Option<Holder>,
    pub(crate) tierable: Option<Tierable>,
    pub(crate) is_pooled: bool,
    /// It is a source with event time.
    pub(crate) has_time: bool,
    /// It is a source that pauses for the others of that kind.
    pub(crate) is_aligned: bool,
    /// A later step waits until it is loaded. The check of the graph finds that out.
    pub(crate) must_load: bool,
    pub(crate) inputs: Vec<Input>,
    pub(crate) output: Option<NewMailbox>,
    pub(crate) sides: Vec<(SideId, NewMailbox)>,
    /// Which of `sides` takes its failures.
    pub(crate) failures: Option<SideId>,
    /// Those of `sides` that take failures and the like. They alone are no reason to read on.
    pub(crate) minor: Vec<SideId>,
    /// Shards start side by side.
    pub(crate) factory: Mutex<Factory>,
    pub(crate) spread: Spread,
    /// The cluster and the topic of a sink that writes in the transaction of the log.
    pub(crate) transacted: Option<(Arc<dyn Cluster>, String)>,
    /// Where it stands among each worker's nodes, once it is laid out.
    pub(crate) place: usize,
}

impl NodeSpec {
    pub(crate) fn new(name: impl Into<String>, kind: Kind, inputs: Vec<Input>, factory: Factory) -> Self {
        Self {
            name: name.into(),
            kind,
            holder: None,
            tierable: None,
            is_pooled: false,
            has_time: false,
            is_aligned: false,
            must_load: false,
            inputs,
            output: None,
            sides: Vec::new(),
            failures: None,
            minor: Vec::new(),
            factory: Mutex::new(factory),
            spread: Spread::default(),
            transacted: None,
            place: 0,
        }
    }

    pub(crate) fn make(&self, setup: &Setup) -> Box<dyn Operator> {
        lock(&self.factory)(&self.name, setup)
    }

    /// Gives it another factory, and returns the one that it had.
    pub(crate) fn set_factory(&mut self, factory: Factory) -> Factory {
        std::mem::replace(&mut lock(&self.factory), factory)
    }

    pub(crate) fn add_side(&mut self, side: SideId, mailbox: NewMailbox) {
        if !self.writes_to(side) {
            self.sides.push((side, mailbox));
        }
    }

    pub(crate) fn add_minor_side(&mut self, side: SideId, mailbox: NewMailbox) {
        if !self.writes_to(side) {
            self.minor.push(side);
        }
        self.add_side(side, mailbox);
    }

    /// Its outputs, in the order of its ports. `index` is its own.
    pub(crate) fn outputs(&self, index: usize) -> impl Iterator<Item = (Feed, NewMailbox)> {
        let sides = self.sides.iter().map(|&(side, mailbox)| (Feed::Side(side), mailbox));
        self.output.map(|mailbox| (Feed::Node(index), mailbox)).into_iter().chain(sides)
    }

    fn feeds(&self) -> impl Iterator<Item = Feed> {
        self.inputs.iter().flat_map(|input| &input.feeds).copied()
    }

    fn writes_to(&self, side: SideId) -> bool {
        self.sides.iter().any(|(id, _)| *id == side)
    }
}

pub(crate) fn new_side_id() -> SideId {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) name: String,
    pub(crate) nodes: Vec<NodeSpec>,
    sides: Vec<(SideId, String)>,
    /// Side outputs with no name, which are the numbered outputs of one node.
    branches: Vec<SideId>,
    /// The tag of each, the node that hands its events out, and what a step needs to read it.
    pub(crate) side_inputs: Vec<(SideId, usize, Arc<dyn Any + Send + Sync>)>,
    /// Mistakes met while it was built. They are reported by the check, so that building never fails.
    pub(crate) problems: Vec<String>,
}

impl Graph {
    pub(crate) fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub(crate) fn add_side(&mut self, name: String) -> SideId {
        let id = new_side_id();
        self.sides.push((id, name));
        id
    }

    pub(crate) fn add_branch(&mut self, node: usize, mailbox: NewMailbox) -> SideId {
        let id = new_side_id();
        self.branches.push(id);
        // A job that has been run has no nodes left.
        self.nodes.get_mut(node).into_iter().for_each(|node| node.add_side(id, mailbox));
        id
    }

    /// The node whose main or numbered output this is.
    pub(crate) fn maker(&mut self, feed: Feed) -> Option<&mut NodeSpec> {
        let is_own = !matches!(feed, Feed::Side(side) if !self.branches.contains(&side));
        let index = self.producers(feed).next().filter(|_| is_own)?;
        self.nodes.get_mut(index)
    }

    fn producers(&self, feed: Feed) -> impl Iterator<Item = usize> {
        producers(&self.nodes, feed)
    }
}

/// The nodes whose events reach `feed`.
fn producers(nodes: &[NodeSpec], feed: Feed) -> impl Iterator<Item = usize> {
    (0..nodes.len()).filter(move |&index| match feed {
        Feed::Node(node) => node == index,
        Feed::Side(side) => nodes[index].writes_to(side),
    })
}
