//! [`Admin`] is the handle that carries a scope. The other files add their calls to it, and build
//! their statements from the conditions here.

use std::collections::BTreeMap;
use std::sync::Arc;

use graphpg_events_client::Outbox;
use graphpg_events_config::Config;
use graphpg_events_outbox::TenantId;
use graphpg_events_pg::sql::{literal, text_array};
use graphpg_events_pg::{Database, DatabaseError, PRIMARY_PROBE, Param, Session};
use graphpg_events_shards::{Directory, Shard};
use postgres_types::Json;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio_postgres::{Client, Row};

use crate::actor::Actor;
use crate::error::Error;
use crate::scope::{Operator, Scope, SelfService, Tenant};

/// The shards that have failed, each with the cause.
pub(crate) type Unreached = Arc<parking_lot::Mutex<BTreeMap<String, String>>>;

/// An outbox as the scope `S` may see and change it.
///
/// A handle for a tenant gives no way back to the operator's, and lacks the operator's calls:
///
/// ```compile_fail,E0599
/// # use graphpg_events_admin::{Admin, Tenant};
/// async fn page(admin: Admin<Tenant>) {
///     admin.overview().await;
/// }
/// ```
///
/// The tenant's own handle also lacks the calls that return what is stored unredacted:
///
/// ```compile_fail,E0599
/// # use graphpg_events_admin::{Admin, Id, SelfService};
/// async fn page(admin: Admin<SelfService>, id: Id) {
///     admin.detail(&id).await;
/// }
/// ```
#[derive(Clone)]
pub struct Admin<S> {
    pub(crate) database: Database,
    pub(crate) config: Arc<Config>,
    pub(crate) scope: S,
    pub(crate) actor: Option<Arc<Actor>>,
    /// The transaction that its calls share, if they share one.
    pub(crate) transaction: Option<Arc<Mutex<Session>>>,
    pub(crate) directory: Directory,
    /// The shard that `database` is, unless that is the home.
    pub(crate) shard: Option<Shard>,
    pub(crate) unreached: Unreached,
}

impl Admin<Operator> {
    pub fn operator(database: Database, config: Arc<Config>) -> Self {
        let directory = Directory::of(&database, config.shards.as_ref());
        Self {
            database,
            config,
            scope: Operator,
            actor: None,
            transaction: None,
            directory,
            shard: None,
            unreached: Unreached::default(),
        }
    }

    /// A handle on the same connections that reaches only what this tenant owns.
    pub fn for_tenant(&self, tenant: TenantId) -> Admin<Tenant> {
        self.in_scope(Tenant(tenant))
    }

    /// The handle for a tenant that has shown a portal token.
    pub fn self_service(&self, tenant: TenantId) -> Admin<SelfService> {
        self.in_scope(SelfService { tenant, is_limited: true })
    }
}

impl Admin<Tenant> {
    /// A handle that sees what the tenant itself would, and has none of its limits.
    pub fn on_its_behalf(&self) -> Admin<SelfService> {
        self.in_scope(SelfService { tenant: self.scope.0.clone(), is_limited: false })
    }
}

impl<S: Scope> Admin<S> {
    pub(crate) fn in_scope<T>(&self, scope: T) -> Admin<T> {
        Admin {
            database: self.database.clone(),
            config: self.config.clone(),
            scope,
            actor: self.actor.clone(),
            transaction: self.transaction.clone(),
            directory: self.directory.clone(),
            shard: None,
            unreached: Unreached::default(),
        }
    }

    /// A handle whose changes are noted under this actor's name, and not under the database role's.
    pub fn acting_as(&self, actor: Actor) -> Self {
        Self { actor: Some(Arc::new(actor)), ..self.clone() }
    }

    pub fn actor(&self) -> Option<&Actor> {
        self.actor.as_deref()
    }

    /// The value of the setting `graphpg.actor`.
    pub(crate) fn actor_setting(&self) -> String {
        self.actor().map_or(String::new(), |actor| serde_json::json!(actor).to_string())
    }

    /// The tenant that the scope is limited to, if there is one.
    pub fn tenant(&self) -> Option<&TenantId> {
        self.scope.tenant()
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// SQL that holds if the event `e` is in the scope.
    pub(crate) fn event_in_scope(&self) -> String {
        match self.scope.tenant() {
            Some(tenant) => event_of_tenant(tenant),
            None => "true".into(),
        }
    }

    /// SQL that holds if a row of `message` or `endpoint` is in the scope.
    pub(crate) fn row_in_scope(&self) -> String {
        match self.scope.tenant() {
            Some(tenant) => format!("tenant_id = {}", literal(tenant.as_str())),
            None => "true".into(),
        }
    }

    /// Starts a transaction that uses the indexes even when the outbox's statistics are stale, as
    /// they mostly are. What it changes is noted under the actor's name.
    pub(crate) async fn begin_with_indexes(&self) -> Result<Session, DatabaseError> {
        let settings = format!(
            "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
            SET LOCAL jit = off; SET LOCAL TimeZone = UTC; SET LOCAL graphpg.actor = {}",
            literal(&self.actor_setting())
        );
        let mut session = self.database.session().await?;
        session.begin().await?;
        session.run_script(&settings).await?;
        Ok(session)
    }

    /// Runs a query, and reads each row into a `T` by its column names.
    pub(crate) async fn rows<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<T>, DatabaseError> {
        let sql = format!("SELECT to_json(found) AS columns FROM ({sql}) found");
        let rows = if self.transaction.is_some() {
            self.query(&sql, params).await?
        } else {
            let mut session = self.begin_with_indexes().await?;
            let rows = session.query(&sql, params).await?;
            session.commit().await?;
            rows
        };
        rows.iter().map(|row| Ok(row.try_get::<_, Json<T>>("columns")?.0)).collect()
    }

    pub(crate) async fn query(
        &self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Vec<Row>, DatabaseError> {
        self.link().await?.query(sql, params).await
    }

    /// Runs a statement that the audit trail may note. Only a transaction knows the actor.
    pub(crate) async fn change(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>, Error> {
        self.in_transaction(async |admin| Ok(admin.query(sql, params).await?)).await
    }

    /// The same for a call of the client crate.
    pub(crate) async fn call<T>(
        &self,
        call: impl AsyncFnOnce(&Outbox, &Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Error> {
        let outbox = Outbox::in_schema(&self.config.schema);
        let run = async |admin: &Self| {
            Ok(admin.link().await?.call(async |client| call(&outbox, client).await).await?)
        };
        self.in_transaction(run).await
    }

    /// Waits for other transactions that have locked the thing of this kind and name.
    pub(crate) async fn lock(&self, kind: &str, name: &str) -> Result<(), DatabaseError> {
        let key = format!("{} {kind} {name}", self.config.schema);
        self.query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", &[&key]).await.map(drop)
    }

    /// SQL that holds if the trigger whose name is in `column` has a transform.
    pub(crate) fn has_transform(&self, column: &str) -> String {
        format!("({column} = ANY ({})) IS TRUE", text_array(self.config.transforms.keys()))
    }

    /// Whether the database answers.
    pub async fn ping(&self) -> Result<(), Error> {
        self.query(PRIMARY_PROBE, &[]).await?;
        Ok(())
    }

    /// Whether a query finds any row.
    pub(crate) async fn exists(
        &self,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<bool, DatabaseError> {
        Ok(!self.rows::<serde_json::Value>(sql, params).await?.is_empty())
    }
}

/// SQL that holds if the event `e` is a tenant's. Its message decides that, because its endpoint
/// may have been deleted. An event with no message is no tenant's.
pub(crate) fn event_of_tenant(tenant: &TenantId) -> String {
    let tenant = literal(tenant.as_str());
    format!("(SELECT tenant_id FROM @schema@.message WHERE id = e.message_id) = {tenant}")
}
