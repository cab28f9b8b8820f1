//! A job as it was written: its nodes and the streams between them, checked and drawn before anything runs.
//!
//! Depends on `runtime` and the layers below it.

mod check;
mod mermaid;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use check::Plan;

use crate::commit::broker::Cluster;
use crate::runtime::{Exchange, NewMailbox, Operator, Setup, SideId};
use crate::state::{Layout, Role};

/// Makes one worker's operator, given the node's name. A source or a sink is made once.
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

pub(crate) struct NodeSpec {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) feeds: Vec<Feed>,
    pub(crate) output: Option<NewMailbox>,
    pub(crate) sides: Vec<(SideId, NewMailbox)>,
    /// Which of `sides` takes its failures.
    pub(crate) failures: Option<SideId>,
    /// How its input reaches it when there are several workers.
    pub(crate) exchange: Option<Box<dyn Exchange>>,
    pub(crate) factory: Factory,
    /// The cluster and the topic of a sink that writes in the transaction of the log.
    pub(crate) transacted: Option<(Arc<dyn Cluster>, String)>,
    /// Where it stands among each worker's nodes, once it is laid out.
    pub(crate) place: usize,
}

impl NodeSpec {
    pub(crate) fn new(name: impl Into<String>, kind: Kind, feeds: Vec<Feed>, factory: Factory) -> Self {
        Self {
            name: name.into(),
            kind,
            feeds,
            output: None,
            sides: Vec::new(),
            failures: None,
            exchange: None,
            factory,
            transacted: None,
            place: 0,
        }
    }

    pub(crate) fn add_side(&mut self, side: SideId, mailbox: NewMailbox) {
        if !self.writes_to(side) {
            self.sides.push((side, mailbox));
        }
    }

    fn writes_to(&self, side: SideId) -> bool {
        self.sides.iter().any(|(id, _)| *id == side)
    }
}

fn new_side_id() -> SideId {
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

    /// The nodes whose events reach `feed`.
    fn producers(&self, feed: Feed) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&index| match feed {
            Feed::Node(node) => node == index,
            Feed::Side(side) => self.nodes[index].writes_to(side),
        })
    }
}
