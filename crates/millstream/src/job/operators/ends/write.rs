//! A sink as the end of a stream.

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;

use crate::commit::broker::Cluster;
use crate::commit::{self, AnyPublisher, Urgency};
use crate::connect::{Sink, SinkContext, TwoPhaseSink};
use crate::graph::{Kind, Original};
use crate::job::Stream;
use crate::model::{self, Batch, BoxError, Error, ErrorKind, Result};
use crate::runtime::{Barrier, Exchange, Io, Operator, Setup, Target};
use crate::schedule::lock;

/// The sources pause when one sink holds this much for the next commit.
const MAX_HELD_BYTES: usize = 32 << 20;

impl<T: Send + 'static> Stream<T> {
    /// Ends the stream in a [`Sink`], which is written at once, or a [`TwoPhaseSink`], which shows only what is
    /// committed. Its position is stored under `name`.
    ///
    /// - **Backpressures** when the sink has no room, or holds 32 MiB for the next commit.
    /// - **Completes** when its input does and the last commit is published.
    pub fn write<M>(self, name: impl Into<String>, sink: impl IntoSink<T, M>) {
        sink.attach(self, name.into());
    }

    pub(super) fn end_in<S: Send + 'static>(
        mut self,
        (name, two_phase): (String, bool),
        transacted: Option<(Arc<dyn Cluster>, String)>,
        (sink, another): (S, fn(&S) -> Option<S>),
        make: fn(S, SinkContext) -> Box<dyn Operator>,
    ) {
        let (is_unique, mut sink) = (another(&sink).is_none(), Original::new(sink, another));
        let factory = Box::new(move |name: &str, setup: &Setup| {
            let (waker, halted) = (Arc::clone(&setup.signal).into(), Arc::clone(&setup.halted));
            let (durable, input_files) = (setup.durable, Arc::clone(&setup.input_files));
            make(sink.get(setup), SinkContext { name: name.into(), waker, durable, halted, input_files })
        });
        let mut node = self.reader(name, Kind::Sink { two_phase }, factory);
        node.spread.is_unique = is_unique;
        node.inputs[0].exchange = Some(<dyn Exchange>::to(Target::<T>::Last));
        node.transacted = transacted;
        lock(&self.graph).nodes.push(node);
    }
}

/// A [`Sink`] or a [`TwoPhaseSink`] of `T`. The compiler infers `M`, which says which.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink of `{T}`",
    note = "JSON and CSV need `{T}: Serialize`, and lines need `{T}: Display`",
    note = "a topic's sink needs a codec that takes this type, and a table's needs `append`, `upsert` or the like",
    note = "a sink of your own implements `Sink<{T}>` or `TwoPhaseSink<{T}>`"
)]
pub trait IntoSink<T, M>: sealed::Attach<T, M> {}

impl<T, M, S: sealed::Attach<T, M>> IntoSink<T, M> for S {}

pub(super) mod sealed {
    #![allow(unreachable_pub, reason = "a bound of a public trait")]

    pub trait Attach<T, M> {
        fn attach(self, stream: crate::Stream<T>, name: String);
    }

    pub enum AtOnce {}
    pub enum InTwoPhases {}
    pub enum ByItself {}
}

impl<T: Send + 'static, S: Sink<T>> sealed::Attach<T, sealed::AtOnce> for S {
    fn attach(self, stream: Stream<T>, name: String) {
        stream.end_in((name, false), None, (self, S::another), |sink, context| {
            Box::new(Direct { sink, context, unsynced: false, events: PhantomData })
        });
    }
}

impl<T: Send + 'static, S: TwoPhaseSink<T>> sealed::Attach<T, sealed::InTwoPhases> for S {
    fn attach(self, stream: Stream<T>, name: String) {
        stream.end_in((name, true), None, (self, S::another), |sink, context| {
            Box::new(TwoPhase { sink, context, held: 0, restored: None })
        });
    }
}

pub(super) fn failed(cause: BoxError) -> Error {
    Error::caused(ErrorKind::Sink, cause)
}

/// Writes up to `room` events, and says how many that was.
#[inline]
pub(super) fn write_some<T>(
    input: &mut Batch<T>,
    io: &mut Io<'_>,
    room: usize,
    write: impl FnMut(T) -> Result<(), BoxError>,
) -> Result<usize> {
    let count = room.min(input.len());
    input.try_take(count, &mut io.notes.at, write).map(|()| count).map_err(failed)
}

struct Direct<S, T> {
    sink: S,
    context: SinkContext,
    unsynced: bool,
    events: PhantomData<T>,
}

impl<T: Send + 'static, S: Sink<T>> Operator for Direct<S, T> {
    fn step(&mut self, io: &mut Io<'_>) -> Result<bool> {
        let mut written = 0;
        io.read(|input, io| {
            if let room @ 1.. = self.sink.room() {
                written = write_some(input, io, room, |event| self.sink.write(event))?;
                self.unsynced = true;
                self.sink.flush().map_err(failed)?;
            }
            Ok(())
        })?;
        Ok(written > 0)
    }

    fn barrier(&mut self, _: &mut Barrier<'_>) -> Result<bool> {
        if mem::take(&mut self.unsynced) {
            self.sink.sync().map_err(failed)?;
        }
        Ok(true)
    }

    fn open(&mut self) -> Result<Option<Box<dyn AnyPublisher>>> {
        self.sink.open(&self.context).map(|()| None).map_err(failed)
    }
}

struct TwoPhase<S: TwoPhaseSink<T>, T> {
    sink: S,
    context: SinkContext,
    /// How many events wait for the next barrier.
    held: usize,
    restored: Option<S::Position>,
}

impl<T: Send + 'static, S: TwoPhaseSink<T>> Operator for TwoPhase<S, T> {
    fn step(&mut self, io: &mut Io<'_>) -> Result<bool> {
        let before = self.held;
        io.read(|input, io| {
            if self.sink.has_room() {
                self.held += write_some(input, io, usize::MAX, |event| self.sink.write(event))?;
                let bytes = self.sink.held_bytes().unwrap_or(self.held * (size_of::<T>() + 256));
                io.notes.urgency = if bytes < MAX_HELD_BYTES { Urgency::Prompt } else { Urgency::Full };
            }
            Ok(())
        })?;
        Ok(self.held > before)
    }

    fn barrier(&mut self, barrier: &mut Barrier<'_>) -> Result<bool> {
        if mem::take(&mut self.held) > 0 {
            barrier.prepared(Box::new(self.sink.prepare().map_err(failed)?));
        }
        barrier.position(&self.sink.position()).map(|()| true)
    }

    fn restore(&mut self, position: &[u8]) -> Result<(), String> {
        model::decode(position).map(|position| self.restored = Some(position))
    }

    fn check_prepared(&self, prepared: &[u8]) -> Result<(), String> {
        model::decode::<S::Prepared>(prepared).map(drop)
    }

    fn open(&mut self) -> Result<Option<Box<dyn AnyPublisher>>> {
        Ok(Some(commit::erase(self.sink.open(self.restored.take(), &self.context).map_err(failed)?)))
    }

    fn close(&mut self) -> Result<()> {
        self.sink.close().map_err(failed)
    }
}
