//! These are the statements that choose a key, and that move credentials from one key to another.

use graphpg_events_capture::INSTANCE_TIMEOUT;
use graphpg_events_pg::{Database, DatabaseError, Session};
use graphpg_events_sealing::{Credentials, Key, Keys, OpenError};
use postgres_types::Json;
use serde_json::json;

const ENDPOINTS_PER_TRANSACTION: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum SealingError {
    #[error(
        "endpoints are sealed with the key {0}, which is not in `webhooks.encryption_keys`: add it there. To go without a key, first run `graphpg-events unseal`"
    )]
    LacksKey(String),
    #[error(transparent)]
    Database(#[from] DatabaseError),
}

/// The key that seals new values. There is none until every live instance has one.
pub async fn choose_key<'a>(
    session: &mut Session,
    keys: &'a Keys,
) -> Result<Option<&'a Key>, SealingError> {
    // A role that has only the level `endpoints` may ask this much.
    if keys.0.is_empty() && session.query("SELECT FROM @schema@.sealing_key", &[]).await?.is_empty()
    {
        return Ok(None);
    }
    let sql = "SELECT @schema@.choose_key($1, $2) AS id";
    let row = session.query_one(sql, &[&keys.ids(), &INSTANCE_TIMEOUT.as_secs_f64()]).await?;
    let id: Option<&str> = row.try_get("id").map_err(DatabaseError::from)?;
    id.map(|id| keys.get(id).map_err(|_| SealingError::LacksKey(id.into()))).transpose()
}

/// The endpoints must have been locked since these were read.
pub async fn store(session: &mut Session, all: &[Credentials]) -> Result<(), DatabaseError> {
    session.query("SELECT @schema@.store_credentials($1)", &[&json!(all)]).await.map(drop)
}

#[derive(Default)]
pub struct Moved {
    pub endpoints: u64,
    /// An endpoint that has a value which does not open, and why. There may be others.
    pub first_failure: Option<(String, OpenError)>,
}

/// Changes each endpoint that has a value under one of the keys `from`, in short transactions. It leaves out
/// those that another transaction has locked.
pub async fn move_endpoints(
    database: &Database,
    from: &[String],
    change: impl Fn(&mut Credentials) -> Result<(), OpenError>,
) -> Result<Moved, DatabaseError> {
    let sql = "SELECT @schema@.endpoints_under($1) AS ids";
    let ids: Vec<String> = database.query_one(sql, &[&from.to_vec()]).await?.try_get("ids")?;
    let mut moved = Moved::default();
    for ids in ids.chunks(ENDPOINTS_PER_TRANSACTION) {
        let mut session = database.session().await?;
        session.begin().await?;
        let mut changed = Vec::new();
        let sql = "SELECT * FROM @schema@.lock_credentials($1, $2)";
        for row in session.query(sql, &[&ids.to_vec(), &from.to_vec()]).await? {
            // An UPDATE by hand can store anything, and one such row must not stop the others.
            let Ok(Json::<Credentials>(stored)) = row.try_get("credentials") else {
                moved.first_failure.get_or_insert((row.try_get("id")?, OpenError::Damaged));
                continue;
            };
            let mut credentials = stored.clone();
            if let Err(error) = change(&mut credentials) {
                moved.first_failure.get_or_insert((stored.id.clone(), error));
            }
            changed.extend(Some(credentials).filter(|credentials| *credentials != stored));
        }
        store(&mut session, &changed).await?;
        session.commit().await?;
        moved.endpoints += changed.len() as u64;
    }
    Ok(moved)
}
