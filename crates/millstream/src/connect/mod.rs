//! The traits to implement for a source, a sink or a file format of your own.
//!
//! | To | Implement |
//! |---|---|
//! | read from something | [`Source`] |
//! | write at once, at least once | [`Sink`] |
//! | write exactly once | [`TwoPhaseSink`] and [`Publisher`] |
//! | read or write files in another format | [`Decoder`], [`Encoder`] |

// Depends only on `model`.

mod codec;
mod intake;
mod sink;
mod source;
mod two_phase;

pub use codec::{Chunk, Decoder, Encoder};
pub use intake::{Intake, Partition};
pub use sink::{Sink, SinkContext};
pub use source::{Source, SourceContext, SourceStatus};
pub use two_phase::{Publisher, Settle, TwoPhaseSink};

/// The files that a job's sources have opened, which none of its sinks may write.
pub(crate) type InputFiles = std::sync::Arc<std::sync::Mutex<Vec<std::path::PathBuf>>>;
