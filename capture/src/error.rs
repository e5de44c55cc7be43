//! Why an install did not happen.

use graphpg_events_outbox::schema::RELEASE;
use graphpg_events_pg::DatabaseError;
use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Database(DatabaseError),
    #[error(
        "a table is in use by a long transaction, a restore, a vacuum or an index build, so the install has to wait"
    )]
    Locked,
    #[error(
        "{0}. This role needs CREATE on the database to install the schema, and to own it to change it; or else use `install: manual` and grant_access(role, 'manage')"
    )]
    NoRight(DatabaseError),
    #[error("the schema needs release {0} or later, and this is {RELEASE}: upgrade graphpg-events")]
    TooOld(String),
    #[error(
        "this database belongs to the environment `{stored}`, and {}. If the environment was only renamed, \
         run `graphpg-events adopt --keep`. If the database is a copy, run `graphpg-events adopt`, which \
         makes it safe by deleting its undelivered events and disabling its endpoints",
        .configured.as_ref().map_or("the file has no `environment`".into(), |name| format!("the file says `{name}`"))
    )]
    OtherEnvironment { stored: String, configured: Option<String> },
    #[error(
        "the outbox's tables lack their keys, so a restore is under way or has failed: let it finish, or repeat it"
    )]
    Restoring,
    #[error(
        "row-level security hides the rows of the outbox's tables {}. Only the roles that have an access level can \
         reach them anyway, so run ALTER TABLE {schema}.{} DISABLE ROW LEVEL SECURITY, and the same for each. To keep it \
         on, do not FORCE it, and connect as the tables' owner or as a role with BYPASSRLS",
        .tables.join(", "), .tables.first().map_or("", String::as_str)
    )]
    RowSecurity { schema: String, tables: Vec<String> },
    #[error(
        "this database is a shard: point DATABASE_URL at the home, and name this one under `shards`"
    )]
    IsShard,
    #[error("the schema is gone: {0}")]
    SchemaGone(&'static str),
    #[error(
        "under `install: manual` the database needs the DDL that `graphpg-events sql` prints:{}",
        .0.iter().map(|difference| format!("\n  - {difference}")).collect::<String>()
    )]
    NotApplied(Vec<String>),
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

impl From<tokio_postgres::Error> for InstallError {
    fn from(error: tokio_postgres::Error) -> Self {
        DatabaseError::from(error).into()
    }
}

impl InstallError {
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_outage())
    }
}
