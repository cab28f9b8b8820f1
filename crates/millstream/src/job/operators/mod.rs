//! The operators, one to a file: its method on a stream, and what it does on a worker.

mod batch_ready;
mod branches;
mod context;
mod discard;
mod fallible;
mod filter;
mod flat_map;
mod fold;
mod inspect;
mod key_by;
mod map;
mod partition;
mod process;
mod read;
mod split;
mod stateless;
mod tee;
mod transact;
mod union;
mod write;

pub use context::Context;
pub use fallible::Fallible;
pub use key_by::KeyedStream;
pub use process::Process;
pub use read::Reader;
pub use split::Split;
pub use transact::Attach;
pub use write::IntoSink;
