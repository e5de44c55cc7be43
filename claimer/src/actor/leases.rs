//! Looking after what the Claimer holds: renewing it, recalling it, and letting go at shutdown.

use std::time::{Duration, Instant};

use actix::Context;

use super::{Claimer, TASK};
use crate::lane::Upkeep;
use crate::store::Store;

const ACTIVITY_INTERVAL: Duration = Duration::from_secs(5);

impl Claimer {
    /// Renews leases, takes back what cannot be sent soon, and stops idle Dispatchers.
    pub(super) fn tick(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        let mut upkeep = Upkeep::default();
        self.lanes.iter_mut().for_each(|lane| lane.tick(now, &mut upkeep));
        upkeep.overfull.iter().for_each(|(destination, keep)| self.recall(destination, *keep));
        upkeep.retired.iter().for_each(|destination| drop(self.dispatchers.remove(destination)));

        let has_activity = now >= self.activity_due && !self.ledger.activity.is_empty();
        if !self.is_tending && (has_activity || !self.ledger.is_empty()) {
            self.is_tending = true;
            let lease = self.store.settings.lease;
            let (leases, held) = self.ledger.ending_before(now + lease * 2 / 3);
            let activity = has_activity.then(|| std::mem::take(&mut self.ledger.activity));
            if has_activity {
                self.activity_due = now + ACTIVITY_INTERVAL;
            }
            let tend = async move |store: Store| {
                if !held.is_empty() {
                    store.renew(&held, Some(lease)).await?;
                    leases.iter().for_each(|renewed| renewed.extend(Instant::now(), now + lease));
                }
                if let Some(activity) = activity {
                    store.add_activity(&activity).await?;
                }
                store.halted(upkeep.holding).await
            };
            self.run(context, tend, |this, halted, _, _| {
                this.is_tending = false;
                match halted {
                    Ok(halted) => halted.iter().for_each(|destination| this.recall(destination, 0)),
                    Err(error) => drop(this.outage.failed(TASK, &error)),
                }
            });
        }
        self.advance(context);
    }

    /// Leaves once nothing is held, or the grace has ended.
    pub(super) fn finish_draining(&mut self, now: Instant, context: &mut Context<Self>) {
        let Some((deadline, done)) = &mut self.draining else { return };
        let is_over = self.ledger.is_empty() || (now >= *deadline && self.ledger.unrecorded() == 0);
        if let Some(done) = done.take_if(|_| is_over && self.claims_running == 0) {
            let (_, held) = self.ledger.ending_before(now + self.store.settings.lease * 2);
            let activity = std::mem::take(&mut self.ledger.activity);
            let leave = async move |store: Store| {
                store.renew(&held, None).await?;
                store.add_activity(&activity).await
            };
            self.run(context, leave, |_, result, _, _| {
                if let Err(error) = result {
                    tracing::warn!("cannot hand events back, so any still held go out when their lease ends: {error}");
                }
                done.send(()).ok();
            });
        }
    }
}
