//! This lists the events and the messages that match a filter, a page at a time.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use graphpg_events_outbox::EventId;
use graphpg_events_pg::sql::literal;

use crate::error::Error;
use crate::filter::Filter;
use crate::handle::Admin;
use crate::input::BadInput;
use crate::message_options::{Candidates, JOIN_OPTIONS};
use crate::page::{Page, Paging};
use crate::progress::{Progress, TotalProgress};
use crate::scope::Trusted;
use crate::spellings::Spellings;
use crate::summary::{EventSummary, MessageSummary, message_columns};
use crate::tally::Tally;
use crate::tenants::{as_microseconds, split_position};

/// A page's search starts no further step after this long.
pub(crate) const LONGEST_SEARCH: Duration = Duration::from_millis(450);
/// A count reads no more messages than this.
pub(crate) const MAX_COUNTED: u32 = 10_000;

impl<S: Trusted> Admin<S> {
    /// The latest events that match and are older than `before`, however long they take to find.
    pub async fn events(
        &self,
        filter: &Filter,
        before: Option<EventId>,
        limit: u32,
        on_progress: impl Fn(Progress),
    ) -> Result<Page<EventSummary>, Error> {
        self.find_events(filter, before, limit, Duration::MAX, on_progress).await
    }

    /// A page of the events that match. It is short, or even empty, if its search has taken too long.
    pub async fn event_page(
        &self,
        filter: &Filter,
        paging: &Paging,
    ) -> Result<Page<EventSummary>, Error> {
        let before =
            paging.after.as_deref().map(str::parse).transpose().or(Err(BadInput::Position))?;
        self.find_events(filter, before.map(EventId), paging.limit, LONGEST_SEARCH, |_| ()).await
    }

    async fn find_events(
        &self,
        filter: &Filter,
        before: Option<EventId>,
        limit: u32,
        longest: Duration,
        on_progress: impl Fn(Progress),
    ) -> Result<Page<EventSummary>, Error> {
        let total = TotalProgress::default();
        let find = async |outbox: &Self| {
            outbox
                .find_events_in_database(filter, before, limit, longest, |progress| {
                    on_progress(total.with(outbox, progress))
                })
                .await
        };
        let pages = self.on_each(find).await?;

        // Below the newest place where a search has stopped, the merged list could have gaps.
        let stopped_at = pages.iter().filter_map(|page| page.next.clone()).max();
        let mut events = Vec::from_iter(pages.into_iter().flat_map(|page| page.items));
        events.retain(|event| Some(event.id.to_string()) >= stopped_at);
        events.sort_by_key(|event| Reverse(event.id.0));
        let Page { items, next } = Page::from_one_more(events, limit, |event| event.id.to_string());
        Ok(Page { items, next: next.or(stopped_at) })
    }

    async fn find_events_in_database(
        &self,
        filter: &Filter,
        before: Option<EventId>,
        limit: u32,
        longest: Duration,
        on_progress: impl Fn(Progress),
    ) -> Result<Page<EventSummary>, Error> {
        let (started, one_more) = (Instant::now(), limit as usize + 1);
        let mut search = self.search(filter, before, None).await?;
        let mut ids = Vec::new();
        loop {
            ids.extend(search.step(one_more - ids.len()).await?);
            on_progress(search.progress);
            // To learn whether more follow is not worth a search to the end.
            if search.is_finished || ids.len() >= limit as usize || started.elapsed() > longest {
                break;
            }
        }
        let Page { items, next } = Page::from_one_more(ids, limit, ToString::to_string);
        let stopped_at = search.reached.filter(|_| !search.is_finished).map(|id| id.to_string());
        let events = self.summaries("e.id = ANY ($1) ORDER BY e.id DESC", &[&items]).await?;
        Ok(Page { items: events, next: next.or(stopped_at) })
    }

    /// How many events match. A search of their content is not counted, as that would take as long again.
    pub async fn count_events(&self, filter: &Filter) -> Result<Option<Tally>, Error> {
        if filter.reads_content() {
            return Ok(None);
        }
        let count =
            async |outbox: &Self| Ok(outbox.search(filter, None, None).await?.count().await?);
        Ok(self.on_each(count).await?.into_iter().reduce(|total, tally| total + tally))
    }

    /// A page of the messages that have the filter's tenant, times, type, tag and content.
    pub async fn messages(
        &self,
        filter: &Filter,
        paging: &Paging,
    ) -> Result<Page<MessageSummary>, Error> {
        let (started, mut items, mut next) = (Instant::now(), Vec::new(), paging.after.clone());
        let spellings = self.spellings(filter).await?;
        let candidates = self.candidates(filter.tag.as_deref()).await?;
        loop {
            let source = self.messages_of(&candidates, filter, next.as_deref())?;
            let condition = format!(
                "(SELECT {} FROM @schema@.message m WHERE m.id = r.id)",
                filter.message_condition(&spellings)
            );
            let mut page =
                self.read_page(&source, &condition, paging.limit - items.len() as u32).await?;
            items.append(&mut page.items);
            next = page.next;
            if next.is_none()
                || items.len() == paging.limit as usize
                || started.elapsed() > LONGEST_SEARCH
            {
                return Ok(Page { items, next });
            }
        }
    }

    /// The same count for those messages.
    pub async fn count_all_messages(&self, filter: &Filter) -> Result<Option<Tally>, Error> {
        if filter.reads_content() {
            return Ok(None);
        }
        let sql = format!(
            "SELECT count(*) FILTER (WHERE {}) AS count, count(*) = {MAX_COUNTED} AS or_more FROM ({} LIMIT {MAX_COUNTED}) m",
            filter.message_condition(&Spellings::default()),
            self.messages_of(&self.candidates(filter.tag.as_deref()).await?, filter, None)?
        );
        Ok(self.rows(&sql, &[]).await?.pop())
    }

    /// One tenant's messages are read from the index `message_of_tenant`, and everyone's from the primary key.
    fn messages_of(
        &self,
        candidates: &Candidates,
        filter: &Filter,
        position: Option<&str>,
    ) -> Result<String, BadInput> {
        let is_one_tenant = self.scope.tenant().or(filter.tenant.as_ref()).is_some();
        let mut terms = vec![self.row_in_scope()];
        terms.extend(
            filter
                .tenant
                .as_ref()
                .map(|tenant| format!("tenant_id = {}", literal(tenant.as_str()))),
        );
        if let Some(since) = filter.since {
            let first_id = crate::filter::id_before(since - chrono::TimeDelta::seconds(1));
            terms.push(format!(
                "id >= 'msg_{}' AND created_at >= '{}'",
                first_id.simple(),
                since.to_rfc3339()
            ));
        }
        terms.extend(filter.until.map(|until| format!("created_at < '{}'", until.to_rfc3339())));
        if let Some((id, time)) = position.map(split_position).transpose()? {
            let id = literal(id);
            terms.push(if is_one_tenant {
                format!("created_at <= {time} AND (created_at < {time} OR id < {id})")
            } else {
                format!("id < {id}")
            });
        }
        Ok(format!(
            "SELECT id || '.' || {} AS position, 0 AS size, {}
            FROM {} m {JOIN_OPTIONS} WHERE {} ORDER BY {} id DESC",
            as_microseconds("created_at"),
            message_columns(),
            candidates.messages(),
            terms.join(" AND "),
            if is_one_tenant { "created_at DESC," } else { "" }
        ))
    }
}
