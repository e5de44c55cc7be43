//! These settings under `events.webhooks` are for the address that faces tenants: the API and the portal.

use std::net::SocketAddr;

use crate::access::{self, API_TOKEN, NamedToken};
use crate::error::Mistake;
use crate::file::{self, Access};
use crate::portal::{self, PortalSettings};
use crate::source::Source;
use crate::values::{Text, origin};

#[derive(Debug, Clone)]
pub struct PublicSettings {
    pub listen: SocketAddr,
    /// Where tenants reach that address, with no slash at the end.
    pub url: Option<String>,
    /// How many endpoints a tenant may have before it can add no more by itself.
    pub max_endpoints: usize,
    /// How many connections the address keeps open.
    pub max_connections: usize,
    /// Whether `portal` or an API token has turned the address on.
    pub is_served: bool,
    pub api_tokens: Vec<NamedToken<Access>>,
    pub portal: PortalSettings,
}

impl Default for PublicSettings {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 9465).into(),
            url: None,
            max_endpoints: 20,
            max_connections: 1024,
            is_served: false,
            api_tokens: Vec::new(),
            portal: PortalSettings::default(),
        }
    }
}

impl PublicSettings {
    /// The link that opens the portal with this token. A browser never sends what follows the `#`, so no
    /// proxy logs it.
    pub fn portal_link(&self, token: &str) -> String {
        match &self.url {
            Some(url) => format!("{url}/portal#token={token}"),
            None => format!("http://{}/portal#token={token}", self.listen),
        }
    }
}

pub(crate) fn settings(
    keys: &file::Webhooks,
    source: &Source<'_>,
) -> Result<PublicSettings, Mistake> {
    let default = PublicSettings::default();
    let api_tokens = access::api_tokens(keys, source)?;
    Ok(PublicSettings {
        listen: keys.listen.as_ref().map_or(default.listen, |address| address.0),
        url: keys
            .public_url
            .as_ref()
            .map(|Text(url)| origin(url).map_err(|problem| Mistake::at(&["public_url"], problem)))
            .transpose()?,
        max_endpoints: keys.max_endpoints.as_ref().map_or(default.max_endpoints, |count| count.0),
        is_served: keys.portal.is_some()
            || !api_tokens.is_empty()
            || (source.variable)(API_TOKEN).is_some(),
        api_tokens,
        portal: match &keys.portal {
            Some(keys) => {
                portal::settings(keys, source).map_err(|mistake| mistake.under(&["portal"]))?
            }
            None => default.portal,
        },
        ..default
    })
}
