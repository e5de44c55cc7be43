//! These are the ways of finding candidates for a list of events. Each writes a query for events'
//! ids that reads one index in that index's own order, and stops after a bounded number of rows.

use graphpg_events_outbox::{EndpointId, Status, TenantId, WEBHOOKS};
use graphpg_events_pg::sql::literal;

use crate::filter::Filter;

/// How many rows are read from an index whose order or columns do not suit the filter.
const MOST_READ: u32 = 20_000;

/// How many waiting events, or messages of a tenant, are read even for a short list.
const LEAST_READ: u32 = 2000;

/// What the indexes `event_due` and `event_keyed` keep events by.
const QUEUE: &str = "coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name)";

pub(crate) struct Candidates<'a> {
    pub filter: &'a Filter,
    /// The scope and the filter, as SQL on the event `e`. Every query here applies it.
    pub condition: String,
    /// The length of the list.
    pub limit: u32,
}

impl Candidates<'_> {
    /// The statuses that the filter allows.
    pub(crate) fn statuses(&self) -> Vec<Status> {
        match self.filter.status {
            Some(status) => vec![status],
            None => Status::ALL.to_vec(),
        }
    }

    /// The latest events of any kind. This reads the primary keys of `event` and `intake` backwards.
    pub(crate) fn latest(&self) -> String {
        let read = format!("SELECT * FROM @schema@.event ORDER BY id DESC LIMIT {MOST_READ}");
        format!("SELECT id FROM ({read}) e WHERE {} LIMIT {}", self.condition, self.limit)
    }

    /// Pending events that no engine has seen yet. This reads the primary key of `intake`.
    pub(crate) fn in_intake(&self) -> String {
        let read = format!("SELECT * FROM @schema@.intake ORDER BY id DESC LIMIT {MOST_READ}");
        format!("SELECT id FROM ({read}) e WHERE {}", self.condition)
    }

    /// The events of the message that the filter names. This reads `event_of_message`.
    pub(crate) fn of_message(&self) -> String {
        format!("{} LIMIT {MOST_READ}", self.matching("message_id IS NOT NULL"))
    }

    /// An endpoint's latest events of each status. This reads `event_of_endpoint`.
    pub(crate) fn of_endpoint(&self, id: &EndpointId) -> Vec<String> {
        let id = literal(id.as_str());
        self.statuses().into_iter().map(|status| self.latest_of_endpoint(&id, status)).collect()
    }

    /// The same for every endpoint that a tenant has now. This reads `endpoint_of_tenant`, and
    /// then `event_of_endpoint`.
    pub(crate) fn of_tenants_endpoints(&self, tenant: &TenantId) -> Vec<String> {
        let tenant = literal(tenant.as_str());
        let endpoints = format!("SELECT id FROM @schema@.endpoint WHERE tenant_id = {tenant}");
        let query = |status| for_each_own(&endpoints, &self.latest_of_endpoint("own.id", status));
        self.statuses().into_iter().map(query).collect()
    }

    /// The events of a tenant's latest messages. This reads `message_of_tenant`, and then
    /// `event_of_message`.
    pub(crate) fn of_tenants_messages(&self, tenant: &TenantId) -> String {
        let messages = format!(
            "SELECT id FROM @schema@.message WHERE tenant_id = {} ORDER BY created_at DESC LIMIT {}",
            literal(tenant.as_str()),
            self.limit.max(LEAST_READ)
        );
        let events = format!("{} LIMIT {}", self.matching("message_id = own.id"), self.limit);
        for_each_own(&messages, &events)
    }

    /// For each name, the delivered or dead events that ended last. This reads `event_ended`.
    pub(crate) fn ended(&self, status: Status, names: &[String]) -> Vec<String> {
        // The index is in the order of ending, so `since` may reject some of what is read.
        let most = match self.filter.since {
            Some(_) => self.limit.max(MOST_READ / names.len().max(1) as u32),
            None => self.limit,
        };
        let query = |name: &String| {
            let range =
                format!("status = '{}' AND trigger_name = {}", status.as_str(), literal(name));
            self.read_then_filter(&range, "settled_at DESC", most)
        };
        names.iter().map(query).collect()
    }

    /// Pending events that are due and have no key. This reads `event_due`.
    pub(crate) fn ready(&self) -> String {
        let queues = self.queues();
        let range = format!("status = 'pending' AND ready AND order_key IS NULL AND {queues}");
        self.read_then_filter(&range, &format!("{QUEUE} DESC, deliver_at DESC"), MOST_READ)
    }

    /// Pending events that have a key, and are parked or not. This reads `event_keyed`.
    pub(crate) fn ordered(&self, is_parked: bool) -> String {
        let queues = self.queues();
        let range = format!(
            "status = 'pending' AND order_key IS NOT NULL AND parked = {is_parked} AND {queues}"
        );
        self.read_then_filter(&range, QUEUE, MOST_READ)
    }

    /// Retries and future events. This reads `event_waiting`.
    pub(crate) fn waiting(&self) -> String {
        let mut range = String::from("status = 'pending' AND NOT ready");
        if let Some(name) = &self.filter.trigger {
            range += &format!(" AND trigger_name = {}", literal(name));
        }
        self.read_then_filter(&range, "deliver_at DESC", self.limit.max(LEAST_READ))
    }

    /// SQL that holds for the queues of the trigger that the filter names.
    fn queues(&self) -> String {
        match self.filter.trigger.as_deref() {
            None => "true".into(),
            // Endpoints' queues are spread over the index, so the other triggers' are read too.
            Some(WEBHOOKS) => "endpoint_id IS NOT NULL".into(),
            Some(name) => format!("{QUEUE} = {}", literal(name)),
        }
    }

    /// `id` is SQL for the endpoint's id.
    fn latest_of_endpoint(&self, id: &str, status: Status) -> String {
        let range = format!("endpoint_id = {id} AND status = '{}'", status.as_str());
        format!("{} ORDER BY id DESC LIMIT {}", self.matching(&range), self.limit)
    }

    /// Selects the matches in a range of an index. The caller adds the limit.
    fn matching(&self, range: &str) -> String {
        format!("SELECT id FROM ONLY @schema@.event e WHERE {range} AND {}", self.condition)
    }

    /// Reads at most `most` rows from a range of an index, and then keeps the matches among them.
    fn read_then_filter(&self, range: &str, order: &str, most: u32) -> String {
        let read = format!(
            "SELECT * FROM ONLY @schema@.event WHERE {range} ORDER BY {order} LIMIT {most}"
        );
        format!("SELECT id FROM ({read}) e WHERE {}", self.condition)
    }
}

/// Runs `events` once for each of the tenant's `rows`, which it knows as `own`.
fn for_each_own(rows: &str, events: &str) -> String {
    format!("SELECT e.id FROM ({rows}) own, LATERAL ({events}) e")
}
