//! Giving each worker its copy of the graph.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::Mode;
use crate::commit::Hub;
use crate::graph::{Feed, Kind, Plan};
use crate::model::{Places, Result};
use crate::runtime::{Io, Operator, Ports, Setup, SideId, Worker};

/// Stands where a source or a sink would, on the workers that do not run it. Every worker then has the same nodes.
struct Elsewhere;

impl Operator for Elsewhere {
    fn step(&mut self, _: &mut Io<'_>) -> Result<bool> {
        Ok(false)
    }
}

/// The worker that runs the plan's node `index`, or `None` if all do. Sources are dealt out from the first worker on
/// and sinks are on the last, so that with two workers reading and writing overlap.
pub(super) fn home(plan: &Plan, index: usize, workers: usize) -> Option<usize> {
    match plan.nodes[index].kind {
        Kind::Source => {
            Some(plan.nodes[..index].iter().filter(|node| matches!(node.kind, Kind::Source)).count() % workers)
        }
        Kind::Sink { .. } => Some(workers - 1),
        Kind::Stateless | Kind::Keyed(_) | Kind::Discard => None,
    }
}

/// Also records in the plan where each of its nodes stands among a worker's.
pub(super) fn lay_out(plan: &mut Plan, hub: &Arc<Hub>, mode: &Mode, job_id: Uuid, tracked: bool) -> Vec<Worker> {
    let (job, places) = (Arc::<str>::from(&*plan.name), Places::default());
    let new_worker = |(index, signal)| {
        let (job, signal, places) = (Arc::clone(&job), Arc::clone(signal), places.clone());
        let setup = Setup { job, job_id, signal, places, batch: mode.batch, tracked, durable: mode.durable };
        Worker::new(index, Arc::clone(hub), setup)
    };
    let mut workers: Vec<Worker> = hub.workers.iter().enumerate().map(new_worker).collect();
    // Mailboxes are added to all workers alike, so they have the same numbers in each.
    let add_mailbox =
        |workers: &mut [Worker], make: &dyn Fn() -> _| workers.iter_mut().fold(0, |_, w| w.add_mailbox(make()));
    let mut mailboxes: HashMap<Feed, Vec<usize>> = HashMap::new();
    for index in plan.order.clone() {
        let home = home(plan, index, workers.len());
        let spec = &mut plan.nodes[index];
        let mut inputs: Vec<usize> = spec.feeds.iter().filter_map(|feed| mailboxes.remove(feed)).flatten().collect();
        if let Some(exchange) = spec.exchange.as_ref().filter(|_| workers.len() > 1) {
            let received = add_mailbox(&mut workers, &|| exchange.new_mailbox());
            for (worker, (sender, receiver)) in workers.iter_mut().zip(exchange.connect(&hub.workers)) {
                worker.add(&spec.name, sender, Ports::new(inputs.clone(), Vec::new()));
                worker.add(&spec.name, receiver, Ports::new(Vec::new(), vec![received]));
            }
            inputs = vec![received];
        }
        let mut ports = Ports::new(inputs, Vec::new());
        let sides = spec.sides.iter().map(|&(side, make)| (Some(side), make));
        for (side, make) in spec.output.map(|make| (None::<SideId>, make)).into_iter().chain(sides) {
            let mailbox = add_mailbox(&mut workers, &make);
            mailboxes.entry(side.map_or(Feed::Node(index), Feed::Side)).or_default().push(mailbox);
            ports.outputs.push(mailbox);
            ports.sides.extend(side.map(|side| (side, mailbox)));
        }
        ports.failures = ports.sides.iter().find(|(side, _)| Some(*side) == spec.failures).map(|&(_, mailbox)| mailbox);
        spec.place = workers[0].nodes.len();
        for (number, worker) in workers.iter_mut().enumerate() {
            let here = home.is_none_or(|home| home == number);
            let operator = if here { (spec.factory)(&spec.name, &worker.setup) } else { Box::new(Elsewhere) };
            worker.add(&spec.name, operator, ports.clone());
        }
    }
    workers
}
