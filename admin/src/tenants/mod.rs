//! These are the calls behind the API and the portal, and the commands that name a tenant.
//!
//! The lists of `messages`, `deliveries` and `attempts` are only for the scope `SelfService`. Their payloads
//! are shaped, and their errors tell nothing of our side.

mod attempts;
mod cancelling;
mod credentials;
mod deliveries;
mod endpoint_actions;
mod endpoint_settings;
mod erasure;
mod filter_trial;
mod finding;
mod health;
mod limits;
mod merges;
mod messages;
mod payloads;
mod records;
mod sending;
mod tokens;

pub use attempts::{AttemptSearch, TenantAttempt};
pub use cancelling::Cancellation;
pub use deliveries::{Deliveries, Delivery, DeliveryCounts, DeliveryState};
pub use filter_trial::{Subscription, TriedMessage};
pub use finding::{Finding, FoundMessage};
pub use health::EndpointHealth;
pub(crate) use messages::as_microseconds;
pub use messages::split_position;
pub use messages::{MessageSearch, TenantMessage};
pub use records::{TenantDetails, TenantRecord};
pub use sending::{Created, NewMessage};
pub use tokens::PortalAccess;
