//! Refused requests are counted in memory, so that a flood of them adds few rows to the audit trail, and no load to
//! the database. The first of a kind is written at once, and the pauses between its rows then double up to a minute.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_rt::time::sleep;
use actix_web::HttpRequest;
use graphpg_events_admin::{self as admin, Actor, Admin, Operator, Via};
use graphpg_events_outbox::TenantId;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Further kinds of refusal are counted together.
const MAX_KINDS: usize = 50;

/// Refusals that are equal in all this share a row.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Refusal {
    pub actor: Actor,
    pub tenant: Option<TenantId>,
    pub route: Option<&'static str>,
    pub reason: &'static str,
}

impl Refusal {
    pub(crate) fn of_stranger(via: Via) -> Self {
        let reason = "the token is missing, wrong or expired";
        Self { actor: Actor::new("unknown", via), tenant: None, route: None, reason }
    }
}

#[derive(Clone)]
struct Tally {
    admin: Admin<Operator>,
    count: u64,
    last_address: Option<IpAddr>,
    /// When its next row may be written, and the pause that follows that.
    due: Instant,
    pause: Duration,
}

#[derive(Clone, Default)]
pub struct Refusals {
    unwritten: Arc<Mutex<BTreeMap<Refusal, Tally>>>,
    news: Arc<Notify>,
    /// Two writers would both write the same counts.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Refusals {
    /// `admin` is the handle with which to write it.
    pub(crate) fn count(
        &self,
        admin: &Admin<Operator>,
        request: &HttpRequest,
        mut refusal: Refusal,
    ) {
        let mut unwritten = self.unwritten.lock();
        if unwritten.len() >= MAX_KINDS && !unwritten.contains_key(&refusal) {
            let actor = Actor::new("others", refusal.actor.via);
            refusal = Refusal { actor, tenant: None, route: None, reason: "various" };
        }
        let tally = unwritten.entry(refusal).or_insert_with_key(|refusal| Tally {
            admin: admin.acting_as(refusal.actor.clone()),
            count: 0,
            last_address: None,
            due: Instant::now(),
            pause: SHORTEST_PAUSE,
        });
        tally.count += 1;
        tally.last_address = request.peer_addr().map(|address| address.ip().to_canonical());
        self.news.notify_one();
    }

    /// Runs until the process ends.
    pub async fn keep_writing(self) {
        loop {
            self.news.notified().await;
            while !self.unwritten.lock().is_empty() {
                let now = Instant::now();
                self.write(|tally| tally.due <= now).await;
                self.unwritten
                    .lock()
                    .retain(|_, tally| tally.count > 0 || now < tally.due + LONGEST_PAUSE);
                sleep(SHORTEST_PAUSE).await;
            }
        }
    }

    pub async fn write_all(&self) {
        self.write(|_| true).await;
    }

    /// What cannot be written stays for the next time, unless the database will never take it.
    async fn write(&self, is_due: impl Fn(&Tally) -> bool) {
        let _turn = self.turn.lock().await;
        let mut counted = self.unwritten.lock().clone();
        counted.retain(|_, tally| tally.count > 0 && is_due(tally));
        for (refusal, Tally { admin, count, last_address, .. }) in counted {
            let detail = json!({"count": count, "reason": refusal.reason, "address": last_address});
            let written = match refusal.tenant.clone() {
                Some(tenant) => {
                    admin.for_tenant(tenant).note("refusal", refusal.route, detail).await
                }
                None => admin.note("refusal", refusal.route, detail).await,
            };
            let is_away =
                matches!(&written, Err(admin::Error::Database(error)) if error.is_outage());
            if let Err(error) = written {
                tracing::warn!("cannot add {count} refused requests to the audit trail: {error}");
            }
            if let Some(tally) = self.unwritten.lock().get_mut(&refusal) {
                tally.count -= if is_away { 0 } else { count };
                tally.due = Instant::now() + tally.pause;
                tally.pause = LONGEST_PAUSE.min(tally.pause * 2);
            }
        }
    }
}
