//! The gate checks tokens, and is the only way from a request to the database.
//!
//! The application, tenants and strangers are separate workloads of the pool, and one tenant can use only part of the
//! tenants' connections.

use std::sync::Arc;
use std::time::Duration;

use actix_rt::time::timeout;
use actix_web::HttpRequest;
use graphpg_events_admin::{Actor, Admin, Operator, Scope, SelfService, Via};
use graphpg_events_config::{Access, Config};
use graphpg_events_fetching::{FetchError, Fetcher, Fetching};
use graphpg_events_outbox::TenantId;
use graphpg_events_pg::{Database, Workload};
use sha2::{Digest, Sha256};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::Error;
use super::fetch_places::FetchPlaces;
use super::semaphores::Semaphores;
use crate::refusals::{Refusal, Refusals};
use crate::rights::Denied;
use crate::token::{ShortToken, Tokens};

/// How many of one tenant's requests are answered at once. The others wait for their turn.
const TURNS_PER_TENANT: usize = 2;
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(10);
/// How many may be in progress, with those that wait. Each holds a connection, which others need too.
const PLACES_PER_TENANT: usize = 64;
/// The bytes of all the large messages that are in memory at once. Each is copied a few times on its way.
const BODY_BUDGET: usize = 32 << 20;
const LONGEST_WAIT_FOR_BUDGET: Duration = Duration::from_secs(30);

pub struct Gate {
    api_tokens: Tokens<Access>,
    refusals: Refusals,
    for_application: Admin<Operator>,
    for_tenants: Admin<Operator>,
    for_strangers: Admin<Operator>,
    /// These limit a token, by its hash, even before its tenant is known.
    token_places: Semaphores<[u8; 32]>,
    places: Semaphores<TenantId>,
    turns: Semaphores<TenantId>,
    body_budget: Arc<Semaphore>,
    fetching: Fetching,
    fetch_places: FetchPlaces,
    is_retired: watch::Sender<bool>,
}

/// A request's place among those of its token and its tenant, which is free again once every copy has been dropped.
pub(crate) type TenantPlace = Arc<[OwnedSemaphorePermit]>;

/// A tenant that has shown a valid portal token.
pub(crate) struct Visitor {
    pub admin: Admin<SelfService>,
    pub access: Access,
    /// For how long the token is still valid.
    pub seconds_left: i64,
    pub place: TenantPlace,
    _turn: OwnedSemaphorePermit,
}

impl Gate {
    /// `in_variable` holds any number of tokens, apart by spaces.
    pub fn new(
        in_variable: &str,
        database: &Database,
        config: &Arc<Config>,
        refusals: Refusals,
        fetching: Fetching,
    ) -> Result<Self, ShortToken> {
        let mut api_tokens = Tokens::of_file(&config.public.api_tokens);
        for token in in_variable.split_whitespace() {
            api_tokens.add("a token in GRAPHPG_API_TOKEN", "api", token, Access::Manage)?;
        }
        let admin = |workload| Admin::operator(database.for_workload(workload), config.clone());
        Ok(Self {
            api_tokens,
            refusals,
            for_application: admin(Workload::Application),
            for_tenants: admin(Workload::Tenants),
            for_strangers: admin(Workload::Strangers),
            token_places: Semaphores::new(PLACES_PER_TENANT),
            places: Semaphores::new(PLACES_PER_TENANT),
            turns: Semaphores::new(TURNS_PER_TENANT),
            body_budget: Arc::new(Semaphore::new(BODY_BUDGET)),
            fetching,
            fetch_places: FetchPlaces::new(config.public.max_connections),
            is_retired: watch::Sender::new(false),
        })
    }

    /// Ends the wait of every fetch, because a reload has replaced this gate or the instance is stopping.
    pub fn retire(&self) {
        self.is_retired.send_replace(true);
    }

    pub(crate) async fn retired(&self) {
        self.is_retired.subscribe().wait_for(|is_retired| *is_retired).await.ok();
    }

    pub(crate) fn config(&self) -> &Config {
        self.for_application.config()
    }

    pub(crate) async fn check_health(&self) -> Result<(), Error> {
        Ok(self.for_strangers.ping().await?)
    }

    /// Gives a handle on everything and what it may be used for, if this is an API token.
    pub(crate) fn admit_application(&self, token: &str) -> Option<(Admin<Operator>, Access)> {
        let found = self.api_tokens.find(token)?;
        Some((self.for_application.acting_as(Actor::new(&found.name, Via::Api)), found.grant))
    }

    /// Turns a denial into an error, and counts it for the audit trail.
    pub(crate) fn refuse(
        &self,
        request: &HttpRequest,
        admin: &Admin<impl Scope>,
        denied: Denied,
    ) -> Error {
        let Denied::Forbidden { route, reason } = denied else { return Error::NotFound };
        self.count_refusal(request, admin, Some(route), reason);
        Error::Forbidden(reason)
    }

    pub(crate) fn count_refusal(
        &self,
        request: &HttpRequest,
        admin: &Admin<impl Scope>,
        route: Option<&'static str>,
        reason: &'static str,
    ) {
        if let Some(actor) = admin.actor().cloned() {
            let refusal = Refusal { actor, tenant: admin.tenant().cloned(), route, reason };
            self.refusals.count(&self.for_strangers, request, refusal);
        }
    }

    /// Gives access to one tenant's things, if this is a valid portal token.
    pub(crate) async fn admit_tenant(
        &self,
        request: &HttpRequest,
        token: &str,
        via: Via,
    ) -> Result<Visitor, Error> {
        let unknown = || {
            self.refusals.count(&self.for_strangers, request, Refusal::of_stranger(via));
            Error::Unauthorized
        };
        if !token.starts_with("portal_") {
            return Err(unknown());
        }
        let hash: [u8; 32] = Sha256::digest(token).into();
        let token_place =
            self.token_places.of(&hash).try_acquire_owned().map_err(|_| too_many())?;
        let access = self.for_strangers.portal_access(&hash).await?.ok_or_else(unknown)?;
        let place = self.places.of(&access.tenant).try_acquire_owned().map_err(|_| too_many())?;
        let Ok(Ok(turn)) =
            timeout(LONGEST_WAIT_FOR_TURN, self.turns.of(&access.tenant).acquire_owned()).await
        else {
            return Err(too_many());
        };
        let name = access.actor.unwrap_or_else(|| access.tenant.to_string());
        Ok(Visitor {
            admin: self.for_tenants.self_service(access.tenant).acting_as(Actor {
                name,
                via,
                is_by_tenant: true,
            }),
            access: if access.is_read_only { Access::Read } else { Access::Manage },
            seconds_left: access.seconds_left,
            place: Arc::new([token_place, place]),
            _turn: turn,
        })
    }

    /// Gives access to one endpoint's events, if this is its secret.
    pub(crate) async fn admit_fetcher<'a>(
        &'a self,
        request: &HttpRequest,
        id: &str,
        secret: &'a str,
    ) -> Result<Fetcher<'a>, Error> {
        let admitted = self.fetching.admit(id, secret).await;
        if let Err(FetchError::WrongSecret) = admitted {
            self.refusals.count(&self.for_strangers, request, Refusal::of_stranger(Via::Api));
        }
        Ok(admitted?)
    }

    /// Returns whether the fetch may wait. One that may not has a place among its tenant's other requests.
    pub(crate) fn place_for_fetch(&self, tenant: &TenantId) -> Result<(TenantPlace, bool), Error> {
        if let Some(place) = self.fetch_places.take(tenant) {
            return Ok((Arc::new(place), true));
        }
        Ok((Arc::new([self.places.of(tenant).try_acquire_owned().map_err(|_| too_many())?]), false))
    }

    /// The handle with which a fetcher acts for its tenant, under its endpoint's name.
    pub(crate) fn admin_of(&self, fetcher: &Fetcher<'_>) -> Admin<SelfService> {
        let actor = Actor { name: fetcher.id.to_string(), via: Via::Api, is_by_tenant: true };
        self.for_tenants.self_service(fetcher.tenant()).acting_as(actor)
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
