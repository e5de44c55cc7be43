//! These are the console's pages, and the actions of their forms.

pub(super) mod audit;
pub(super) mod cancelling;
pub(super) mod changing;
pub(super) mod destination;
pub(super) mod detail;
pub(super) mod endpoint;
pub(super) mod endpoints;
pub(super) mod events;
pub(super) mod messages;
pub(super) mod overview;
pub(super) mod pausing;
pub(super) mod tenants;
