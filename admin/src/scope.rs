//! A scope says for whom a call is made: the operator, or one tenant.

use graphpg_events_outbox::TenantId;

/// The scope of whoever runs the engine, which holds everything in the outbox.
#[derive(Debug, Clone, Copy)]
pub struct Operator;

/// The scope that holds one tenant's events, messages and endpoints.
#[derive(Debug, Clone)]
pub struct Tenant(pub(crate) TenantId);

/// Either [`Operator`] or [`Tenant`]. Code that serves both is generic over this.
pub trait Scope: Clone {
    /// The tenant to which every statement is limited, if there is one.
    fn tenant(&self) -> Option<&TenantId>;
}

impl Scope for Operator {
    fn tenant(&self) -> Option<&TenantId> {
        None
    }
}

impl Scope for Tenant {
    fn tenant(&self) -> Option<&TenantId> {
        Some(&self.0)
    }
}
