//! A fetch takes what is due, and waits in its endpoint's line if there is nothing.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use graphpg_events_dispatcher::SignedRequest;
use tokio::time::sleep;

use crate::error::FetchError;
use crate::fetcher::Fetcher;
use crate::line::Line;
use crate::taking::Take;

/// Nothing announces an event that is freed at another instance. So while some are skipped, the line looks again
/// after a wait that doubles from the first of these to the second.
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// Even a fetch that is not to wait for events waits this long for another's take to end.
const WAIT_FOR_TURN: Duration = Duration::from_secs(10);

/// The duty to look for events. If its fetch ends before it has, the next in line must.
struct Duty<'a> {
    line: &'a Line,
    is_done: bool,
}

impl Drop for Duty<'_> {
    fn drop(&mut self) {
        if !self.is_done {
            self.line.look_at(Instant::now());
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
        let (line, ends) = (&*self.line, ends.shared());
        loop {
            let mut duty = Duty { line, is_done: false };
            let mut turn = tokio::select! {
                biased;
                turn = line.turn.lock() => turn,
                _ = async { tokio::join!(ends.clone(), sleep(WAIT_FOR_TURN)) } => return Ok(Vec::new()),
            };
            if is_gone() {
                return Ok(Vec::new());
            }
            line.clear_due();
            turn.count += 1;
            let take = Take::run(self, limit, turn.count, &is_gone).await?;
            duty.is_done = true;
            take.again_at.inspect(|at| line.look_at(*at));
            let is_idle = take.has_skipped && take.requests.is_empty();
            turn.backoff = if is_idle {
                (2 * turn.backoff).clamp(MIN_BACKOFF, MAX_BACKOFF)
            } else {
                MIN_BACKOFF
            };
            if take.has_skipped {
                line.look_at(Instant::now() + turn.backoff);
                // The instance that has handed them over may be gone, and with it the knowledge of their deadline.
                self.service.board.note_new_deadline();
            }
            drop(turn);
            if !take.requests.is_empty() {
                return Ok(take.requests);
            }
            tokio::select! {
                biased;
                () = ends.clone() => return Ok(Vec::new()),
                () = line.until_due() => {}
            }
        }
    }
}
