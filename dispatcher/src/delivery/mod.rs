//! A delivery is one attempt at the events of one request. It has four stages, each in a file of its own, and
//! `pipeline.rs` runs them in order: shape, sign, send and judge. `handout.rs` does that for an endpoint that fetches.

mod error;
mod handout;
mod judge;
mod pipeline;
mod send;
mod shape;
mod sign;
mod trace;

pub(crate) use error::Unsent;
pub use handout::{FetchedEvent, Handout, Report, SignedRequest};
pub(crate) use judge::Judge;
pub(crate) use pipeline::Pipeline;
pub(crate) use send::Sender;
pub(crate) use shape::{Made, Shaper};
