//! Finding every mistake in a graph, and the order in which its nodes run.

use std::collections::{BTreeSet, HashSet};

use super::{Feed, Graph, Holder, Input, Kind, NodeSpec};
use crate::model::{Error, ErrorKind, Result};
use crate::runtime::MAX_INPUTS;

const MAX_NAME_BYTES: usize = 200;
const MAX_NODES: usize = 4096;

/// A graph that passed its check.
pub(crate) struct Plan {
    pub(crate) name: String,
    pub(crate) nodes: Vec<NodeSpec>,
    /// Indexes of `nodes`, each after all that feed it.
    pub(crate) order: Vec<usize>,
    /// The topics that carry its events between shards.
    pub(crate) shuffles: Vec<String>,
}

impl Plan {
    /// Changes the steps that can be tiered to their tiered form.
    pub(crate) fn tier(&mut self) {
        for node in &mut self.nodes {
            let (Some(tierable), Kind::Keyed(layout)) = (&mut node.tierable, &mut node.kind) else { continue };
            if let Some(factory) = tierable.as_holder.take() {
                (node.factory, node.holder) = (factory, Some(Holder::default()));
            }
            if tierable.is_timed {
                layout.add_agenda();
            }
        }
    }

    /// The node that stores something under `name`.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.name == name && node.kind.role().is_some())
    }
}

impl Graph {
    pub(crate) fn check(mut self) -> Result<Plan> {
        let (mut problems, mut order) = (std::mem::take(&mut self.problems), Vec::new());
        if self.nodes.len() > MAX_NODES {
            problems.push(format!("it has {} steps, and the limit is {MAX_NODES}", self.nodes.len()));
        } else {
            self.check_names(&mut problems);
            self.check_streams(&mut problems);
            order = self.order(&mut problems);
            self.check_time(&order, &mut problems);
            self.check_alignment(&order, &mut problems);
        }
        if !problems.is_empty() {
            return Err(Error::new(
                ErrorKind::Graph,
                format!("job {:?} cannot run: {}", self.name, problems.join("; ")),
            ));
        }
        self.mark_timeless(&order);
        self.mark_loading(&order);
        Ok(Plan { name: self.name, nodes: self.nodes, order, shuffles: Vec::new() })
    }

    fn check_names(&self, problems: &mut Vec<String>) {
        let nodes = self.nodes.iter().filter(|node| !matches!(node.kind, Kind::Stateless | Kind::Discard));
        let groups: [(&str, Vec<&String>); 3] = [
            ("jobs", vec![&self.name]),
            ("sources, steps or sinks", nodes.map(|node| &node.name).collect()),
            ("side outputs", self.sides.iter().map(|(_, name)| name).collect()),
        ];
        for (things, names) in groups {
            let mut seen = HashSet::new();
            for name in names {
                if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
                    problems.push(format!("the name {name:?} is not 1 to {MAX_NAME_BYTES} bytes of printable text"));
                } else if !seen.insert(name) {
                    problems.push(format!("two {things} are named {name:?}"));
                }
            }
        }
    }

    fn check_streams(&self, problems: &mut Vec<String>) {
        const WAY_ON: &str = "write it somewhere, or `discard` it";
        let is_read = |feed| self.nodes.iter().any(|node| node.feeds().any(|own| own == feed));
        if !self.nodes.iter().any(|node| matches!(node.kind, Kind::Source)) {
            problems.push("it reads no source".into());
        }
        for (index, node) in self.nodes.iter().enumerate() {
            if node.output.is_some() && !is_read(Feed::Node(index)) {
                problems.push(format!("nothing reads the stream of {:?}: {WAY_ON}", node.name));
            }
            if node.inputs.len() > MAX_INPUTS {
                problems.push(format!(
                    "{:?} has {} inputs, and the limit is {MAX_INPUTS}",
                    node.name,
                    node.inputs.len()
                ));
            }
            for (way, (side, _)) in node.sides.iter().enumerate() {
                if !self.branches.contains(side) && self.sides.iter().all(|(own, _)| own != side) {
                    problems.push(format!("{:?} writes to a side output of another job", node.name));
                } else if self.branches.contains(side) && !is_read(Feed::Side(*side)) {
                    problems.push(format!("nothing reads output {way} of {:?}: {WAY_ON}", node.name));
                }
            }
        }
        for node in self.side_inputs.iter().map(|&(_, node, _)| &self.nodes[node]).filter(|node| node.sides.is_empty())
        {
            problems.push(format!("no step reads the side input {:?}", node.name));
        }
        for (_, name) in self.sides.iter().filter(|(side, _)| !is_read(Feed::Side(*side))) {
            problems.push(format!("nothing reads the side output {name:?}: {WAY_ON}"));
        }
    }

    /// A step's events have a time if all of its first input's have.
    fn check_time(&self, order: &[usize], problems: &mut Vec<String>) {
        let mut timeless: Vec<Option<&str>> = vec![None; self.nodes.len()];
        for &index in order {
            let node = &self.nodes[index];
            let cause = |input: &Input| {
                input.feeds.iter().flat_map(|&feed| self.producers(feed)).find_map(|producer| timeless[producer])
            };
            if let Some(source) = node.inputs.iter().filter(|input| input.needs_time).find_map(cause) {
                problems.push(format!("{:?} needs event time: give the source {source:?} an `event_time`", node.name));
            }
            timeless[index] = node.inputs.first().map_or((!node.has_time).then_some(&*node.name), cause);
        }
    }

    /// A step that waits for one input while another is full could wait for a source that is paused for that other.
    fn check_alignment(&self, order: &[usize], problems: &mut Vec<String>) {
        let mut aligned: Vec<BTreeSet<&str>> = vec![BTreeSet::new(); self.nodes.len()];
        for &index in order {
            let node = &self.nodes[index];
            let sources = |input: &Input| -> BTreeSet<&str> {
                let producers = input.feeds.iter().flat_map(|&feed| self.producers(feed));
                producers.flat_map(|producer| aligned[producer].iter().copied()).collect()
            };
            let inputs = Vec::from_iter(node.inputs.iter().map(sources).filter(|sources| !sources.is_empty()));
            let all =
                BTreeSet::from_iter(inputs.iter().flatten().copied().chain(node.is_aligned.then_some(&*node.name)));
            if node.holder.is_some_and(|holder| holder.has_own_order) && inputs.iter().any(|own| *own != all) {
                let (name, sources) = (&node.name, Vec::from_iter(&all));
                problems.push(format!(
                    "{name:?} takes its inputs in an order of its own, so the sources {sources:?} could wait for each \
                     other for ever: take `aligned` off them"
                ));
            }
            aligned[index] = all;
        }
    }

    /// Tells each holder which of its inputs no source with event time reaches.
    fn mark_timeless(&mut self, order: &[usize]) {
        for &index in order {
            let has_time = |input: &Input| {
                input.feeds.iter().flat_map(|&feed| self.producers(feed)).any(|producer| self.nodes[producer].has_time)
            };
            let inputs = (0..).zip(&self.nodes[index].inputs);
            let timed = inputs.fold(0u64, |bits, (number, input)| bits | u64::from(has_time(input)) << number);
            let node = &mut self.nodes[index];
            node.has_time |= timed != 0;
            node.holder.iter_mut().for_each(|holder| holder.timeless = !timed);
        }
    }

    fn mark_loading(&mut self, order: &[usize]) {
        for &index in order.iter().rev() {
            let node = &self.nodes[index];
            let loads = if node.must_load { u64::MAX } else { node.holder.map_or(0, |holder| holder.loads) };
            let awaited = (0..).zip(&node.inputs).filter(|(number, _)| loads >> number & 1 == 1);
            let producers = awaited.flat_map(|(_, input)| &input.feeds).flat_map(|&feed| self.producers(feed));
            Vec::from_iter(producers).into_iter().for_each(|producer| self.nodes[producer].must_load = true);
        }
    }

    fn order(&self, problems: &mut Vec<String>) -> Vec<usize> {
        let producers = |node: &NodeSpec| node.feeds().flat_map(|feed| self.producers(feed)).collect();
        let producers: Vec<Vec<usize>> = self.nodes.iter().map(producers).collect();
        let (mut order, mut placed) = (Vec::new(), vec![false; self.nodes.len()]);
        while let Some(next) = (0..placed.len()).find(|&n| !placed[n] && producers[n].iter().all(|&p| placed[p])) {
            placed[next] = true;
            order.push(next);
        }
        if let Some(stuck) = placed.iter().position(|placed| !placed) {
            // Going upstream among the nodes that are stuck must end up on the loop.
            let upstream = |node: usize, _| producers[node].iter().copied().find(|&p| !placed[p]).unwrap_or(node);
            let name = &self.nodes[(0..placed.len()).fold(stuck, upstream)].name;
            problems.push(format!("{name:?} is on a loop, which a side output closes"));
        }
        order
    }
}
