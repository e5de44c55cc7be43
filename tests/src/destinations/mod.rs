//! Each kind of destination has a file here, with its server and what is particular to it. `suite.rs` has the
//! behaviour that all kinds must show.

mod amqp;
mod aws;
mod kafka;
mod mistakes;
mod nats;
mod suite;
mod url;

pub(crate) use aws::Moto;
