//! This is all that the rest of a Dispatcher knows of a transport.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use graphpg_events_http::Header;

use super::error::SendError;
use crate::route::Route;

/// One event or one batch, signed and ready to go. Its headers may hold secrets, so it has no `Debug`.
pub(crate) struct Message {
    pub route: Arc<Route>,
    pub headers: Vec<Header>,
    /// Only a request to a URL can be without one.
    pub body: Option<Bytes>,
    /// The id by which a broker drops repeats. A retry has the same one, and a replay another.
    pub id: String,
    /// The key that a transform has chosen.
    pub chosen_key: Option<String>,
    /// The key that `ordered_by` gives it.
    pub order_key: Option<String>,
}

impl Message {
    pub(super) fn key(&self) -> Option<&str> {
        self.chosen_key.as_deref().or(self.order_key.as_deref())
    }

    pub(crate) fn payload(&self) -> Bytes {
        self.body.clone().unwrap_or_default()
    }

    /// This is no less than a broker counts for it. AWS counts the name of each header's type too.
    pub(crate) fn size(&self) -> usize {
        let headers = self.headers.iter().map(|it| it.name().len() + it.value().len() + 8);
        self.body.as_ref().map_or(0, Bytes::len) + headers.sum::<usize>()
    }
}

/// A message that is delivered has a status if it went to a URL.
pub(crate) type Sent = Result<Option<u16>, SendError>;

/// Every thread shares a destination's transport.
pub(crate) trait Transport: Send + Sync {
    /// The most that the messages of one call may have together. A larger one goes alone.
    fn bytes_per_call(&self) -> usize;

    /// Makes one call, and returns a result for each message in their order. No two have the same `order_key`, so
    /// they may arrive in any order, and any of them may fail.
    fn send<'a>(
        &'a self,
        messages: &'a [Message],
        timeout: Duration,
    ) -> LocalBoxFuture<'a, Vec<Sent>>;
}
