//! This finds a tenant's messages by what became of them and by what they say. No index has either, so
//! it reads from the newest back, and stops when it has a page or has taken long enough.

use std::time::Instant;

use graphpg_events_outbox::{EndpointId, Status};
use graphpg_events_pg::sql::literal;
use serde::Deserialize;

use super::messages::{MessageSearch, TenantMessage};
use crate::error::Error;
use crate::handle::Admin;
use crate::input::trimmed;
use crate::list::{LONGEST_SEARCH, MAX_COUNTED};
use crate::message_options::JOIN_OPTIONS;
use crate::page::{Page, Paging};
use crate::scope::SelfService;
use crate::skips::SKIP_REASON;
use crate::spellings::Spellings;
use crate::tally::Tally;
use crate::text_search::Needle;

/// A transform can make each payload slow to get, so a search starts with few at a time.
const MIN_PAYLOADS: u32 = 25;
const MAX_PAYLOADS: u32 = 800;

/// A message matches if it passes every field that is set.
#[derive(Debug, Clone, Default)]
pub struct Finding {
    pub messages: MessageSearch,
    pub id_or_key: Option<String>,
    pub endpoint: Option<EndpointId>,
    /// The status of one of its events. A message that an endpoint missed counts as dead, and a skipped
    /// event has no status here.
    pub status: Option<Status>,
    /// Text in the payload that the tenant gets, in either case, or else its id or its idempotency key.
    pub content: Option<String>,
}

/// A message, with how many of its endpoints have each outcome.
#[derive(Deserialize)]
pub struct FoundMessage {
    #[serde(flatten)]
    pub message: TenantMessage,
    pub pending: u64,
    pub delivered: u64,
    pub dead: u64,
    pub missed: u64,
    pub filtered: u64,
    pub merged: u64,
    /// A transform, of the trigger or of the endpoint's version, gave nothing to send.
    pub skipped: u64,
}

impl Finding {
    /// SQL that holds if the event `e` of a message goes to the endpoint.
    fn to_endpoint(&self) -> String {
        // `|| ''` keeps the planner from reading all of the endpoint's events.
        self.endpoint
            .as_ref()
            .map_or("true".into(), |id| format!("e.endpoint_id || '' = {}", literal(id.as_str())))
    }

    /// SQL for how many endpoints the message `r` was missed by.
    fn missed(&self) -> String {
        let only = self
            .endpoint
            .as_ref()
            .map_or("true".into(), |id| format!("missed = {}", literal(id.as_str())));
        format!("(SELECT count(*) FROM unnest(r.missed_by) missed WHERE {only})")
    }

    /// SQL that holds if the message `r` matches in all but its time, its id and its content.
    fn condition(&self) -> String {
        let mut condition = self.messages.condition();
        if self.endpoint.is_some() || self.status.is_some() {
            let has_status = self.status.map_or("true".into(), |status| {
                format!("coalesce({SKIP_REASON}, e.status) = '{}'", status.as_str())
            });
            condition += &format!(
                " AND ((SELECT true FROM @schema@.event e WHERE e.message_id = r.message_id AND {} AND {has_status} LIMIT 1)
                    OR ({} AND {} > 0))",
                self.to_endpoint(),
                matches!(self.status, None | Some(Status::Dead)),
                self.missed()
            );
        }
        condition
    }
}

impl Admin<SelfService> {
    pub async fn find_messages(
        &self,
        finding: &Finding,
        paging: &Paging,
    ) -> Result<Page<FoundMessage>, Error> {
        let Some(range) = self.range_of(finding).await? else {
            return Ok(Page { items: Vec::new(), next: None });
        };
        let (started, wanted) = (Instant::now(), paging.limit as usize);
        let (mut found, mut after) = (Vec::new(), paging.after.clone());
        let mut payloads = MIN_PAYLOADS;
        let candidates = self.candidates(finding.messages.tag.as_deref()).await?;
        loop {
            let source = self.messages_after(&candidates, &range, after.as_deref())?;
            let limit = if finding.content.is_some() { payloads } else { paging.limit + 1 };
            let mut page: Page<TenantMessage> =
                self.read_page(&source, &finding.condition(), limit).await?;
            self.drop_hidden(&mut page.items, |message| message).await?;
            if let Some(text) = &finding.content {
                self.filter_by_content(text, &mut page.items).await?;
            }
            payloads = (payloads * 2).min(MAX_PAYLOADS);
            found.append(&mut page.items);
            after = page.next;
            if after.is_none() || found.len() > wanted || started.elapsed() > LONGEST_SEARCH {
                break;
            }
        }
        let page = Page::from_one_more(found, paging.limit, TenantMessage::position);
        Ok(Page {
            items: self.with_delivery_counts(finding, &page.items).await?,
            next: page.next.or(after),
        })
    }

    /// How many messages match. A search of their content is not counted, as that would take as long again.
    pub async fn count_messages(&self, finding: &Finding) -> Result<Option<Tally>, Error> {
        let (None, Some(range)) = (&finding.content, self.range_of(finding).await?) else {
            return Ok(None);
        };
        let candidates = self.candidates(finding.messages.tag.as_deref()).await?;
        // To count a message that a transform has not passed yet could tell of one that it drops.
        let sql = format!(
            "SELECT count(*) FILTER (WHERE is_match AND NOT is_undecided) AS count,
                count(*) = {MAX_COUNTED} OR bool_or(is_match AND is_undecided) IS TRUE AS or_more
            FROM (SELECT {} AS is_match, is_hidden IS NULL AND {} AS is_undecided FROM ({} LIMIT {MAX_COUNTED}) r) judged",
            finding.condition(),
            self.has_transform("shaped_by"),
            self.messages_after(&candidates, &range, None)?
        );
        Ok(self.rows(&sql, &[]).await?.pop())
    }

    /// SQL for the messages to read, unless the id is unknown.
    async fn range_of(&self, finding: &Finding) -> Result<Option<String>, Error> {
        let range = finding.messages.in_range("created_at");
        let Some(id_or_key) = &finding.id_or_key else { return Ok(Some(range)) };
        // A key may end in a space of its own, or have gained one when it was pasted.
        let found = match self.message(id_or_key).await {
            Err(Error::UnknownId(_)) => self.message(trimmed(id_or_key)).await,
            found => found,
        };
        match found {
            Ok(TenantMessage { id, created_at, .. }) => Ok(Some(format!(
                "{range} AND created_at = '{}' AND id = {}",
                created_at.to_rfc3339(),
                literal(id.as_str())
            ))),
            Err(Error::UnknownId(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// This searches the shaped payloads, because a search of stored rows would tell of omitted columns.
    async fn filter_by_content(
        &self,
        text: &str,
        messages: &mut Vec<TenantMessage>,
    ) -> Result<(), Error> {
        self.add_payloads(messages.iter_mut()).await?;
        let needle = Needle::new(text, &Spellings::default());
        messages.retain_mut(|message| {
            let is_in_payload = message.payload.take().is_some_and(|json| needle.is_in(json.get()));
            is_in_payload
                || message.id.as_str() == text
                || message.idempotency_key.as_deref() == Some(text)
        });
        Ok(())
    }

    async fn with_delivery_counts(
        &self,
        finding: &Finding,
        messages: &[TenantMessage],
    ) -> Result<Vec<FoundMessage>, Error> {
        let counts = ["pending", "delivered", "dead", "filtered", "merged"]
            .map(|outcome| format!("count(*) FILTER (WHERE outcome = '{outcome}') AS {outcome}"));
        let sql = format!(
            "SELECT r.*, states.*, {} AS missed FROM (SELECT {}, missed_by FROM @schema@.message m {JOIN_OPTIONS} WHERE id = ANY ($1)) r,
                LATERAL (
                    SELECT {}, count(*) FILTER (WHERE outcome IN ('transform', 'version')) AS skipped
                    FROM (SELECT coalesce({SKIP_REASON}, e.status) FROM @schema@.event e WHERE e.message_id = r.message_id AND {}) own (outcome)) states
            ORDER BY created_at DESC, message_id DESC",
            finding.missed(),
            self.message_columns(),
            counts.join(", "),
            finding.to_endpoint()
        );
        Ok(self.rows(&sql, &[&Vec::from_iter(messages.iter().map(|message| &message.id))]).await?)
    }
}
