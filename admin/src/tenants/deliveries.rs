//! A delivery is an event as its tenant sees it: one message on its way to one endpoint.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, EventId, MessageId, SkipReason, Status};
use graphpg_events_pg::sql::literal;
use serde::Deserialize;

use super::messages::{MessageSearch, TenantMessage};
use crate::error::Error;
use crate::filter::id_before;
use crate::handle::Admin;
use crate::input::BadInput;
use crate::message_options::JOIN_OPTIONS;
use crate::page::{MAX_ROWS_READ, Page, Paging};
use crate::scope::SelfService;
use crate::skips::{SKIP_REASON, merged_into_message};

/// SQL for the [`DeliveryState`] of the event `e`.
const STATE: &str = "CASE WHEN e.status <> 'pending' THEN e.status WHEN e.attempts > 0 
    OR EXISTS (SELECT FROM @schema@.leased_event l WHERE l.queue = concat(e.shaped_by || '/', e.endpoint_id) AND l.id = e.id) THEN 'sending' ELSE 'waiting' END";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    /// Its first attempt has not begun.
    Waiting,
    /// It is in flight, or will be tried again.
    Sending,
    Delivered,
    Dead,
}

impl DeliveryState {
    pub fn status(self) -> Status {
        match self {
            Self::Waiting | Self::Sending => Status::Pending,
            Self::Delivered => Status::Delivered,
            Self::Dead => Status::Dead,
        }
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Sending => "sending",
            _ => self.status().as_str(),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Delivery {
    pub event_id: EventId,
    pub endpoint_id: EndpointId,
    pub state: DeliveryState,
    /// Why no request was made, if it counts as delivered without one.
    pub skip_reason: Option<SkipReason>,
    /// The message that went out in its place.
    pub merged_into: Option<MessageId>,
    pub next_attempt: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub message: TenantMessage,
}

#[derive(Debug, Deserialize)]
pub struct DeliveryCounts {
    pub waiting: u64,
    pub sending: u64,
    pub delivered: u64,
    pub dead: u64,
    /// These needed no request, and do not count as delivered.
    pub skipped: u64,
}

/// Whose deliveries to read.
#[derive(Debug, Clone, Copy)]
pub enum Deliveries<'a> {
    ToEndpoint(&'a EndpointId),
    OfMessage(&'a MessageId),
}

impl Admin<SelfService> {
    /// SQL for the events `e` in a `range` of ids, from the newest back, each with its message `m` and that
    /// one's options `o`. Another tenant's endpoint or message has none.
    pub(super) async fn events_with_messages(
        &self,
        whose: Deliveries<'_>,
        search: &MessageSearch,
        statuses: &[Status],
        range: &str,
    ) -> Result<String, Error> {
        let tag = search.tag.as_deref().filter(|_| matches!(whose, Deliveries::ToEndpoint(_)));
        let events = self.candidates(tag).await?.events();
        let (column, table, id) = match whose {
            Deliveries::ToEndpoint(id) => ("endpoint_id", "endpoint", literal(id.as_str())),
            Deliveries::OfMessage(id) => ("message_id", "message", literal(id.as_str())),
        };
        // The index of an endpoint's events is in the order of their ids only within one status.
        let parts = statuses.iter().map(|status| {
            let status = status.as_str();
            format!("(SELECT * FROM {events} e WHERE {column} = {id} AND status = '{status}' AND {range} ORDER BY id DESC LIMIT {MAX_ROWS_READ})")
        });
        Ok(format!(
            "(SELECT * FROM ({}) parts WHERE (SELECT {} FROM @schema@.{table} WHERE id = {id}) ORDER BY id DESC LIMIT {MAX_ROWS_READ}) e
            LEFT JOIN LATERAL (SELECT * FROM @schema@.message WHERE id = e.message_id OFFSET 0) m ON true {JOIN_OPTIONS}",
            Vec::from_iter(parts).join(" UNION ALL "),
            self.row_in_scope()
        ))
    }

    /// A page of deliveries, from the newest back.
    pub async fn deliveries(
        &self,
        whose: Deliveries<'_>,
        search: &MessageSearch,
        state: Option<DeliveryState>,
        paging: &Paging,
    ) -> Result<Page<Delivery>, Error> {
        let mut range = ids_in_range(search);
        if let Some(position) = &paging.after {
            range += &format!(
                " AND id < '{}'",
                position.parse::<uuid::Uuid>().or(Err(BadInput::Position))?
            );
        }
        let statuses = state.map_or(Status::ALL.to_vec(), |state| vec![state.status()]);
        let source = format!(
            "SELECT e.id::text AS position, e.id AS event_id, e.endpoint_id, {STATE} AS state, {},
                {SKIP_REASON} AS skip_reason, {} AS merged_into,
                CASE WHEN e.status = 'pending' AND isfinite(e.deliver_at) THEN e.deliver_at END AS next_attempt
            FROM {}",
            self.message_columns(),
            merged_into_message(),
            self.events_with_messages(whose, search, &statuses, &range).await?
        );
        let mut condition =
            format!("{} AND {}", search.condition(), search.in_range("r.created_at"));
        if let Some(state) = state {
            condition += &format!(" AND r.state = '{}'", state.as_str());
        }
        let mut page: Page<Delivery> = self.read_page(&source, &condition, paging.limit).await?;
        self.drop_hidden(&mut page.items, |delivery| &delivery.message).await?;
        self.forget_hidden(page.items.iter_mut().map(|delivery| &mut delivery.merged_into)).await?;
        Ok(page)
    }

    /// Counts an endpoint's deliveries of the messages in the search's range of time. It leaves out those that a
    /// trigger's transform has skipped, and the merged ones that it might have.
    pub async fn count_deliveries(
        &self,
        id: &EndpointId,
        search: &MessageSearch,
    ) -> Result<DeliveryCounts, Error> {
        let counts = ["waiting", "sending", "delivered", "dead", "skipped"]
            .map(|state| format!("count(*) FILTER (WHERE state = '{state}') AS {state}"));
        let sql = format!(
            "SELECT {} FROM (
                SELECT CASE WHEN reason IS NULL THEN {STATE} ELSE 'skipped' END AS state
                FROM @schema@.event e, LATERAL (SELECT {SKIP_REASON}) skip (reason)
                WHERE endpoint_id = $1 AND status IN ('pending', 'delivered', 'dead') AND {} AND {}
                    AND (reason = 'transform' OR reason = 'merged' AND {}) IS NOT TRUE
                    AND (SELECT {} FROM @schema@.endpoint WHERE id = $1)) states",
            counts.join(", "),
            ids_in_range(search),
            search.in_range("created_at"),
            self.has_transform("shaped_by"),
            self.row_in_scope()
        );
        self.rows(&sql, &[id]).await?.pop().ok_or_else(|| self.not_own(id))
    }
}

/// SQL that holds for at least the ids of the events whose messages are in the search's range of time. An
/// event's id has its message's time, or in those that an earlier release stored, one just after it.
pub(super) fn ids_in_range(search: &MessageSearch) -> String {
    let mut terms = vec!["true".to_owned()];
    terms.extend(search.since.map(|since| format!("id >= '{}'", id_before(since))));
    terms.extend(
        search
            .before
            .map(|before| format!("id < '{}'", id_before(before + chrono::TimeDelta::seconds(1)))),
    );
    terms.join(" AND ")
}
