//! Giving stored records back to the steps that claim them, and refusing those that none does.

use std::collections::BTreeMap;
use std::ops::Range;

use super::layout::home;
use super::{Config, initial};
use crate::commit::{Load, Output, Skips};
use crate::graph::{Kind, Plan, step_of};
use crate::model::{self, Error, ErrorKind, Result};
use crate::runtime::{Worker, owner};
use crate::schedule::guarded;
use crate::state::{AGENDA, Address, Body, Catalog, CatalogEntry, CatalogPiece, Changes, Loaded, Role, range_of};

/// What a start has found.
pub(crate) struct Restored {
    /// What the first commit must hold besides the workers' shares.
    pub(super) opening: Changes,
    pub(super) unsettled: Vec<Output>,
    /// How many records each node of the plan took back.
    pub(super) kept: Vec<u64>,
    /// How many records were dropped, by the name that the user gave.
    pub(super) dropped: BTreeMap<String, u64>,
}

impl Restored {
    /// Counts another shard's records too.
    pub(super) fn add(mut self, other: Self) -> Self {
        self.kept.iter_mut().zip(other.kept).for_each(|(sum, kept)| *sum += kept);
        other.dropped.into_iter().for_each(|(name, records)| *self.dropped.entry(name).or_default() += records);
        self
    }
}

/// What becomes of the records of one stored piece.
#[derive(Clone, Copy)]
enum Fate<'a> {
    Position {
        node: usize,
    },
    State {
        node: usize,
        piece: usize,
    },
    Dropped(&'a str),
    /// The agenda of tiered state, which a step reads by itself, and which a run without a cache would leave stale.
    Agenda {
        is_kept: bool,
    },
}

pub(crate) struct Restorer<'a> {
    plan: &'a Plan,
    config: &'a Config,
    workers: &'a mut [Worker],
    stored: Catalog,
    /// By step and piece. Fates are decided at the first record, so state that is empty never stops a start.
    fates: BTreeMap<(u64, u64), Fate<'a>>,
    found: Restored,
    /// Absent if all is to be read, as in a dry run.
    skips: Option<Skips>,
    is_strict: bool,
    /// Those of the names to drop that count at this start.
    droppable: Vec<&'a str>,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(plan: &'a Plan, config: &'a Config, workers: &'a mut [Worker]) -> Self {
        let (opening, unsettled, dropped, stored, fates) = Default::default();
        let found = Restored { opening, unsettled, kept: vec![0; plan.nodes.len()], dropped };
        Self {
            plan,
            config,
            workers,
            stored,
            fates,
            found,
            skips: None,
            is_strict: false,
            droppable: config.dropped.iter().chain(&config.forced).map(String::as_str).collect(),
        }
    }

    /// With a cache, leaves in the store what the steps can read when they need it, and says so in `skips`.
    pub(crate) fn skipping(self, skips: Skips) -> Self {
        Self { skips: self.config.cache.map(|_| skips), ..self }
    }

    /// Also refuses for state that is empty here. It may not be on another shard, or not for long.
    #[cfg(feature = "store")]
    pub(super) fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// The ranges of a step's records that need not be read. There are none if any of them might be refused or dropped, or if
    /// its agenda has yet to be made.
    fn left_in_store(&self, stored: &CatalogEntry) -> Option<Vec<Range<Vec<u8>>>> {
        let tierable = self.plan.nodes[self.plan.find(&stored.name)?].tierable.as_ref()?;
        let fits = |id| matches!(self.fate(stored, id), Ok(Fate::State { .. } | Fate::Agenda { is_kept: true }));
        let has_agenda = stored.pieces.iter().any(|piece| piece.name == AGENDA);
        if !stored.pieces.iter().all(|piece| fits(piece.id)) || has_agenda != tierable.is_timed {
            return None;
        }
        let mut step = Vec::new();
        model::varint::put(stored.id, &mut step);
        let pieces = stored.pieces.iter().filter(|piece| piece.name == AGENDA || !piece.shared && !piece.apart);
        let of_empty_key = pieces.map(|piece| range_of(Address { piece: piece.id, ..Address::of(stored.id) }.to_vec()));
        Some(of_empty_key.chain([[&step[..], &[1]].concat()..range_of(step).end]).collect())
    }

    pub(crate) fn restore(mut self, history: impl FnOnce(Load<'_>) -> Result<Vec<Output>>) -> Result<Restored> {
        self.found.unsettled = guarded(|| history(&mut |key, value| self.load(key, value)))?;
        if self.is_strict {
            self.stored_pieces().try_for_each(|(step, piece)| self.fate(step, piece).map(drop))?;
        }
        let catalog = self.new_catalog();
        if catalog != self.stored {
            self.found.opening.put(&Catalog::ADDRESS.to_vec(), &catalog.to_vec());
        }
        for Output { sink, prepared, .. } in &self.found.unsettled {
            if let Some(dropped) = self.stored.by_id(*sink).filter(|_| catalog.by_id(*sink).is_none())
                && let piece = format!("{}/unpublished", dropped.name)
                && self.drops(&piece).is_none()
            {
                let why = "the last run did not stop cleanly, so some of this sink's output may be unpublished. \
                           Start once with the sink as it was and stop cleanly";
                return Err(refusal(&dropped.name, &piece, why));
            }
            if let Some((node, name)) =
                catalog.by_id(*sink).and_then(|sink| Some((self.plan.find(&sink.name)?, &sink.name)))
            {
                let sink = &self.workers[self.workers.len() - 1].nodes[self.plan.nodes[node].place].operator;
                let undecoded = |why| {
                    format!(
                        "output that it has yet to publish no longer decodes ({why}). Run the program that wrote it and stop that cleanly"
                    )
                };
                sink.check_prepared(prepared).map_err(|why| undecodable(name, name, &undecoded(why)))?;
            }
        }
        for (step, path) in &self.config.initial {
            if self.stored.by_name(step).is_none() || self.drops(step).is_some() {
                initial::fill(self.plan, self.workers, step, path)?;
            }
        }
        Ok(self.found)
    }

    fn load(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let corrupt = |why: String| Error::new(ErrorKind::Corrupt, format!("the stored state is malformed: {why}"));
        let address = Address::parse(key).ok_or_else(|| corrupt(format!("a record has the key {key:02x?}")))?;
        if address == Catalog::ADDRESS {
            self.stored = model::decode(value).map_err(corrupt)?;
            let mut names = std::mem::take(&mut self.droppable);
            names.retain(|name| self.is_forced(name) || name.ends_with("/unpublished") || self.is_misfit(name));
            self.droppable = names;
            if let Some(skips) = &self.skips {
                let mut ranges =
                    Vec::from_iter(self.stored.steps.iter().filter_map(|step| self.left_in_store(step)).flatten());
                ranges.sort_by(|a, b| a.start.cmp(&b.start));
                skips.get_or_init(|| ranges);
            }
            return Ok(());
        }
        let mut skipped = self.skips.iter().filter_map(|skips| skips.get()).flatten();
        if skipped.any(|range| *range.start <= *key && *key < *range.end) {
            return Ok(());
        }
        let stored =
            self.stored.by_id(address.step).ok_or_else(|| corrupt(format!("no step has id {}", address.step)))?;
        let address = stored.unfold(address).ok_or_else(|| corrupt(format!("a record has the key {key:02x?}")))?;
        let known = self.fates.get(&(address.step, address.piece)).copied();
        let fate = known.map_or_else(|| self.fate(stored, address.piece), Ok)?;
        self.fates.insert((address.step, address.piece), fate);
        let name = &stored.name;
        match fate {
            Fate::Dropped(given) => {
                self.found.opening.delete(key);
                *self.found.dropped.entry(given.to_owned()).or_default() += 1;
            }
            Fate::Agenda { is_kept: true } => {}
            Fate::Agenda { is_kept: false } => self.found.opening.delete(key),
            Fate::Position { node: index } => {
                let worker = home(self.plan, index, self.workers.len()).unwrap_or(0);
                let node = &mut self.workers[worker].nodes[self.plan.nodes[index].place];
                let undecoded =
                    |why| format!("its stored position no longer decodes ({why}). Run the program that stored it");
                if !address.entry.is_empty() {
                    let is_time = address.piece == Address::of_time(address.step).piece;
                    node.operator.inherit(value, is_time).map_err(|why| undecodable(name, name, &undecoded(why)))?;
                    self.found.opening.delete(key);
                } else if address == Address::of_time(address.step) {
                    node.operator.restore_time(value).map_err(corrupt)?;
                } else {
                    node.operator.restore(value).map_err(|why| undecodable(name, name, &undecoded(why)))?;
                    node.position = value.to_vec();
                }
                self.found.kept[index] += 1;
            }
            Fate::State { node, piece } => {
                let shared = stored.piece(address.piece).is_some_and(|piece| piece.shared);
                let (owner, place) = (owner(address.key, self.workers.len()), self.plan.nodes[node].place);
                let workers = if shared { &mut *self.workers } else { &mut self.workers[owner..=owner] };
                let record = Loaded { key: address.key, place: piece, entry: address.entry, body: Body::Record(value) };
                let load = || {
                    workers.iter_mut().try_for_each(|worker| worker.nodes[place].operator.load(record)).map_err(|why| {
                        let key =
                            stored.key.as_ref().and_then(|shape| shape.to_json(address.key, true)).unwrap_or_default();
                        undecodable(
                            name,
                            &piece_name(stored, address.piece),
                            &format!("the state of key {:.100}: {why}", key.to_string()),
                        )
                    })
                };
                guarded(load).map_err(|error| error.in_step(name))?;
                self.found.kept[node] += 1;
            }
        }
        Ok(())
    }

    fn fate(&self, stored: &CatalogEntry, piece: u64) -> Result<Fate<'a>> {
        let (name, noun) = (&stored.name, stored.role.noun());
        let stored_piece = stored.piece(piece);
        if let Some(given) = self.drops(name).or_else(|| self.drops(&format!("{name}/{}", stored_piece?.name))) {
            return Ok(Fate::Dropped(given));
        }
        if let Some((step, _)) = step_of(name).filter(|_| self.plan.find(name).is_none()) {
            let why =
                "other shards may have sent it events that this program would never read. Give it that input again";
            return self.drops(step).map(Fate::Dropped).ok_or_else(|| refusal(step, name, why));
        }
        let Some(node) = self.plan.find(name).filter(|&node| self.plan.nodes[node].kind.role() == Some(stored.role))
        else {
            let if_renamed = match stored.role {
                Role::Source => "reads all its input again, so that each event counts twice",
                Role::Step => "starts empty",
                Role::Sink => "starts afresh, and empties its file if it has one",
            };
            let why = format!(
                "it has stored state, and this program has no such {noun} to claim it. Under a new name a {noun} \
                 {if_renamed}. Give the {noun} that name again"
            );
            return Err(refusal(name, name, &why));
        };
        let Kind::Keyed(layout) = &self.plan.nodes[node].kind else { return Ok(Fate::Position { node }) };
        if let Some(key) = stored.key.as_ref().filter(|&key| *key != layout.key) {
            let why = format!("its stored keys are {key}, and this program's are {}. Key it as before", layout.key);
            return Err(refusal(name, name, &why));
        }
        let was =
            stored_piece.ok_or_else(|| Error::new(ErrorKind::Corrupt, "a record is of no piece").in_step(name))?;
        if was.name == AGENDA {
            return Ok(Fate::Agenda { is_kept: layout.pieces.iter().any(|piece| piece.name == AGENDA) });
        }
        let why = match layout.pieces.iter().position(|piece| piece.name == was.name) {
            Some(piece) if layout.pieces[piece].kind == was.kind => return Ok(Fate::State { node, piece }),
            Some(piece) => {
                format!("is {}, and this program's is {}. Give it its old type", was.kind, layout.pieces[piece].kind)
            }
            None if was.name.starts_with('@') => "is none that the step now keeps. Define it as before".to_owned(),
            None => "is claimed by no field of this program's state. Give a field that name, or a built-in step \
                     its old options"
                .to_owned(),
        };
        Err(refusal(name, &format!("{name}/{}", was.name), &format!("its stored piece {:?} {why}", was.name)))
    }

    /// A position counts as piece 0.
    fn stored_pieces(&self) -> impl Iterator<Item = (&CatalogEntry, u64)> {
        self.stored.steps.iter().flat_map(|step| {
            step.pieces
                .iter()
                .map(|piece| piece.id)
                .chain(step.pieces.is_empty().then_some(0))
                .map(move |id| (step, id))
        })
    }

    /// Whether the start would be refused for what is stored under a name that can be dropped.
    fn is_misfit(&self, name: &str) -> bool {
        self.stored_pieces().any(|(step, piece)| {
            let own = step.piece(piece).map(|piece| format!("{}/{}", step.name, piece.name));
            let names = [Some(&*step.name), own.as_deref(), step_of(&step.name).map(|(step, _)| step)];
            names.contains(&Some(name)) && self.fate(step, piece).is_err()
        })
    }

    fn is_forced(&self, name: &str) -> bool {
        !self.config.drops_only_misfits && self.config.forced.iter().any(|forced| forced == name)
    }

    fn drops(&self, name: &str) -> Option<&'a str> {
        self.droppable.iter().copied().find(|dropped| *dropped == name)
    }

    /// Also tells each node its entry.
    fn new_catalog(&mut self) -> Catalog {
        let mut catalog = Catalog { last_id: self.stored.last_id, steps: Vec::new() };
        for spec in &self.plan.nodes {
            let Some(role) = spec.kind.role() else { continue };
            let before = self
                .stored
                .by_name(&spec.name)
                .filter(|before| before.role == role && self.drops(&spec.name).is_none());
            catalog.last_id += u64::from(before.is_none());
            let id = before.map_or(catalog.last_id, |before| before.id);
            let mut entry = CatalogEntry { id, name: spec.name.clone(), role, key: None, pieces: Vec::new() };
            if let Kind::Keyed(layout) = &spec.kind {
                entry.key = Some(layout.key.clone());
                layout.pieces.iter().for_each(|piece| entry.add_piece(piece, before));
            }
            for node in self.workers.iter_mut().map(|worker| &mut worker.nodes[spec.place]) {
                node.operator.enter(&entry, before.is_none());
                node.entry = Some(entry.clone());
            }
            catalog.steps.push(entry);
        }
        catalog
    }
}

/// The name that drops no more than one piece.
fn piece_name(stored: &CatalogEntry, piece: u64) -> String {
    let is_users = |piece: &CatalogPiece| !piece.name.starts_with('@');
    match stored.piece(piece) {
        Some(piece)
            if stored.role == Role::Step
                && stored.pieces.iter().any(|other| other.id != piece.id && is_users(other)) =>
        {
            format!("{}/{}", stored.name, piece.name)
        }
        _ => stored.name.clone(),
    }
}

/// `why` ends with one way on, and this adds the other.
fn refusal(step: &str, droppable: &str, why: &str) -> Error {
    Error::new(ErrorKind::State, format!("{why}, or throw the state away with drop_state({droppable:?})")).in_step(step)
}

/// A [`refusal`] of records that the program has a place for, which only force drops.
fn undecodable(step: &str, droppable: &str, why: &str) -> Error {
    let why = format!("{why}, or throw the state away at one start with force_drop_state({droppable:?})");
    Error::new(ErrorKind::State, why).in_step(step)
}
