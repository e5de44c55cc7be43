//! This lists the attempts at a tenant's deliveries: by message from the newest back, and within one
//! delivery from the latest back.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, ErrorCode, Status};
use graphpg_events_pg::sql::literal;
use serde::Deserialize;

use super::deliveries::{Deliveries, ids_in_range};
use super::messages::{MessageSearch, TenantMessage, as_microseconds, split_position};
use crate::error::Error;
use crate::handle::Admin;
use crate::input::BadInput;
use crate::page::{Page, Paging};
use crate::redaction;
use crate::scope::SelfService;

#[derive(Debug, Deserialize)]
pub struct TenantAttempt {
    /// Its event and its time, which never change.
    #[serde(rename = "position")]
    pub id: String,
    pub endpoint_id: EndpointId,
    /// The endpoint's URL as it is now, unless the endpoint has been deleted.
    pub url: Option<String>,
    pub attempted_at: DateTime<Utc>,
    pub status_code: Option<u16>,
    pub duration_ms: Option<u32>,
    /// Why it failed, if it did.
    pub error: Option<String>,
    error_code: Option<ErrorCode>,
    pub response: Option<String>,
    /// Whether it is the first attempt after a resend.
    pub is_manual: bool,
    #[serde(flatten)]
    pub message: TenantMessage,
}

/// An attempt matches if it passes every field that is set.
#[derive(Debug, Clone, Default)]
pub struct AttemptSearch {
    /// Its range of time is that of the attempt, and not of the message.
    pub messages: MessageSearch,
    pub id: Option<String>,
    pub endpoint: Option<EndpointId>,
    pub is_success: Option<bool>,
    /// The hundreds of the reply's status, or 0 for no reply.
    pub status_class: Option<u16>,
}

impl AttemptSearch {
    fn condition(&self) -> String {
        let mut terms = vec![
            "r.attempted_at IS NOT NULL".into(),
            self.messages.condition(),
            self.messages.in_range("r.attempted_at"),
        ];
        terms.extend(self.id.as_deref().map(|id| format!("r.position = {}", literal(id))));
        terms.extend(
            self.endpoint.as_ref().map(|id| format!("r.endpoint_id = {}", literal(id.as_str()))),
        );
        terms.extend(self.is_success.map(|wanted| format!("(r.error IS NULL) = {wanted}")));
        terms.extend(
            self.status_class
                .map(|class| format!("coalesce(r.status_code, 0) / 100 * 100 = {class}")),
        );
        terms.join(" AND ")
    }
}

impl Admin<SelfService> {
    pub async fn attempts(
        &self,
        whose: Deliveries<'_>,
        search: &AttemptSearch,
        paging: &Paging,
    ) -> Result<Page<TenantAttempt>, Error> {
        // A message of any age may have had an attempt lately.
        let mut range = ids_in_range(&MessageSearch {
            before: search.messages.before,
            ..MessageSearch::default()
        });
        let mut is_unread = "true".to_owned();
        if let Some(position) = &paging.after {
            let (id, time) = split_position(position)?;
            let id: uuid::Uuid = id.parse().or(Err(BadInput::Position))?;
            range += &format!(" AND id <= '{id}'");
            is_unread = format!("e.id <> '{id}' OR a.attempted_at < {time}");
        }
        // An event with no attempt gives a row too, so that the page knows how far it has read.
        let source = format!(
            "SELECT e.id || '.' || {} AS position, e.endpoint_id, a.*, {},
                (SELECT url FROM @schema@.endpoint WHERE id = e.endpoint_id) AS url,
                EXISTS (
                    SELECT FROM @schema@.message_options, jsonb_to_recordset(resends) resend (endpoint text, at timestamptz)
                    WHERE message_id = m.id AND endpoint = e.endpoint_id AND at <= a.attempted_at AND at > a.previous_at) AS is_manual
            FROM {} LEFT JOIN LATERAL (
                SELECT *, lead(attempted_at, 1, '-infinity') OVER (ORDER BY attempted_at DESC) AS previous_at FROM (
                    SELECT attempted_at, status_code, duration_ms, error, error_code, response FROM @schema@.earlier_attempt WHERE event_id = e.id
                    UNION ALL
                    SELECT e.attempted_at, e.status_code, e.duration_ms, e.last_error, e.error_code, e.response WHERE e.attempted_at IS NOT NULL
                ) attempts ORDER BY attempted_at DESC) a ON {is_unread}",
            as_microseconds("a.attempted_at"),
            self.message_columns(),
            self.events_with_messages(whose, &search.messages, &Status::ALL, &range).await?
        );
        let mut page: Page<TenantAttempt> =
            self.read_page(&source, &search.condition(), paging.limit).await?;
        for attempt in &mut page.items {
            redaction::attempt(&mut attempt.error, attempt.error_code, &mut attempt.duration_ms);
        }
        Ok(page)
    }
}
