//! A stream of events, and how operators hang a node on one.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use super::{SideOutput, shuffle};
use crate::graph::{Factory, Feed, Graph, Input, Kind, NodeSpec};
use crate::model::{Data, Failure};
use crate::runtime::{Exchange, Target, new_mailbox};
use crate::schedule::lock;

/// Events of type `T` on their way through a job. Each operator uses the stream up, and most return a new one.
///
/// Operators take `Fn` closures, so that no state can hide from commits. For state, [`key_by`](Self::key_by) first.
#[must_use = "every stream must be written somewhere, or discarded"]
pub struct Stream<T> {
    pub(super) graph: Arc<Mutex<Graph>>,
    pub(super) feeds: Vec<Feed>,
    events: PhantomData<fn() -> T>,
}

impl<T: Send + 'static> Stream<T> {
    pub(super) fn new(graph: Arc<Mutex<Graph>>, feed: Feed) -> Self {
        Self { graph, feeds: vec![feed], events: PhantomData }
    }

    /// The main output of a new node.
    pub(super) fn of(graph: Arc<Mutex<Graph>>, mut node: NodeSpec) -> Self {
        node.output = Some(new_mailbox::<T>);
        let nodes = &mut lock(&graph).nodes;
        nodes.push(node);
        Self::new(Arc::clone(&graph), Feed::Node(nodes.len() - 1))
    }

    /// Names the stateless step that made this stream, in errors, failures, metrics and drawings. Without a name it goes by
    /// its place in the code, such as `map at src/main.rs:12`.
    pub fn named(self, name: impl Into<String>) -> Self {
        let name = name.into();
        let mut graph = lock(&self.graph);
        let maker = if let [feed] = self.feeds[..] { graph.maker(feed) } else { None };
        match maker.filter(|node| matches!(node.kind, Kind::Stateless)) {
            Some(node) => node.name = name,
            None => graph.problems.push(format!("`named({name:?})` does not follow a stateless step")),
        }
        drop(graph);
        self
    }

    /// A node that reads this stream.
    pub(super) fn reader(&mut self, name: impl Into<String>, kind: Kind, factory: Factory) -> NodeSpec {
        NodeSpec::new(
            name,
            kind,
            vec![Input { feeds: std::mem::take(&mut self.feeds), exchange: None, crossing: None, needs_time: false }],
            factory,
        )
    }

    /// Makes this stream an input of a node in `graph`.
    pub(super) fn into_input(self, graph: &Arc<Mutex<Graph>>, target: Target<T>) -> Input
    where
        T: Data,
    {
        let is_own = Arc::ptr_eq(&self.graph, graph);
        if !is_own {
            lock(graph).problems.push("a step takes in a stream of another job".into());
        }
        Input {
            feeds: if is_own { self.feeds } else { Vec::new() },
            // A step with no keys takes what its own shard has.
            crossing: (!matches!(target, Target::First)).then(|| shuffle::crossing(&target)),
            exchange: Some(<dyn Exchange>::to(target)),
            needs_time: false,
        }
    }

    /// Sends the failures of the node that made this stream to `side`.
    pub(super) fn set_failures(&self, side: SideOutput<Failure>) {
        if let Some(node) = self.node_in(&mut lock(&self.graph)) {
            node.add_minor_side(side.id, new_mailbox::<Failure>);
            node.failures = Some(side.id);
        }
    }

    pub(super) fn node_in<'g>(&self, graph: &'g mut Graph) -> Option<&'g mut NodeSpec> {
        let [Feed::Node(index)] = self.feeds[..] else { return None };
        graph.nodes.get_mut(index)
    }
}

impl<T> fmt::Debug for Stream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream<{}>", std::any::type_name::<T>())
    }
}
