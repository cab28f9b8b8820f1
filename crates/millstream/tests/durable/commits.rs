//! What a commit writes, and what a restart reads back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use millstream::state::{List, Map, OrderedMap};
use millstream::stored::StoredState;
use millstream::{Job, source};
use serde::{Deserialize, Serialize, Serializer};

use crate::jobs::{config, contents};
use crate::support::{Folder, assert_says};

static WRITTEN: AtomicUsize = AtomicUsize::new(0);

#[derive(Deserialize)]
#[serde(transparent)]
struct Counted(u32);

impl Serialize for Counted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WRITTEN.fetch_add(1, SeqCst);
        self.0.serialize(serializer)
    }
}

millstream::state! {
    struct Large {
        map: Map<u32, Counted>,
        ordered: OrderedMap<u32, Counted>,
        list: List<Counted>,
    }
}

type Change = fn(&mut Large);

/// Changes to a large state, each with the number of values that its commit should write.
const CHANGES: [(Change, usize); 6] = [
    (|state| state.map.get_mut(&7).unwrap().0 += 1, 1),
    (|state| state.ordered.get_mut(&7).unwrap().0 += 1, 1),
    (|state| state.list.get_mut(7).unwrap().0 += 1, 1),
    (|state| (0..1000).for_each(|n| _ = state.map.insert(1, Counted(n))), 1),
    (|state| assert!(state.map.iter().count() + state.ordered.iter().count() + state.list.iter().count() > 0), 0),
    (|state| _ = (state.map.remove(&9), state.ordered.pop_first(), state.list.pop_front()), 0),
];

#[test]
fn one_changed_entry_of_a_large_collection_writes_one_entry() {
    let folder = Folder::new();
    let without_zeros = |segment: &Vec<u8>| segment.iter().rposition(|&byte| byte != 0).unwrap();
    let log_bytes = || contents(&folder.path("state/log")).values().map(without_zeros).sum::<usize>();
    // The second run works on state that was restored.
    for fills in [true, false] {
        let (job, (sender, input)) = (Job::new("large"), source::channel::<Option<usize>>(1));
        let step = job.read("in", input).stream().key_by_value(|_| ()).process::<Large, ()>("large");
        let step = step.on_event(|state, change, _| {
            match change {
                Some(index) => CHANGES[index].0(state),
                None => (0..10_000).for_each(|n| {
                    _ = (state.map.insert(n, Counted(n)), state.ordered.insert(n, Counted(n)));
                    state.list.push(Counted(n));
                }),
            }
            Ok(())
        });
        step.stream().discard();
        let _running = job.start(config(&folder)).unwrap();
        if fills {
            sender.send(None).unwrap().wait().unwrap();
        }
        for (index, (_, values)) in CHANGES.iter().enumerate() {
            let (written, bytes) = (WRITTEN.load(SeqCst), log_bytes());
            sender.send(Some(index)).unwrap().wait().unwrap();
            assert_eq!(WRITTEN.load(SeqCst) - written, *values, "change {index}");
            assert!(log_bytes() - bytes < 100, "change {index}");
        }
    }
}

/// Each run writes enough for its stop to move the log into the store, where later runs must change and delete it.
#[test]
fn state_comes_back_from_the_store() {
    const PER_RUN: usize = 2500;
    let mut random = fastrand::Rng::with_seed(7);
    let events: Vec<(u8, u8, bool)> =
        (0..3 * PER_RUN).map(|_| (random.u8(..40), random.u8(..), random.u8(..4) > 0)).collect();
    let text = |index: usize| format!("{index:1000}");

    let (folder, mut model) = (Folder::new(), BTreeMap::new());
    for (run, workers) in [(1, 2), (2, 3), (3, 1)] {
        let job = Job::new("stored");
        let input = source::iter(events.clone().into_iter().take(run * PER_RUN).enumerate());
        let step = job.read("in", input).stream().key_by(|(_, (key, ..))| key).process::<Map<u8, String>, ()>("maps");
        let step = step.on_event(move |map, (index, (_, entry, put)), _| {
            _ = if put { map.insert(entry, text(index)) } else { map.remove(&entry) };
            Ok(())
        });
        step.stream().discard();
        let (outcome, mut found) = (job.run(config(&folder).workers(workers)).unwrap(), BTreeMap::new());

        for (index, &(key, entry, put)) in events.iter().enumerate().take(run * PER_RUN).skip((run - 1) * PER_RUN) {
            _ = if put { model.insert((key, entry), text(index)) } else { model.remove(&(key, entry)) };
        }
        let gather = |&key: &u8, map: &Map<u8, String>| {
            found.extend(map.iter().map(|(&entry, text)| ((key, entry), text.clone())));
        };
        outcome.for_each_state("maps", gather).unwrap();
        assert!(found == model, "run {run}");
        let verified = StoredState::open(folder.path("state")).unwrap().verify().unwrap();
        assert_says(verified, &[&format!("{} records", model.len() + 1), ", 0 in the log"]);
    }
}
