//! These are the keys that say who may use the console and the API.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{Hidden, List, Network, Text};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Console {
    /// Those who sign in with a token, by their names.
    pub operators: Option<BTreeMap<String, Operator>>,
    /// Single sign-on, through a proxy that names the user in a header.
    pub proxy: Option<SignInProxy>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Operator {
    /// At least 32 characters, as `graphpg-events secret` prints them.
    pub token: Hidden,
    pub role: Role,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignInProxy {
    /// The header in which the proxy names the user, such as X-Forwarded-Email.
    pub user_header: Text,
    /// The proxy's addresses. The header counts only on a connection from these.
    pub networks: List<Network>,
    /// The role of a user who is not under `roles`. Without it, such a user is refused.
    pub default_role: Option<Role>,
    /// Roles by user.
    pub roles: Option<BTreeMap<String, Role>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApiToken {
    /// At least 32 characters, as `graphpg-events secret` prints them.
    pub token: Hidden,
    pub access: Access,
}

/// With view, nothing can be changed. With operate, events can be replayed, discarded, recovered and paused. With admin, everything can.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    View,
    Operate,
    Admin,
}

/// With send, only messages can be created. With read, nothing can be changed, and no secret is shown. With manage, everything can.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Send,
    Read,
    Manage,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::View => "view",
            Self::Operate => "operate",
            Self::Admin => "admin",
        }
    }
}
