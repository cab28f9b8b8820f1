//! The messages of `proto/limits.proto`: `decode` and `encode` for an `OrderEvent`, and `evaluation` for an answer.
//! `schema` has their numbers, and `wire` the format itself.
//!
//! Generated code would allocate each of a message's strings and parse its decimals afterwards. This goes straight
//! between bytes and the book's types, and a test holds it against the `.proto`.
//!
//! It depends on `order_event`, `answer` and `number`.

mod decode;
mod encode;
mod evaluation;
mod schema;
mod wire;

pub use decode::EventError;

/// The text of `limits.proto`, which defines `limits.v1.OrderEvent` and `limits.v1.Evaluation`.
pub const LIMITS_PROTO: &str = include_str!("../../proto/limits.proto");
