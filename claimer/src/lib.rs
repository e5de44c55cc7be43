//! This crate takes due events out of the outbox, and writes back what became of them. Two actors on
//! one thread share the work, and reach the database only through a [`store::Store`].
//!
//! - The Claimer finds events, leases them, hands them to the Dispatchers and renews the leases.
//! - The Recorder gathers outcomes and records them.
//!
//! ```text
//!   Dispatchers ── Settled ──▶ Claimer ── Record ──▶ Recorder
//!        ▲                      │   ▲                   │
//!        └── Deliver, Recall ───┘   └──── Recorded ─────┘
//! ```
//!
//! Internal to `graphpg-events`: any release may change this API.

mod alarm;
mod claimer;
mod gauges;
mod liveness;
mod planner;
mod recorder;
mod settings;
mod shared;
mod sharing;
mod start;
pub mod store;
#[cfg(test)]
mod testing;
mod token_bucket;

pub use claimer::{Claimer, ClaimerState, Drain, GetState, WhenIdle};
pub use gauges::Gauges;
pub use recorder::RecorderState;
pub use settings::{ClaimerSettings, Limits, WebhookLimits};
pub use sharing::Budgets;
pub use start::start;
pub use token_bucket::take_tokens;
