//! This crate takes due events out of the outbox, and writes back what became of them. Three actors
//! on one thread share the work, and reach the database only through a [`store::Store`].
//!
//! - The Claimer surveys, claims within each destination's credits, and hands events and slots to the
//!   Dispatchers. It is the only one of the three that other crates talk to.
//! - The Recorder gathers outcomes and records them.
//! - The LeaseKeeper renews the lease of each event from its claim until its outcome is recorded.
//!
//! ```text
//!   Dispatchers ── Settled ──▶ Claimer ─── Record ──▶ Recorder
//!        ▲                     │ │  ▲ ▲               │    │
//!        └── Deliver, Recall, ─┘ │  │ └── Recorded ───┘    │
//!            GrantSlots     Hold │  │ Halted               │
//!                                ▼  │                      │
//!                            LeaseKeeper ◀──── Release ────┘
//! ```
//!
//! Internal to `graphpg-events`: any release may change this API.

mod alarm;
mod claimer;
mod forgotten_keys;
mod gauges;
mod lease_keeper;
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
pub use forgotten_keys::ForgottenKeys;
pub use gauges::Gauges;
pub use lease_keeper::LeaseKeeperState;
pub use recorder::RecorderState;
pub use settings::{ClaimerSettings, Limits, RateLimit, WebhookLimits};
pub use start::start;
pub use token_bucket::take_token;
