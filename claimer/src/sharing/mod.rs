//! This module shares slots and memory between destinations. Apart from `budget.rs`, it is a state machine
//! with no clock of its own.
//!
//! Slots are shared by hierarchical start-time fair queueing (Goyal, Guo and Vin, 1996), in three
//! levels: between paces, between the tenants of a pace, and between a tenant's destinations. A
//! request cannot be taken off its slot, so a few slots are also kept spare, which telephone networks
//! call trunk reservation. `rules.rs` has the table that says who may have what.
//!
//! Bytes are shared by dynamic thresholds (Choudhury and Hahne, 1998).

mod budget;
mod bytes;
mod class;
mod fair_queue;
mod rules;
#[cfg(test)]
mod simulation;
mod slots;

pub use budget::Budgets;
pub(crate) use budget::QueueShare;
pub(crate) use slots::{Outlook, Slots};
