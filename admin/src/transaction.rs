//! Several calls of an [`Admin`] can share one transaction, so that all of them take effect or none.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_pg::{DatabaseError, Session};
use tokio::sync::{Mutex, MutexGuard};

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Scope;

/// Recovering or disabling an endpoint changes each of its events.
const DEADLINE: Duration = Duration::from_secs(120);

/// The connection for one call.
pub(crate) enum Link<'a> {
    Own(Box<Session>),
    OfTransaction(MutexGuard<'a, Session>),
}

impl Deref for Link<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        match self {
            Self::Own(session) => session,
            Self::OfTransaction(session) => session,
        }
    }
}

impl DerefMut for Link<'_> {
    fn deref_mut(&mut self) -> &mut Session {
        match self {
            Self::Own(session) => session,
            Self::OfTransaction(session) => session,
        }
    }
}

impl<S: Scope> Admin<S> {
    /// Runs `work` in one transaction, which commits only if that succeeds. It must use the handle that
    /// it is given, and wait for nothing but the database. Within another transaction, it is part of that.
    pub async fn in_transaction<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        if self.transaction.is_some() {
            return work(self).await;
        }
        let mut session = self.begin_with_indexes().await.map_err(Error::from)?;
        session.set_deadline(DEADLINE);
        let session = Arc::new(Mutex::new(session));
        let result = work(&Self { transaction: Some(session.clone()), ..self.clone() }).await;
        let mut session = session.lock().await;
        if result.is_ok() {
            session.commit().await.map_err(Error::from)?;
        } else {
            // If this fails, the connection is closed, which has the same effect.
            session.rollback().await.ok();
        }
        result
    }

    pub(crate) async fn link(&self) -> Result<Link<'_>, DatabaseError> {
        match &self.transaction {
            Some(session) => Ok(Link::OfTransaction(session.lock().await)),
            None => Ok(Link::Own(Box::new(self.database.session().await?))),
        }
    }
}
