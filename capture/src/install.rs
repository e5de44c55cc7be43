//! Bringing the database in line with the file.
//!
//! Every instance registers what it configures, and renews that while it lives. At its start it
//! drops or redefines whatever no live instance wants, and notes what it had to leave. Later it
//! touches only what it noted, so it never undoes a newer instance that is merely restarting.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_outbox::migrations::{RELEASE, accepts_this_release};
use graphpg_events_pg::sql::{identifier, literal, text_array};
use graphpg_events_pg::{Database, DatabaseError, Session};
use postgres_types::Json;
use tokio_postgres::error::SqlState;

use crate::catalog::{Relation, find_relations};
use crate::layouts::remember;
use crate::plan::{Health, Installed, Plan, Version, Wanted, plan};
use crate::{CaptureSettings, INSTANCE_TIMEOUT, Install};

/// The longest that a writer queues behind one of our locks.
const LOCK_TIMEOUT: &str = "200ms";
/// For locks that no writer queues behind. Longer than `deadlock_timeout`, after which autovacuum gives way.
const HARMLESS_LOCK_TIMEOUT: &str = "5s";
/// A migration may build an index on a large outbox.
const INSTALL_DEADLINE: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Database(DatabaseError),
    #[error("a table is in use by a long transaction or a vacuum, so the install has to wait")]
    Locked,
    #[error(
        "{0}. This role needs CREATE on the database to install the schema, and to own it to change it; or else use `install: manual` and grant_access(role, 'manage')"
    )]
    NoRight(DatabaseError),
    #[error("the schema needs release {0} or later, and this is {RELEASE}: upgrade graphpg-events")]
    TooOld(String),
}

impl From<DatabaseError> for InstallError {
    fn from(error: DatabaseError) -> Self {
        match error.code() {
            Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED) => Self::Locked,
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => Self::NoRight(error),
            _ => Self::Database(error),
        }
    }
}

/// All the DDL, for a migration tool. Each statement does nothing if its piece is in place.
pub fn script(schema: &str, settings: &CaptureSettings) -> String {
    let mut sql: String =
        settings.migrations.iter().map(|migration| migration.script(schema)).collect();
    sql += &wake_statement(schema, settings);
    for trigger in &settings.triggers {
        for (&operation, condition) in &trigger.operations {
            sql.extend(
                condition.as_ref().map(|condition| trigger.condition_check(operation, condition)),
            );
        }
        sql += &trigger.install_statement(schema);
    }
    let (schema, names) =
        (identifier(schema), text_array(settings.triggers.iter().map(|trigger| &trigger.name)));
    sql + &format!(
        "SELECT {schema}.drop_capture(name) FROM {schema}.capture WHERE name <> ALL ({names});\n"
    )
}

fn wake_statement(schema: &str, settings: &CaptureSettings) -> String {
    format!("SELECT {}.install_wake('{}');\n", identifier(schema), settings.notify.as_str())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Service,
    /// A single pass, which drops no trigger.
    Once,
}

/// What is in the database.
#[derive(Default)]
struct State {
    migration: i32,
    notify: String,
    installed: Vec<Installed>,
    in_use: BTreeSet<Version>,
    /// The table of each of our triggers.
    relations: Vec<Option<Relation>>,
}

pub struct Installer {
    database: Database,
    settings: Arc<CaptureSettings>,
    instance: i64,
    versions: Vec<Version>,
    /// What instances that started earlier kept us from changing.
    inherited: BTreeSet<Version>,
}

impl Installer {
    pub fn new(database: Database, settings: Arc<CaptureSettings>) -> Self {
        let versions = settings
            .triggers
            .iter()
            .map(|trigger| (trigger.name.clone(), trigger.fingerprint()))
            .collect();
        Self { database, settings, instance: rand::random(), versions, inherited: BTreeSet::new() }
    }

    /// The pieces that are missing or outdated, in words. Changes nothing.
    pub async fn differences(&self) -> Result<Vec<String>, InstallError> {
        let mut state = self.read(&mut self.database.session().await?).await?;
        let mut pieces = Vec::new();
        let schema = self.database.schema();
        if state.migration == 0 {
            pieces.push(format!("schema {schema} is missing"));
        } else if self
            .settings
            .migrations
            .iter()
            .any(|migration| migration.number > state.migration)
        {
            pieces.push(format!("schema {schema} is outdated"));
        } else if state.notify != self.settings.notify.as_str() {
            pieces.push(format!("schema {schema} is set up for `notify: {}`", state.notify));
        }
        state.in_use.clear();
        let plan = self.plan(&state, |_| true);
        for name in &plan.install {
            let is_missing = plan.missing.contains(&(name.clone(), Health::Dropped));
            pieces.push(format!(
                "trigger {name} is {}",
                if is_missing { "missing" } else { "outdated" }
            ));
        }
        Ok(pieces)
    }

    /// The names of our triggers that someone has disabled.
    pub async fn disabled(&self) -> Result<Vec<String>, InstallError> {
        let state = self.read(&mut self.database.session().await?).await?;
        let missing = self.plan(&state, |_| false).missing.into_iter();
        Ok(missing
            .filter(|(_, health)| *health == Health::Disabled)
            .map(|(name, _)| name)
            .collect())
    }

    /// Registers this instance, and under `auto` installs. One try: [`InstallError::Locked`] asks for another.
    pub async fn start(&mut self, start: Start) -> Result<(), InstallError> {
        let mut session = self.lock().await?;
        let mut state = self.read(&mut session).await?;
        if self.settings.install == Install::Auto {
            let schema = self.database.schema();
            for migration in self
                .settings
                .migrations
                .iter()
                .filter(|migration| migration.number > state.migration)
            {
                session.run_script(&migration.script(schema)).await?;
                tracing::info!("applying migration {} to schema {schema}", migration.number);
            }
            state = self.read(&mut session).await?;
            if state.notify != self.settings.notify.as_str() {
                session.run_script(&wake_statement(schema, &self.settings)).await?;
            }
            let is_ours = |(name, _): &Version| self.versions.iter().any(|ours| ours.0 == *name);
            let plan = self.plan(&state, |found| start == Start::Service || is_ours(found));
            self.apply(&mut session, &plan).await?;
            for (name, _) in &plan.deferred {
                tracing::info!(
                    "trigger {name} stays as it is while another instance configures it that way"
                );
            }
            if start == Start::Service {
                self.inherited = plan.deferred;
            }
        }
        if state.migration > 0 {
            self.register(&mut session).await?;
            // From here on, an omitted column is known under any later name.
            for table in state.relations.iter().flatten() {
                remember(&mut session, &table.name, &table.source).await?;
            }
        }
        Ok(session.commit().await?)
    }

    /// Renews the registration, mends what it may, and reports the triggers that capture nothing.
    /// `may_replace` says whether other instances' silence can be trusted to mean that they are gone.
    pub(crate) async fn tend(
        &mut self,
        may_replace: bool,
        report: &mut impl FnMut(&[(String, Health)]),
    ) -> Result<(), InstallError> {
        let mut session = self.database.session().await?;
        self.register(&mut session).await?;
        let timeout = if may_replace { INSTANCE_TIMEOUT } else { Duration::from_secs(86_400) };
        let inherited = |version: &Version| self.inherited.contains(version);
        let plan = self.plan(&self.read_with(&mut session, timeout).await?, inherited);
        report(&plan.missing);
        if self.settings.install == Install::Manual
            || (plan.install.is_empty() && plan.drop.is_empty())
        {
            return Ok(());
        }
        drop(session);
        let mut session = self.lock().await?;
        let plan = self.plan(&self.read_with(&mut session, timeout).await?, inherited);
        self.apply(&mut session, &plan).await?;
        session.commit().await?;
        self.inherited
            .retain(|(name, _)| !plan.install.contains(name) && !plan.drop.contains(name));
        Ok(())
    }

    /// Stops this instance counting as live.
    pub(crate) async fn leave(&self) -> Result<(), DatabaseError> {
        self.database
            .query("DELETE FROM @schema@.instance WHERE id = $1", &[&self.instance])
            .await
            .map(drop)
    }

    /// A transaction in which no other instance installs.
    async fn lock(&self) -> Result<Session, DatabaseError> {
        let mut session = self.database.session().await?;
        session.begin().await?;
        session.set_deadline(INSTALL_DEADLINE);
        let key = literal(self.database.schema());
        let lock = format!("SELECT pg_advisory_xact_lock(1735421544, hashtext({key}));");
        wait_harmlessly(&mut session, &lock).await?;
        Ok(session)
    }

    async fn register(&self, session: &mut Session) -> Result<(), DatabaseError> {
        let triggers: serde_json::Value = self.versions.iter().cloned().collect();
        let sql = include_str!("sql/register.sql");
        session
            .query(sql, &[&self.instance, &RELEASE, &triggers, &self.settings.names])
            .await
            .map(drop)
    }

    async fn read(&self, session: &mut Session) -> Result<State, InstallError> {
        self.read_with(session, INSTANCE_TIMEOUT).await
    }

    async fn read_with(
        &self,
        session: &mut Session,
        instance_timeout: Duration,
    ) -> Result<State, InstallError> {
        let relations =
            find_relations(session, self.settings.triggers.iter().map(|trigger| &trigger.table))
                .await?;
        if !session.has_schema().await? {
            return Ok(State { relations, ..State::default() });
        }
        let row = session
            .query_one(
                include_str!("sql/state.sql"),
                &[&self.instance, &instance_timeout.as_secs_f64()],
            )
            .await?;
        if !accepts_this_release(row.get(1)) {
            return Err(InstallError::TooOld(row.get(1)));
        }
        let Json::<Vec<(_, _, _, Option<String>)>>(installed) = row.get(3);
        let installed =
            installed.into_iter().map(|(name, fingerprint, relation, problem)| Installed {
                version: (name, fingerprint),
                relation,
                health: match problem.as_deref() {
                    None => Health::Sound,
                    Some("disabled") => Health::Disabled,
                    Some(_) => Health::Dropped,
                },
            });
        let Json(in_use) = row.get(4);
        Ok(State {
            migration: row.get(0),
            notify: row.get(2),
            installed: installed.collect(),
            in_use,
            relations,
        })
    }

    fn plan(&self, state: &State, may_replace: impl Fn(&Version) -> bool) -> Plan {
        let wanted = self.versions.iter().zip(&state.relations).map(|(version, relation)| Wanted {
            version: version.clone(),
            relation: relation.as_ref().map(|relation| relation.oid),
        });
        plan(&wanted.collect::<Vec<_>>(), &state.installed, &state.in_use, may_replace)
    }

    async fn apply(&self, session: &mut Session, plan: &Plan) -> Result<(), DatabaseError> {
        // Autovacuum never gives way to a wait as short as ours, and can run for hours.
        let sql = include_str!("sql/hold_off_vacuum.sql");
        let locks: String = session.query_one(sql, &[&plan.tables]).await?.get(0);
        wait_harmlessly(session, &locks).await?;

        for name in &plan.drop {
            session.query("SELECT @schema@.drop_capture($1)", &[name]).await?;
            tracing::info!("dropping trigger {name}, which no instance configures");
        }
        for trigger in
            self.settings.triggers.iter().filter(|trigger| plan.install.contains(&trigger.name))
        {
            session.run_script(&trigger.install_statement(self.database.schema())).await?;
            tracing::info!("installing trigger {} on {}", trigger.name, trigger.table);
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
