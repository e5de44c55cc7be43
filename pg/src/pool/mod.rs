//! An instance has one pool for each database, which all its workloads share.
//!
//! `workload` says who gets the next place in a pool, `state` which connection goes with it, and `place` does the
//! waiting and the connecting.

mod place;
mod pools;
mod state;
mod workload;

pub use place::Place;
pub(crate) use place::Pool;
pub use pools::Pools;
pub use workload::Workload;
