//! The pieces that a step's state is made of.

use std::any::TypeId;

use super::piece::{Marks, Piece};
use super::versions::AnyVersions;
use super::{Key, PieceKind, Shape, Versions};
use crate::model::Data;

/// What a keyed step keeps for each key: a [`Value`](super::Value), [`List`](super::List), [`Map`](super::Map) or
/// [`OrderedMap`](super::OrderedMap), or a struct of them declared with [`state!`](crate::state!).
///
/// It cannot be implemented by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a step's state",
    note = "state is a handle, such as `Value<u64>`, or a struct of handles that `millstream::state!` declares",
    note = "what a handle holds needs `#[derive(serde::Serialize, serde::Deserialize)]`"
)]
pub trait State: Send + Sized + 'static {
    #[doc(hidden)]
    fn __empty(marks: &mut Marks) -> Self;
    #[doc(hidden)]
    fn __is_vacant(&self) -> bool;
    #[doc(hidden)]
    fn __differs(&self, marks: &mut Marks) -> bool;
    #[doc(hidden)]
    fn __pieces(&mut self, each: &mut impl FnMut(&'static str, &mut dyn Piece));
}

#[diagnostic::do_not_recommend]
impl<P: Piece> State for P {
    #[inline]
    fn __empty(marks: &mut Marks) -> Self {
        P::empty(marks.take())
    }

    #[inline]
    fn __is_vacant(&self) -> bool {
        self.is_vacant()
    }

    #[inline]
    fn __differs(&self, marks: &mut Marks) -> bool {
        marks.differs(self)
    }

    #[inline]
    fn __pieces(&mut self, each: &mut impl FnMut(&'static str, &mut dyn Piece)) {
        each("state", self);
    }
}

/// Declares a step's state as a struct of several handles.
///
/// Each is stored under its field's name, so an upgrade may add fields and reorder them. A state that was a single
/// handle becomes the field named `state`. Do not swap two fields: move their entries. The struct may
/// have type parameters with one bound each, as in `struct Recent<T: Data>`.
///
/// ```
/// use millstream::state::{List, Value};
/// use millstream::{Config, Job, sink, source};
///
/// millstream::state! {
///     struct Basket {
///         items: List<String>,
///         total: Value<u32>,
///     }
/// }
///
/// let job = Job::new("shop");
/// let (out, totals) = sink::collect();
/// job.read("items", source::iter([("tea".to_owned(), 3), ("jam".to_owned(), 4)]))
///     .stream()
///     .key_by_value(|_| ())
///     .process::<Basket, (usize, u32)>("basket")
///     .on_event(|basket, (item, price), cx| {
///         basket.items.push(item);
///         *basket.total.or_default() += price;
///         cx.emit((basket.items.len(), *basket.total.or_default()));
///         Ok(())
///     })
///     .stream()
///     .write("out", out);
/// job.run(Config::in_memory())?;
/// assert_eq!(totals.take(), [(1, 3), (2, 7)]);
/// # Ok::<(), millstream::Error>(())
/// ```
#[macro_export]
macro_rules! state {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident $(<$($generic:ident: $bound:path),+>)? {
            $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $piece:ty),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        $visibility struct $name $(<$($generic: $bound),+>)? {
            $($(#[$field_meta])* $field_visibility $field: $piece),+
        }

        impl $(<$($generic: $bound),+>)? $crate::state::State for $name $(<$($generic),+>)? {
            #[inline]
            fn __empty(marks: &mut $crate::state::internal::Marks) -> Self {
                Self { $($field: <$piece as $crate::state::internal::Piece>::empty(marks.take())),+ }
            }

            #[inline]
            fn __is_vacant(&self) -> bool {
                $($crate::state::internal::Piece::is_vacant(&self.$field))&&+
            }

            #[inline]
            fn __differs(&self, marks: &mut $crate::state::internal::Marks) -> bool {
                $(marks.differs(&self.$field))||+
            }

            #[inline]
            fn __pieces(&mut self, each: &mut impl FnMut(&'static str, &mut dyn $crate::state::internal::Piece)) {
                $(each(stringify!($field), &mut self.$field);)+
            }
        }
    };
}

/// A state that records no changes.
pub(crate) fn untracked<S: State>() -> S {
    S::__empty(&mut Marks::new(false))
}

/// A step's key and state, described without their types.
#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) key: Shape,
    pub(crate) pieces: Vec<PieceLayout>,
}

#[derive(Clone)]
pub(crate) struct PieceLayout {
    pub(crate) name: String,
    pub(crate) kind: PieceKind,
    /// It belongs to no key, and every worker is given it at a start.
    pub(crate) shared: bool,
    /// It is stored apart from its keys' state, and stays in memory when that is tiered.
    pub(crate) apart: bool,
    /// Tiered state reads only the entries that are asked for.
    pub(crate) in_parts: bool,
    value_type: TypeId,
    pub(super) versions: Option<AnyVersions>,
}

/// The piece in which a step with tiered state lists its keys by when they are due.
pub(crate) const AGENDA: &str = "@agenda";

impl PieceLayout {
    fn new(name: String, kind: PieceKind, value_type: TypeId) -> Self {
        Self { name, kind, shared: false, apart: false, in_parts: false, value_type, versions: None }
    }

    /// Whether it is part of its key's state, which may be tiered.
    pub(crate) fn is_keys(&self) -> bool {
        !self.shared && !self.apart
    }

    pub(crate) fn is_internal(&self) -> bool {
        self.name.starts_with('@')
    }
}

impl Layout {
    pub(crate) fn of<K: Key + ?Sized, S: State>() -> Self {
        let mut pieces = Vec::new();
        untracked::<S>().__pieces(&mut |name, piece| {
            let (kind, value_type) = piece.kind();
            pieces.push(PieceLayout {
                in_parts: piece.is_in_parts(),
                ..PieceLayout::new(name.to_owned(), kind, value_type)
            });
        });
        Self { key: K::shape(), pieces }
    }

    /// The places of the pieces that a query shows: those of the user's that are read whole.
    pub(crate) fn queried(&self) -> Vec<usize> {
        let is_shown = |piece: &PieceLayout| piece.is_keys() && !piece.is_internal() && !piece.in_parts;
        (0..self.pieces.len()).filter(|&place| is_shown(&self.pieces[place])).collect()
    }

    /// For a step that keeps only pieces of its own.
    pub(crate) fn bare<K: Key + ?Sized>() -> Self {
        Self { key: K::shape(), pieces: Vec::new() }
    }

    /// Says that its pieces are the step's own, and no state of a user's.
    pub(crate) fn with_own_state(mut self, name: &str) -> Self {
        match &mut self.pieces[..] {
            [only] => only.name = format!("@{name}"),
            several => several.iter_mut().for_each(|piece| piece.name = format!("@{name}: {}", piece.name)),
        }
        self
    }

    /// Adds the pieces of `other`, as ones that belong to no key.
    pub(crate) fn with_shared(mut self, other: Self) -> Self {
        self.pieces.extend(other.pieces.into_iter().map(|piece| PieceLayout { shared: true, ..piece }));
        self
    }

    /// Adds a piece that the step itself writes, with a [`Recorder`](super::Recorder). No field has such a name.
    pub(crate) fn with_internal(mut self, name: &str, kind: PieceKind) -> Self {
        self.pieces.push(PieceLayout::new(format!("@{name}"), kind, TypeId::of::<PieceLayout>()));
        self
    }

    /// The same for a piece that every start must find without reading the keys' state.
    pub(crate) fn with_apart(mut self, name: &str, kind: PieceKind) -> Self {
        self = self.with_internal(name, kind);
        self.pieces.last_mut().into_iter().for_each(|piece| piece.apart = true);
        self
    }

    pub(crate) fn add_agenda(&mut self) {
        let kind = PieceKind::Map(Shape::Tuple(vec![Shape::U8, Shape::I64, Shape::Bytes]));
        self.pieces.push(PieceLayout { shared: true, ..PieceLayout::new(AGENDA.into(), kind, TypeId::of::<()>()) });
    }

    /// Gives `versions` to the piece that is named, or else to the one whose values are of its type.
    pub(crate) fn set_versions<T: Data>(&mut self, name: Option<&str>, versions: Versions<T>) -> Result<(), String> {
        let versions = AnyVersions::new(versions);
        let type_name = versions.type_name;
        let fits =
            |piece: &&mut PieceLayout| piece.value_type == versions.type_id && name.is_none_or(|n| n == piece.name);
        match self.pieces.iter_mut().filter(fits).collect::<Vec<_>>().as_mut_slice() {
            [piece] => {
                piece.versions = Some(versions);
                Ok(())
            }
            [] => Err(format!("has versions of {type_name}, but no such piece of its state holds that type")),
            _ => Err(format!("has several pieces of {type_name}: name the one that is meant with `versions_of`")),
        }
    }
}
