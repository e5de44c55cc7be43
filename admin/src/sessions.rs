//! The console's sessions are stored, so that every instance knows which have ended.

use std::time::Duration;

use serde_json::Value;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Operator;

/// A hash of what names the session.
pub type SessionId = [u8; 32];

impl Admin<Operator> {
    /// The token that a session's forms must have, unless the session has ended.
    pub async fn form_token(&self, session: &SessionId) -> Result<Option<String>, Error> {
        let sql = "SELECT @schema@.form_token_of($1) AS token";
        Ok(self.link().await?.query_one(sql, &[&&session[..]]).await?.try_get("token")?)
    }

    /// Begins a session for this handle's actor unless it is there, and returns its form token.
    pub async fn sign_in(
        &self,
        session: &SessionId,
        lifetime: Duration,
        detail: Value,
    ) -> Result<String, Error> {
        let sql = "SELECT @schema@.sign_in($1, $2, $3) AS token";
        let rows = self.change(sql, &[&&session[..], &lifetime.as_secs_f64(), &detail]).await?;
        Ok(rows.first().ok_or(graphpg_events_pg::DatabaseError::NoRow)?.try_get("token")?)
    }

    pub async fn sign_out(&self, session: &SessionId) -> Result<(), Error> {
        self.change("SELECT @schema@.sign_out($1)", &[&&session[..]]).await.map(drop)
    }
}
