//! Tests of the binary against a real PostgreSQL and real sockets. Each has a database of its own.
#![allow(clippy::unwrap_used, reason = "a failed step fails the test")]

mod access;
mod capture;
mod chaos;
mod commands;
mod connections;
mod console;
mod control;
mod delivery;
mod dotenv;
mod endpoints;
mod faults;
mod install;
mod isolation;
mod life_cycle;
mod limits;
mod liveness;
mod manual;
mod migrations;
mod observing;
mod ordering;
mod otlp;
mod probes;
mod reaching;
mod replies;
mod retention;
mod schedules;
mod schema_changes;
mod scopes;
mod secrets;
mod send;
mod shaping;
mod slots;
mod support;
mod upgrade;
mod waking;
