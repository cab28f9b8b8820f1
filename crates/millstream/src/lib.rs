//! Stateful stream processing.
