//! Reads order messages out of FIX logs as they are really written.
//!
//! From the bytes up: `scan` finds separators and tags, `frame` finds where a message ends, `fields` keeps the
//! values that matter, `check` verifies length and checksum, `translate`, `names` and `groups` make a `message` of
//! them, and `decoder` drives it all over a stream, or for a single `record`. `mask` hides passwords.
//!
//! It depends on `event` and `number`.

mod check;
mod decoder;
mod fields;
mod frame;
mod groups;
mod mask;
mod message;
mod names;
mod options;
mod record;
mod scan;
mod state;
#[cfg(test)]
mod tests;
mod translate;
mod value;

pub use decoder::FixDecoder;
#[cfg(any(test, feature = "internals"))]
pub(crate) use decoder::Output;
pub(crate) use groups::MAX_LEGS;
pub use mask::mask_passwords;
pub use message::FixMessage;
pub(crate) use message::{Address, Names, Part, Refusal};
pub use options::{FixOptions, Spreads};
pub use state::{FixCounts, FixState};
