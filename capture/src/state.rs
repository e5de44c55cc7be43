//! Reading what is installed in the database.

use std::collections::BTreeSet;
use std::time::Duration;

use graphpg_events_outbox::schema::{InstalledSchema, has_keys, has_relations, is_installed};
use graphpg_events_pg::Session;
use postgres_types::Json;

use crate::catalog::{Relation, find_relations};
use crate::definition::{Definition, Version};
use crate::environment::check_environment;
use crate::error::InstallError;
use crate::plan::{Installed, Plan, Wanted, plan};
use crate::row_security::check_row_security;
use crate::settings::{CaptureSettings, Role};

#[derive(Default)]
pub(crate) struct State {
    pub role: Role,
    /// Whether the database has been made a shard.
    pub is_shard: bool,
    /// The database's oid, which changes when it is dropped and created again.
    pub database: u32,
    pub schema: Option<InstalledSchema>,
    pub installed: Vec<Installed>,
    /// The triggers as other live instances configure them.
    pub in_use: BTreeSet<Version>,
    /// The table of each trigger in the settings, if it exists.
    pub tables: Vec<Option<Relation>>,
}

impl State {
    /// Other instances count as live if they were seen within `instance_timeout`. The Watcher notices only those changes
    /// that the SQL function `glance` covers too.
    pub(crate) async fn read(
        session: &mut Session,
        settings: &CaptureSettings,
        own_instance: i64,
        instance_timeout: Duration,
    ) -> Result<Self, InstallError> {
        let sql = "SELECT oid FROM pg_database WHERE datname = current_database()";
        let database = session.query_one(sql, &[]).await?.try_get("oid")?;
        let tables =
            find_relations(session, settings.triggers.iter().map(|trigger| &trigger.table)).await?;
        let Some(schema) = read_schema(session, settings).await? else {
            return Ok(Self { role: settings.role, database, tables, ..Self::default() });
        };
        let row = session
            .query_one(
                include_str!("sql/state.sql"),
                &[&own_instance, &instance_timeout.as_secs_f64()],
            )
            .await?;
        let Json(installed) = row.try_get("installed")?;
        let Json(in_use) = row.try_get("in_use")?;
        let is_shard = is_shard(session).await?;
        if is_shard && !settings.role.is_shard() {
            return Err(InstallError::IsShard);
        }
        Ok(Self {
            role: settings.role,
            is_shard,
            database,
            schema: Some(schema),
            installed,
            in_use,
            tables,
        })
    }

    /// `may_replace` is as for [`plan`].
    pub(crate) fn plan(
        &self,
        definitions: &[Definition],
        may_replace: impl Fn(&Version) -> bool,
    ) -> Plan {
        if self.role == Role::Worker {
            return Plan::default();
        }
        let applies = |(definition, table): &(&Definition, &Option<Relation>)| {
            self.role != Role::Home
                || table.is_some()
                || self.installed.iter().any(|found| found.version.name == definition.version.name)
        };
        let wanted =
            definitions.iter().zip(&self.tables).filter(applies).map(|(definition, table)| {
                Wanted {
                    version: definition.version.clone(),
                    relation: table.as_ref().map(|table| table.oid),
                }
            });
        plan(&wanted.collect::<Vec<_>>(), &self.installed, &self.in_use, may_replace)
    }
}

/// A schema from before migration 2 has no function to ask.
async fn is_shard(session: &mut Session) -> Result<bool, InstallError> {
    if !has_relations(session, &["outbound"]).await? {
        return Ok(false);
    }
    Ok(session.query_one("SELECT @schema@.is_shard()", &[]).await?.try_get("is_shard")?)
}

/// Reads the installed schema, and fails if this instance must leave it alone.
pub(crate) async fn read_schema(
    session: &mut Session,
    settings: &CaptureSettings,
) -> Result<Option<InstalledSchema>, InstallError> {
    if is_installed(session).await? && !has_keys(session).await? {
        return Err(InstallError::Restoring);
    }
    check_row_security(session).await?;
    let Some(schema) = InstalledSchema::read(session).await? else { return Ok(None) };
    check_environment(session, &settings.environment).await?;
    if !schema.accepts(&settings.schema) {
        return Err(InstallError::TooOld(schema.oldest_release));
    }
    Ok(Some(schema))
}
