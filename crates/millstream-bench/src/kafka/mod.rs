//! The limits job from Kafka to Kafka. `table` runs `referee` on each side in turn; `floor` is one of the sides.
//! The referee and the floor depend on `workload` and `cluster`.

mod cluster;
pub(crate) mod floor;
pub(crate) mod referee;
pub(crate) mod table;
mod workload;
