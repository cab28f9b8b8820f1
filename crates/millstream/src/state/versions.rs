//! The history of a stored type, and the way from each version to the next.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use crate::model::{self, Data};

type Decode<T> = Box<dyn Fn(&[u8]) -> Result<T, String> + Send + Sync>;

/// The versions that a type in a step's state has gone through, up to today's `T`.
///
/// A type without any is version 1. One that only gains a field with `#[serde(default)]` needs none. Older values are
/// migrated at the start and stored anew by the first commit. From then on, a program that knows only older versions
/// refuses the state.
///
/// ```
/// use millstream::state::{Value, Versions};
/// use millstream::{Config, Job, source};
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Default, Serialize, Deserialize)]
/// struct Visits {
///     total: u64,
///     longest_path: usize,
/// }
///
/// let job = Job::new("visits");
/// job.read("paths", source::iter(["/".to_owned()]))
///     .stream()
///     .key_by(|path| path.as_str())
///     .process::<Value<Visits>, ()>("count")
///     // Version 1 was a bare count.
///     .versions(Versions::first::<u64>().then(|total| Visits { total, longest_path: 0 }))
///     .on_event(|visits, _, _| {
///         visits.or_default().total += 1;
///         Ok(())
///     })
///     .stream()
///     .discard();
/// job.run(Config::in_memory())?;
/// # Ok::<(), millstream::Error>(())
/// ```
pub struct Versions<T> {
    oldest: u32,
    /// One for each version from `oldest` on.
    decoders: Vec<Decode<T>>,
}

impl Versions<()> {
    /// Begins with version 1, whose type was `T`.
    pub fn first<T: Data>() -> Versions<T> {
        Self::starting_at(1)
    }

    /// Begins with `version`, whose type was `T`, for when no stored state is older.
    pub fn starting_at<T: Data>(version: u16) -> Versions<T> {
        Versions { oldest: version.into(), decoders: vec![Box::new(model::decode)] }
    }
}

impl<T: Data> Versions<T> {
    /// Adds the next version, whose type is `U`.
    pub fn then<U: Data>(self, migrate: impl Fn(T) -> U + Send + Sync + 'static) -> Versions<U> {
        let migrate = Arc::new(migrate);
        let older = self.decoders.into_iter().map(|decode| {
            let migrate = Arc::clone(&migrate);
            Box::new(move |bytes: &[u8]| decode(bytes).map(&*migrate)) as Decode<U>
        });
        Versions { oldest: self.oldest, decoders: older.chain([Box::new(model::decode) as Decode<U>]).collect() }
    }
}

impl<T> fmt::Debug for Versions<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Versions").field("oldest", &self.oldest).finish_non_exhaustive()
    }
}

/// [`Versions`] of any type.
#[derive(Clone)]
pub(crate) struct AnyVersions {
    pub(super) type_id: TypeId,
    pub(super) type_name: &'static str,
    current: u32,
    versions: Arc<dyn Any + Send + Sync>,
}

impl AnyVersions {
    pub(super) fn new<T: Data>(versions: Versions<T>) -> Self {
        let current = versions.oldest + versions.decoders.len() as u32 - 1;
        Self { type_id: TypeId::of::<T>(), type_name: type_name::<T>(), current, versions: Arc::new(versions) }
    }

    pub(super) fn current(versions: Option<&Self>) -> u32 {
        versions.map_or(1, |versions| versions.current)
    }

    /// The value, and whether it had to be migrated.
    pub(super) fn decode<T: Data>(versions: Option<&Self>, version: u64, bytes: &[u8]) -> Result<(T, bool), String> {
        let (current, name) = (u64::from(Self::current(versions)), type_name::<T>());
        if version == current {
            let value = model::decode(bytes).map_err(|why| {
                format!(
                    "it no longer decodes as {name} ({why}). Give a new field `#[serde(default)]` and a renamed one \
                     `#[serde(alias = \"old\")]`. For any other change, give a `process` step `versions`"
                )
            })?;
            return Ok((value, false));
        }
        if version > current {
            return Err(format!(
                "a newer program stored it as version {version}, and this one knows {name} up to version {current}. \
                 Run the newer program"
            ));
        }
        let known = versions.and_then(|any| any.versions.downcast_ref::<Versions<T>>());
        let decode = known.and_then(|known| known.decoders.get(version.checked_sub(known.oldest.into())? as usize));
        let decode = decode.ok_or_else(|| format!("{name} has no migration from version {version}. Add one"))?;
        Ok((decode(bytes).map_err(|why| format!("it does not decode as version {version} of {name} ({why})"))?, true))
    }
}
