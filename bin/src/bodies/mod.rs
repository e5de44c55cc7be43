//! This module gives a Dispatcher its bodies. It fetches the layouts of the tables that a batch of events came from,
//! and hands both to the `bodies` crate, with the endpoint's filter and version.

mod choices;
mod destination;
mod tables;

pub(crate) use destination::make_bodies;
