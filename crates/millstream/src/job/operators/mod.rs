//! The operators, one to a file: its method on a stream, and what it does on a worker.

mod context;
mod discard;
mod fallible;
mod filter;
mod flat_map;
mod fold;
mod inspect;
mod key_by;
mod map;
mod process;
mod read;
mod stateless;
mod transact;
mod union;
mod write;

pub use context::Context;
pub use fallible::Fallible;
pub use key_by::KeyedStream;
pub use process::Process;
pub use read::Reader;
pub use transact::Attach;
pub use write::IntoSink;
