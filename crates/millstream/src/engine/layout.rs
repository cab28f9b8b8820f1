//! Giving each worker its copy of the graph.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::valves::Valves;
use super::{Config, Ends, Mode};
use crate::commit::{Hub, Tiering};
use crate::graph::{Feed, Kind, Plan};
use crate::model::{Places, Result};
use crate::runtime::{Flow, Io, Operator, Ports, Setup, Worker};

/// Stands for a node on the workers and shards that do not run it. Every worker then has the same nodes.
struct Elsewhere;

impl Operator for Elsewhere {
    fn step(&mut self, io: &mut Io<'_>) -> Result<bool> {
        // Or the node before it would wait for that, and hold a barrier up.
        io.hear_all();
        io.notes.flow = Some(Flow::FINISHED);
        Ok(false)
    }
}

/// The worker that runs the plan's node `index`, or `None` if all do. Sources are dealt out from the first worker on
/// and sinks are on the last, so that with two workers reading and writing overlap.
pub(super) fn home(plan: &Plan, index: usize, workers: usize) -> Option<usize> {
    match plan.nodes[index].kind {
        _ if plan.nodes[index].spread.end.is_some() => Some(0),
        Kind::Source => {
            Some(plan.nodes[..index].iter().filter(|node| matches!(node.kind, Kind::Source)).count() % workers)
        }
        Kind::Sink { .. } => Some(workers - 1),
        Kind::Stateless | Kind::Keyed(_) | Kind::Discard => {
            plan.nodes[index].holder.filter(|holder| holder.single).map(|_| 0)
        }
    }
}

/// Gives the plan's steps the form that `config` asks for, and records where each node will stand among a worker's.
pub(crate) fn prepare(plan: &mut Plan, config: &Config) -> Result<()> {
    if config.cache.is_some() {
        plan.tier();
    }
    let (has_exchanges, mut place) = (config.worker_count()? > 1, 0);
    for &index in &plan.order {
        let node = &mut plan.nodes[index];
        node.place = place + 2 * node.inputs.iter().filter(|input| has_exchanges && input.exchange.is_some()).count();
        place = node.place + 1;
    }
    Ok(())
}

pub(super) fn lay_out(
    plan: &Plan,
    hub: &Arc<Hub>,
    (config, mode): (&Config, &Mode),
    job_id: Uuid,
    (tracked, tiering): (bool, Option<Arc<Tiering>>),
) -> Vec<Worker> {
    let (job, places) = (Arc::<str>::from(&*plan.name), Places::default());
    let (alignment, roll, finishes) = (Arc::default(), Arc::default(), config.finishes || !mode.durable);
    let input_files = Arc::default();
    let new_worker = |(worker, signal)| {
        let (job, signal, places) = (Arc::clone(&job), Arc::clone(signal), places.clone());
        let (clock, pool, batch, durable) = (Arc::clone(&mode.clock), mode.pool.clone(), mode.batch, mode.durable);
        Worker::new(
            Arc::clone(hub),
            Setup {
                job,
                job_id,
                shard: mode.shard,
                copies: mode.ends != Ends::Originals,
                worker,
                signal,
                halted: Arc::clone(&hub.halted),
                clock,
                pool,
                places,
                input_files: Arc::clone(&input_files),
                alignment: Arc::clone(&alignment),
                roll: Arc::clone(&roll),
                tiering: tiering.clone(),
                batch,
                tracked,
                durable,
                finishes,
            },
        )
    };
    let mut workers: Vec<Worker> = hub.workers.iter().enumerate().map(new_worker).collect();
    let valves = Valves::of(plan, workers.len(), mode.shard);
    // Edges are added to all workers alike, so they have the same numbers in each.
    let add_edge = |workers: &mut [Worker], make: &dyn Fn() -> _| workers.iter_mut().fold(0, |_, w| w.add_edge(make()));
    let mut edges: HashMap<Feed, Vec<usize>> = HashMap::new();
    for &index in &plan.order {
        let home = home(plan, index, workers.len());
        let spec = &plan.nodes[index];
        let is_here = spec.runs_on(mode.shard) && !(spec.spread.is_unique && mode.ends == Ends::OnlyCopies);
        let mut ports = Ports::new(Vec::new(), Vec::new());
        for input in &spec.inputs {
            let mut fed: Vec<usize> = input.feeds.iter().filter_map(|feed| edges.remove(feed)).flatten().collect();
            if let Some(exchange) = input.exchange.as_ref().filter(|_| workers.len() > 1) {
                let received = add_edge(&mut workers, &|| exchange.new_mailbox());
                for (worker, (sender, receiver)) in workers.iter_mut().zip(exchange.connect(&hub.workers)) {
                    worker.add(&spec.name, sender, Ports::new(vec![fed.clone()], Vec::new()));
                    worker.add(&spec.name, receiver, Ports::new(Vec::new(), vec![received]));
                }
                fed = vec![received];
            }
            ports.inputs.push(fed);
        }
        for (feed, make) in spec.outputs(index) {
            let edge = add_edge(&mut workers, &make);
            edges.entry(feed).or_default().push(edge);
            ports.outputs.push(edge);
            if let Feed::Side(side) = feed {
                ports.sides.push((side, edge));
            }
        }
        ports.failures = ports.sides.iter().find(|(side, _)| Some(*side) == spec.failures).map(|&(_, edge)| edge);
        ports.timeless = spec.holder.map_or(0, |holder| holder.timeless);
        ports.must_load = spec.must_load;
        debug_assert_eq!(spec.place, workers[0].nodes.len());
        for (number, worker) in workers.iter_mut().enumerate() {
            if is_here && home.is_none_or(|home| home == number) {
                let operator = spec.make(&worker.setup);
                let mut ports = ports.clone();
                ports.gauges = valves.gauges(index, number);
                if spec.spread.end.is_some() {
                    ports.brake = ports.gauges.pop();
                }
                worker.add(&spec.name, operator, ports).control = valves.control(index);
            } else {
                worker.add(&spec.name, Box::new(Elsewhere), ports.clone());
            }
        }
    }
    let census = valves.into_census(workers.len()).map(Arc::new);
    workers.iter_mut().for_each(|worker| worker.census = census.clone());
    workers
}
