//! The gate checks tokens, and is the only way from a request to the database.
//!
//! The application, tenants and strangers have separate pools, and one tenant can use only part of the tenants'.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use actix_rt::time::timeout;
use graphpg_events_admin::{Admin, Operator, Tenant};
use graphpg_events_config::Config;
use graphpg_events_outbox::TenantId;
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Error;
use crate::token::{ShortToken, check_length};

const CONNECTIONS_FOR_APPLICATION: usize = 16;
const CONNECTIONS_FOR_TENANTS: usize = 6;
/// Anyone can make us look up a token, or check our health.
const CONNECTIONS_FOR_STRANGERS: usize = 2;
/// How many of one tenant's requests are answered at once. The others wait for their turn.
const TURNS_PER_TENANT: usize = 2;
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(10);

pub struct Gate {
    api_token_hashes: Vec<[u8; 32]>,
    for_application: Admin<Operator>,
    for_tenants: Admin<Operator>,
    for_strangers: Admin<Operator>,
    /// It has an entry for each tenant that has a request in progress.
    turns: Mutex<HashMap<TenantId, Weak<Semaphore>>>,
}

/// A tenant that has shown a valid portal token.
pub(crate) struct Visitor {
    pub admin: Admin<Tenant>,
    pub is_read_only: bool,
    /// For how long the token is still valid.
    pub seconds_left: i64,
    _turn: OwnedSemaphorePermit,
}

impl Gate {
    /// `api_tokens` holds any number of tokens, apart by spaces.
    pub fn new(
        api_tokens: &str,
        target: &Target,
        config: &Arc<Config>,
    ) -> Result<Self, ShortToken> {
        let mut api_token_hashes = Vec::new();
        for token in api_tokens.split_whitespace() {
            check_length("a token in GRAPHPG_API_TOKEN", token)?;
            api_token_hashes.push(Sha256::digest(token).into());
        }
        let admin = |connections| {
            Admin::operator(
                Database::new(target.clone(), &config.schema, connections),
                config.clone(),
            )
        };
        Ok(Self {
            api_token_hashes,
            for_application: admin(CONNECTIONS_FOR_APPLICATION),
            for_tenants: admin(CONNECTIONS_FOR_TENANTS),
            for_strangers: admin(CONNECTIONS_FOR_STRANGERS),
            turns: Mutex::default(),
        })
    }

    pub(crate) fn config(&self) -> &Config {
        self.for_application.config()
    }

    pub(crate) async fn check_health(&self) -> Result<(), Error> {
        Ok(self.for_strangers.ping().await?)
    }

    /// Gives access to everything, if this is an API token.
    pub(crate) fn admit_application(&self, token: &str) -> Option<Admin<Operator>> {
        let hash = Sha256::digest(token);
        let is_known = self.api_token_hashes.iter().any(|known| known.ct_eq(&hash[..]).into());
        is_known.then(|| self.for_application.clone())
    }

    /// Gives access to one tenant's things, if this is a valid portal token.
    pub(crate) async fn admit_tenant(&self, token: &str) -> Result<Visitor, Error> {
        if !token.starts_with("portal_") {
            return Err(Error::Unauthorized);
        }
        let access = self
            .for_strangers
            .portal_access(&Sha256::digest(token))
            .await?
            .ok_or(Error::Unauthorized)?;
        let Ok(Ok(turn)) =
            timeout(LONGEST_WAIT_FOR_TURN, self.turns_of(&access.tenant).acquire_owned()).await
        else {
            return Err(Error::TooMany(
                "too many requests are in progress: send fewer at once".into(),
            ));
        };
        Ok(Visitor {
            admin: self.for_tenants.for_tenant(access.tenant),
            is_read_only: access.is_read_only,
            seconds_left: access.seconds_left,
            _turn: turn,
        })
    }

    fn turns_of(&self, tenant: &TenantId) -> Arc<Semaphore> {
        let mut all = self.turns.lock();
        if let Some(turns) = all.get(tenant).and_then(Weak::upgrade) {
            return turns;
        }
        all.retain(|_, turns| turns.strong_count() > 0);
        let turns = Arc::new(Semaphore::new(TURNS_PER_TENANT));
        all.insert(tenant.clone(), Arc::downgrade(&turns));
        turns
    }
}
