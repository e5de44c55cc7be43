//! A scope says for whom a call is made, and so what it reaches and what it may tell.
//!
//! | Scope | Is used by | Reaches | Errors and stored rows | Limits |
//! |---|---|---|---|---|
//! | [`Operator`] | Commands, the console and API tokens | Everything | As they are | None |
//! | [`Tenant`] | The same, to look after one tenant | That tenant's things | As they are | None |
//! | [`SelfService`] | The portal, and the API's routes for tenants | That tenant's things | Redacted | With a portal token |

use graphpg_events_outbox::TenantId;

/// The scope of whoever runs the engine, which holds everything in the outbox.
#[derive(Debug, Clone, Copy)]
pub struct Operator;

/// The scope of the operator who looks at one tenant's events, messages and endpoints.
#[derive(Debug, Clone)]
pub struct Tenant(pub(crate) TenantId);

/// The scope of a tenant that acts for itself. All that it returns is fit for the tenant to read.
#[derive(Debug, Clone)]
pub struct SelfService {
    pub(crate) tenant: TenantId,
    /// The limits are lifted only for the application, when it acts on the tenant's behalf.
    pub(crate) is_limited: bool,
}

/// Any of the three scopes.
pub trait Scope: Clone {
    /// Whether what is stored for the operator must be reworded before it is returned.
    const IS_REDACTED: bool = false;

    /// The tenant to which every statement is limited, if there is one.
    fn tenant(&self) -> Option<&TenantId>;

    /// Whether a portal token's limits hold.
    fn is_limited(&self) -> bool {
        false
    }
}

/// [`Operator`] or [`Tenant`], which may read errors and search rows as they are stored.
pub trait Trusted: Scope {}

/// [`Tenant`] or [`SelfService`].
pub trait OneTenant: Scope {
    fn id(&self) -> &TenantId;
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

impl Scope for SelfService {
    const IS_REDACTED: bool = true;

    fn tenant(&self) -> Option<&TenantId> {
        Some(&self.tenant)
    }

    fn is_limited(&self) -> bool {
        self.is_limited
    }
}

impl Trusted for Operator {}

impl Trusted for Tenant {}

impl OneTenant for Tenant {
    fn id(&self) -> &TenantId {
        &self.0
    }
}

impl OneTenant for SelfService {
    fn id(&self) -> &TenantId {
        &self.tenant
    }
}
