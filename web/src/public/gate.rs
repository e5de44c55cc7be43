//! The gate checks tokens, and is the only way from a request to the database.
//!
//! The application, tenants and strangers are separate workloads of the pool, and one tenant can use only part of the
//! tenants' connections.

use std::sync::Arc;
use std::time::Duration;

use actix_rt::time::timeout;
use graphpg_events_admin::{Admin, Operator, SelfService};
use graphpg_events_config::Config;
use graphpg_events_outbox::TenantId;
use graphpg_events_pg::{Database, Workload};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Error;
use super::semaphores::Semaphores;
use crate::token::{ShortToken, check_length};

/// How many of one tenant's requests are answered at once. The others wait for their turn.
const TURNS_PER_TENANT: usize = 2;
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(10);
/// How many may be in progress, with those that wait. Each holds a connection, which others need too.
const PLACES_PER_TENANT: usize = 64;
/// The bytes of all the large messages that are in memory at once. Each is copied a few times on its way.
const BODY_BUDGET: usize = 32 << 20;
const LONGEST_WAIT_FOR_BUDGET: Duration = Duration::from_secs(30);

pub struct Gate {
    api_token_hashes: Vec<[u8; 32]>,
    for_application: Admin<Operator>,
    for_tenants: Admin<Operator>,
    for_strangers: Admin<Operator>,
    /// These limit a token, by its hash, even before its tenant is known.
    token_places: Semaphores<[u8; 32]>,
    places: Semaphores<TenantId>,
    turns: Semaphores<TenantId>,
    body_budget: Arc<Semaphore>,
}

/// A request's place among those of its token and its tenant, which is free again once every copy has been dropped.
pub(crate) type TenantPlace = Arc<[OwnedSemaphorePermit; 2]>;

/// A tenant that has shown a valid portal token.
pub(crate) struct Visitor {
    pub admin: Admin<SelfService>,
    pub is_read_only: bool,
    /// For how long the token is still valid.
    pub seconds_left: i64,
    pub place: TenantPlace,
    _turn: OwnedSemaphorePermit,
}

impl Gate {
    /// `api_tokens` holds any number of tokens, apart by spaces.
    pub fn new(
        api_tokens: &str,
        database: &Database,
        config: &Arc<Config>,
    ) -> Result<Self, ShortToken> {
        let mut api_token_hashes = Vec::new();
        for token in api_tokens.split_whitespace() {
            check_length("a token in GRAPHPG_API_TOKEN", token)?;
            api_token_hashes.push(Sha256::digest(token).into());
        }
        let admin = |workload| Admin::operator(database.for_workload(workload), config.clone());
        Ok(Self {
            api_token_hashes,
            for_application: admin(Workload::Application),
            for_tenants: admin(Workload::Tenants),
            for_strangers: admin(Workload::Strangers),
            token_places: Semaphores::new(PLACES_PER_TENANT),
            places: Semaphores::new(PLACES_PER_TENANT),
            turns: Semaphores::new(TURNS_PER_TENANT),
            body_budget: Arc::new(Semaphore::new(BODY_BUDGET)),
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
        let hash: [u8; 32] = Sha256::digest(token).into();
        let token_place =
            self.token_places.of(&hash).try_acquire_owned().map_err(|_| too_many())?;
        let access = self.for_strangers.portal_access(&hash).await?.ok_or(Error::Unauthorized)?;
        let place = self.places.of(&access.tenant).try_acquire_owned().map_err(|_| too_many())?;
        let Ok(Ok(turn)) =
            timeout(LONGEST_WAIT_FOR_TURN, self.turns.of(&access.tenant).acquire_owned()).await
        else {
            return Err(too_many());
        };
        Ok(Visitor {
            admin: self.for_tenants.self_service(access.tenant),
            is_read_only: access.is_read_only,
            seconds_left: access.seconds_left,
            place: Arc::new([token_place, place]),
            _turn: turn,
        })
    }

    /// Waits until there is room in memory for a large body, and holds that room until the permit is dropped.
    pub(crate) async fn admit_body(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Error> {
        let room = self.body_budget.clone().acquire_many_owned(bytes.min(BODY_BUDGET) as u32);
        match timeout(LONGEST_WAIT_FOR_BUDGET, room).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(Error::Unavailable),
        }
    }
}

fn too_many() -> Error {
    Error::TooMany("too many requests are in progress: send fewer at once".into())
}
