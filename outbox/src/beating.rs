//! An actor that waits for a timer or for the database is not stuck, however long that takes. This
//! file keeps its heartbeat going through such a wait.

use std::pin::pin;
use std::time::Duration;

use actix_rt::time::timeout;

use crate::heartbeat::Heartbeat;

const BEAT_INTERVAL: Duration = Duration::from_secs(5);

impl Heartbeat {
    /// Awaits `wait`, and beats at its start and every few seconds until it ends.
    ///
    /// Use it for a wait that is bound to end, such as a sleep or a database call, which has a
    /// deadline. The actor still counts as stuck if its thread is blocked, or if it hangs elsewhere.
    pub async fn beat_during<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = pin!(wait);
        loop {
            self.beat(BEAT_INTERVAL);
            if let Ok(output) = timeout(BEAT_INTERVAL, &mut wait).await {
                return output;
            }
        }
    }
}
