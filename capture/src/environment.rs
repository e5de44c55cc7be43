//! The environment that a database belongs to, and adopting a copy into another.

use graphpg_events_outbox::schema::{InstalledSchema, has_relations};
use graphpg_events_pg::{Database, DatabaseError, Session};

use crate::error::InstallError;
use crate::instances::INSTANCE_TIMEOUT;
use crate::locks::Tries;
use crate::schema::upgrade_schema;
use crate::settings::{CaptureSettings, Install};

/// Fails if the database belongs to an environment other than `configured`.
pub(crate) async fn check_environment(
    session: &mut Session,
    configured: &Option<String>,
) -> Result<(), InstallError> {
    if !has_relations(session, &["environment"]).await? {
        return Ok(());
    }
    let sql = "SELECT name FROM @schema@.environment WHERE name IS DISTINCT FROM $1";
    match session.query(sql, &[configured]).await?.first() {
        Some(row) => Err(InstallError::OtherEnvironment {
            stored: row.try_get("name")?,
            configured: configured.clone(),
        }),
        None => Ok(()),
    }
}

/// Gives the environment to a database that has none.
pub(crate) async fn store_environment(
    session: &mut Session,
    configured: &Option<String>,
) -> Result<(), DatabaseError> {
    if let Some(name) = configured {
        let sql = "INSERT INTO @schema@.environment SELECT $1
                   WHERE NOT EXISTS (SELECT FROM @schema@.environment) ON CONFLICT (name) DO NOTHING";
        session.query(sql, &[name]).await?;
    }
    Ok(())
}

/// How many endpoints have come with a dump, and wait to be adopted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CopiedEndpoints(pub u64);

impl CopiedEndpoints {
    pub async fn count(database: &Database) -> Result<Self, DatabaseError> {
        let mut session = database.session().await?;
        if !has_relations(&mut session, &["copied_endpoint"]).await? {
            return Ok(Self(0));
        }
        let sql = "SELECT count(*) AS endpoints FROM @schema@.copied_endpoint";
        let endpoints: i64 = session.query_one(sql, &[]).await?.try_get("endpoints")?;
        Ok(Self(endpoints.unsigned_abs()))
    }

    /// What an operator must be told, if there are any.
    pub fn warning(self) -> Option<String> {
        let endpoints = match self.0 {
            0 => return None,
            1 => "1 endpoint".into(),
            count => format!("{count} endpoints"),
        };
        Some(format!(
            "this database is a copy, so the events of the {endpoints} that came with it wait. If this is production, run \
             `graphpg-events adopt --keep`. Otherwise run `graphpg-events adopt`, which deletes the undelivered events \
             and disables the endpoints"
        ))
    }
}

/// What adopting a database as a copy would change, and what speaks against it.
#[derive(Debug)]
pub struct Contents {
    pub environment: Option<String>,
    pub pending: u64,
    pub dead: u64,
    pub endpoints: u64,
    pub copied_endpoints: u64,
    /// The instances that are running on this very database.
    pub instances: u64,
}

pub struct Adoption<'a> {
    database: &'a Database,
    environment: &'a Option<String>,
}

impl<'a> Adoption<'a> {
    /// A copy of an older release's database needs this release's schema first.
    pub async fn open(
        database: &'a Database,
        settings: &'a CaptureSettings,
    ) -> Result<Self, InstallError> {
        let installed = InstalledSchema::read(&mut database.session().await?).await?;
        if installed.is_none_or(|schema| schema.migration < settings.schema.latest_migration()) {
            if settings.install == Install::Manual {
                return Err(InstallError::NotApplied(vec![format!(
                    "schema {} is outdated",
                    database.schema()
                )]));
            }
            upgrade_schema(database, settings, &mut Tries::default()).await?;
        }
        Ok(Self { database, environment: &settings.environment })
    }

    pub async fn look(&self) -> Result<Contents, DatabaseError> {
        let row = self
            .database
            .query_one(include_str!("sql/contents.sql"), &[&INSTANCE_TIMEOUT.as_secs_f64()])
            .await?;
        let count = |name| row.try_get(name).map(i64::unsigned_abs);
        Ok(Contents {
            environment: row.try_get("environment")?,
            pending: count("pending")?,
            dead: count("dead")?,
            endpoints: count("endpoints")?,
            copied_endpoints: count("copied_endpoints")?,
            instances: count("instances")?,
        })
    }

    /// Takes the database for the real one: its endpoints get their events, and it gets the file's environment.
    pub async fn keep(&self, actor: &str) -> Result<(), DatabaseError> {
        self.store_after("SELECT", actor).await
    }

    /// Makes a copy safe to send from, and stores the file's environment.
    pub async fn disarm(&self, actor: &str) -> Result<(), DatabaseError> {
        self.store_after("SELECT @schema@.disarm_copy()", actor).await
    }

    /// `actor` is what the SQL function `note_action` reads.
    async fn store_after(&self, statement: &str, actor: &str) -> Result<(), DatabaseError> {
        let mut session = self.database.session().await?;
        session.begin().await?;
        session.query("SELECT set_config('graphpg.actor', $1, true)", &[&actor]).await?;
        session.query(statement, &[]).await?;
        session.query("SELECT @schema@.adopt_endpoints()", &[]).await?;
        session.query("DELETE FROM @schema@.environment", &[]).await?;
        store_environment(&mut session, self.environment).await?;
        session.commit().await
    }
}
