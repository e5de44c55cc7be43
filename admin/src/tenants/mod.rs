//! These are the calls behind the API and the portal, and the commands that name a tenant.
//!
//! What `messages`, `deliveries` and `attempts` return is fit to show to the tenant itself: payloads are
//! shaped, and errors are put in `wording` that tells nothing of our side.

mod attempts;
mod deliveries;
mod endpoint_actions;
mod endpoint_settings;
mod erasure;
mod finding;
mod health;
mod messages;
mod payloads;
mod records;
mod sending;
mod tokens;
mod wording;

pub use attempts::{AttemptSearch, TenantAttempt};
pub use deliveries::{Deliveries, Delivery, DeliveryCounts, DeliveryState};
pub use finding::{Finding, FoundMessage};
pub use health::EndpointHealth;
pub use messages::{MessageSearch, TenantMessage};
pub(crate) use messages::{as_microseconds, split_position};
pub use records::{TenantDetails, TenantRecord};
pub use sending::{Created, NewMessage};
pub use tokens::PortalAccess;
pub use wording::reason_for_tenant;
