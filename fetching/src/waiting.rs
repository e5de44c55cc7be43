//! A fetch takes what is due, and waits if there is nothing. The bell wakes one fetch at a time, so that one must
//! pass it on if it leaves anything for the others.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use graphpg_events_dispatcher::SignedRequest;
use tokio::sync::Notify;
use tokio::time::sleep_until;

use crate::error::FetchError;
use crate::fetcher::Fetcher;
use crate::taking::Take;

/// Nothing announces an event that is freed at another instance. So while some are skipped, a fetch looks again
/// after a wait that doubles from the first of these to the second.
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// This rings the bell when its fetch ends in any way, unless it has been told that nothing is left.
struct Relay<'a> {
    bell: &'a Notify,
    is_needed: bool,
}

impl Drop for Relay<'_> {
    fn drop(&mut self) {
        if self.is_needed {
            self.bell.notify_one();
        }
    }
}

impl Fetcher<'_> {
    /// Returns up to `limit` requests as soon as there are any, or none once the wait `ends`. A caller that `is_gone`
    /// gets none, since they would be held until their timeout.
    pub async fn fetch(
        &self,
        limit: usize,
        ends: impl Future<Output = ()>,
        is_gone: impl Fn() -> bool,
    ) -> Result<Vec<SignedRequest>, FetchError> {
        let (bell, mut ends, mut backoff) = (&self.line.bell, pin!(ends), MIN_BACKOFF);
        let mut relay = Relay { bell, is_needed: true };
        while !is_gone() {
            // The take that follows covers a ring that nobody has heard.
            bell.notified().now_or_never();
            let take = Take::run(self, limit, &is_gone).await?;
            let mut again_at = take.again_at;
            if take.has_skipped {
                // The instance that has handed them over may be gone, and with it the knowledge of their deadline.
                self.service.board.note_new_deadline();
                again_at = again_at.into_iter().chain([Instant::now() + backoff]).min();
                backoff = (2 * backoff).min(MAX_BACKOFF);
            }
            relay.is_needed = again_at.is_some();
            if !take.requests.is_empty() {
                return Ok(take.requests);
            }
            tokio::select! {
                biased;
                () = &mut ends => break,
                () = bell.notified() => {}
                () = sleep_until(again_at.unwrap_or_else(Instant::now).into()), if again_at.is_some() => {}
            }
            relay.is_needed = true;
        }
        Ok(Vec::new())
    }
}
