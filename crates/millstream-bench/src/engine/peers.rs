//! `keyed-sum` with no fault tolerance: as a bare loop, and on timely dataflow.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Error, Result};
use rustc_hash::FxHashMap;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Input, Inspect, Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};

use super::event;

fn add(sums: &mut FxHashMap<u64, u64>, (key, value): (u64, u64)) -> u64 {
    let sum = sums.entry(key).or_default();
    *sum += value;
    *sum
}

pub(super) fn bare_loop(events: u64, keys: u64) -> u64 {
    let mut sums = FxHashMap::default();
    (0..events).map(|index| add(&mut sums, event(index, keys))).fold(0, u64::wrapping_add)
}

pub(super) fn timely(events: u64, keys: u64, parallelism: usize) -> Result<u64> {
    let workers = timely::execute(timely::Config::process(parallelism), move |worker| {
        let (mut input, probe) = (InputHandle::new(), ProbeHandle::new());
        let checksum = Rc::new(Cell::new(0u64));
        let sink = Rc::clone(&checksum);
        worker.dataflow::<u64, _, _>(|scope| {
            let mut sums = FxHashMap::default();
            scope
                .input_from(&mut input)
                .unary(Exchange::new(|event: &(u64, u64)| event.0), "sum", move |_, _| {
                    move |input, output| {
                        input.for_each(|time, events: &mut Vec<(u64, u64)>| {
                            output.session(&time).give_iterator(events.drain(..).map(|event| add(&mut sums, event)));
                        });
                    }
                })
                .container::<Vec<u64>>()
                .inspect(move |sum| sink.set(sink.get().wrapping_add(*sum)))
                .probe_with(&probe);
        });
        // One source, because the checksum depends on each key's order.
        let own = if worker.index() == 0 { events } else { 0 };
        for index in 0..own {
            input.send(event(index, keys));
            if index % 8_192 == 0 {
                worker.step();
            }
        }
        drop(input);
        worker.step_while(|| !probe.done());
        checksum.get()
    });
    Ok(workers.map_err(Error::msg)?.join().into_iter().flatten().fold(0, u64::wrapping_add))
}
