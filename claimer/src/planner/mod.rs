//! The planner decides what the Claimer claims next, and when. It does no I/O.
//!
//! The [`Planner`] has two lanes, and each lane keeps the credits of each of its destinations.

mod claims;
mod destination;
mod lane;

pub(crate) use claims::Planner;
