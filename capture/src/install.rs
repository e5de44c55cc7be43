//! Bringing the database in line with the file.
//!
//! Every instance registers what it configures, and renews that while it lives. At its start it
//! drops or redefines whatever no live instance wants, and notes what it had to leave. Later it
//! touches only what it noted, so it never undoes a newer instance that is merely restarting.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_outbox::schema::{IndexBuild, InstalledSchema, Schema};
use graphpg_events_pg::sql::literal;
use graphpg_events_pg::{Database, DatabaseError, Session};

use crate::definition::{Definition, Version};
use crate::error::InstallError;
use crate::instances::{INSTANCE_TIMEOUT, Registration};
use crate::layouts::remember;
use crate::plan::{Health, Missing, Plan, Wanted, plan};
use crate::script::wake_statement;
use crate::settings::{CaptureSettings, Install};
use crate::state::State;

/// The longest that a writer queues behind one of our locks.
const LOCK_TIMEOUT: &str = "200ms";
/// The wait for locks that no writer queues behind. It is longer than `deadlock_timeout`, after
/// which autovacuum gives way.
const HARMLESS_LOCK_TIMEOUT: &str = "5s";
/// A migration may have to change many rows.
const INSTALL_DEADLINE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Service,
    /// A single pass, which drops no trigger.
    Once,
}

pub struct Installer {
    database: Database,
    settings: Arc<CaptureSettings>,
    definitions: Vec<Definition>,
    registration: Registration,
    /// What instances that started earlier kept us from changing.
    inherited: BTreeSet<Version>,
}

impl Installer {
    pub fn new(database: Database, settings: Arc<CaptureSettings>) -> Self {
        let definitions = Definition::all(&settings);
        let versions = definitions.iter().map(|definition| &definition.version);
        let registration = Registration::new(versions, &settings.names);
        Self { database, settings, definitions, registration, inherited: BTreeSet::new() }
    }

    /// Says in words which pieces are missing or outdated. It changes nothing.
    pub async fn differences(&self) -> Result<Vec<String>, InstallError> {
        let mut state = self.read(&mut self.database.session().await?, INSTANCE_TIMEOUT).await?;
        let mut pieces = Vec::new();
        let (name, wanted) = (self.database.schema(), &self.settings.schema);
        match &state.schema {
            None => pieces.push(format!("schema {name} is missing")),
            Some(schema)
                if schema.is_behind(wanted) || !schema.missing_indexes(wanted).is_empty() =>
            {
                pieces.push(format!("schema {name} is outdated"));
            }
            Some(schema) if schema.notify != self.settings.notify.as_str() => {
                pieces.push(format!("schema {name} is set up for `notify: {}`", schema.notify));
            }
            Some(_) => {}
        }
        state.in_use.clear();
        let plan = self.plan(&state, |_| true);
        for name in &plan.install {
            let is_missing =
                plan.missing.contains(&Missing { name: name.clone(), health: Health::Dropped });
            pieces.push(format!(
                "trigger {name} is {}",
                if is_missing { "missing" } else { "outdated" }
            ));
        }
        Ok(pieces)
    }

    /// The names of our triggers that someone has disabled.
    pub async fn disabled(&self) -> Result<Vec<String>, InstallError> {
        let state = self.read(&mut self.database.session().await?, INSTANCE_TIMEOUT).await?;
        let missing = self.plan(&state, |_| false).missing.into_iter();
        Ok(missing
            .filter(|missing| missing.health == Health::Disabled)
            .map(|missing| missing.name)
            .collect())
    }

    /// Registers this instance, and under `auto` installs. This is one try, and after
    /// [`InstallError::Locked`] the caller should make another.
    pub async fn start(&mut self, start: Start) -> Result<(), InstallError> {
        if self.settings.install == Install::Auto {
            self.upgrade_schema().await?;
        }
        let mut session = self.lock().await?;
        let state = self.read(&mut session, INSTANCE_TIMEOUT).await?;
        if self.settings.install == Install::Auto {
            session
                .run_script(&wake_statement(self.database.schema(), self.settings.notify))
                .await?;
            let is_ours = |found: &Version| {
                self.definitions.iter().any(|ours| ours.version.name == found.name)
            };
            let plan = self.plan(&state, |found| start == Start::Service || is_ours(found));
            self.apply(&mut session, &plan).await?;
            for Version { name, .. } in &plan.deferred {
                tracing::info!(
                    "trigger {name} stays as it is while another instance configures it that way"
                );
            }
            if start == Start::Service {
                self.inherited = plan.deferred;
            }
        }
        if state.schema.is_some() {
            self.registration.renew(&mut session).await?;
            // From here on, an omitted column is known under any later name.
            for table in state.tables.iter().flatten() {
                remember(&mut session, &table.name, &table.source).await?;
            }
        }
        Ok(session.commit().await?)
    }

    /// Applies the migrations, replaces the functions that differ, and then builds the indexes.
    async fn upgrade_schema(&self) -> Result<(), InstallError> {
        let (name, wanted) = (self.database.schema(), self.settings.schema);
        let mut session = self.lock().await?;
        match InstalledSchema::read(&mut session).await? {
            None => {
                session.run_script(&wanted.script(name)).await?;
                tracing::info!("creating schema {name}");
            }
            Some(schema) if schema.is_newer_than(&wanted) => {}
            Some(schema) if schema.is_behind(&wanted) || schema.release != wanted.release => {
                let without_indexes = Schema { indexes: &[], ..wanted };
                session.run_script(&without_indexes.script(name)).await?;
                tracing::info!(
                    "upgrading schema {name} from release {} to {}",
                    schema.release,
                    wanted.release
                );
            }
            Some(_) => {}
        }
        let schema = InstalledSchema::read(&mut session).await?;
        session.commit().await?;
        drop(session);

        let lacks_indexes =
            schema.is_some_and(|schema| !schema.missing_indexes(&wanted).is_empty());
        if lacks_indexes && wanted.build_indexes(&self.database).await? == IndexBuild::Elsewhere {
            return Err(InstallError::Locked);
        }
        Ok(())
    }

    /// Renews the registration, mends what it may, and reports the triggers that capture nothing.
    /// `trusts_silence` says whether an instance that has not been seen lately counts as gone.
    pub(crate) async fn keep_in_place(
        &mut self,
        trusts_silence: bool,
        report: &mut impl FnMut(&[Missing]),
    ) -> Result<(), InstallError> {
        let mut session = self.database.session().await?;
        self.registration.renew(&mut session).await?;
        let timeout = if trusts_silence { INSTANCE_TIMEOUT } else { Duration::from_secs(86_400) };
        let is_inherited = |version: &Version| self.inherited.contains(version);
        let plan = self.plan(&self.read(&mut session, timeout).await?, is_inherited);
        report(&plan.missing);
        if self.settings.install == Install::Manual
            || (plan.install.is_empty() && plan.drop.is_empty())
        {
            return Ok(());
        }
        drop(session);

        let mut session = self.lock().await?;
        let plan = self.plan(&self.read(&mut session, timeout).await?, is_inherited);
        self.apply(&mut session, &plan).await?;
        session.commit().await?;
        self.inherited.retain(|Version { name, .. }| {
            !plan.install.contains(name) && !plan.drop.contains(name)
        });
        Ok(())
    }

    /// Stops this instance counting as live.
    pub(crate) async fn leave(&self) -> Result<(), DatabaseError> {
        self.registration.remove(&mut self.database.session().await?).await
    }

    /// Starts a transaction in which no other instance installs.
    async fn lock(&self) -> Result<Session, DatabaseError> {
        let mut session = self.database.session().await?;
        session.begin().await?;
        session.set_deadline(INSTALL_DEADLINE);
        let key = literal(self.database.schema());
        let lock = format!("SELECT pg_advisory_xact_lock(1735421544, hashtext({key}));");
        wait_harmlessly(&mut session, &lock).await?;
        Ok(session)
    }

    async fn read(
        &self,
        session: &mut Session,
        instance_timeout: Duration,
    ) -> Result<State, InstallError> {
        State::read(session, &self.settings, self.registration.id, instance_timeout).await
    }

    fn plan(&self, state: &State, may_replace: impl Fn(&Version) -> bool) -> Plan {
        let wanted = self.definitions.iter().zip(&state.tables).map(|(definition, table)| Wanted {
            version: definition.version.clone(),
            relation: table.as_ref().map(|table| table.oid),
        });
        plan(&wanted.collect::<Vec<_>>(), &state.installed, &state.in_use, may_replace)
    }

    async fn apply(&self, session: &mut Session, plan: &Plan) -> Result<(), DatabaseError> {
        // Autovacuum never gives way to a wait as short as ours, and can run for hours.
        let row =
            session.query_one(include_str!("sql/hold_off_vacuum.sql"), &[&plan.tables]).await?;
        wait_harmlessly(session, row.try_get("statements")?).await?;

        for name in &plan.drop {
            session.query("SELECT @schema@.drop_capture($1)", &[name]).await?;
            tracing::info!("dropping trigger {name}, which no instance configures");
        }
        for definition in &self.definitions {
            let trigger = &definition.trigger;
            if plan.install.contains(&trigger.name) {
                session.run_script(&definition.install_statement(self.database.schema())).await?;
                tracing::info!("installing trigger {} on {}", trigger.name, trigger.table);
            }
        }
        Ok(())
    }
}

/// Runs statements whose locks hold up no writer. Those after them wait only briefly.
async fn wait_harmlessly(session: &mut Session, locks: &str) -> Result<(), DatabaseError> {
    let sql = format!(
        "SET LOCAL lock_timeout = '{HARMLESS_LOCK_TIMEOUT}'; {locks} SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'"
    );
    session.run_script(&sql).await
}
