//! A long list is read one page at a time, and each page takes a bounded time.
//!
//! The outbox has no index for most filters. So a page reads a limited number of rows in the order of an
//! index, and keeps those that match. It may then be short or empty although more follow.

use graphpg_events_pg::DatabaseError;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::handle::Admin;
use crate::scope::Scope;
use crate::tally::Tally;
use crate::text::count;

/// The limit on the rows that one page reads.
pub(crate) const MAX_ROWS_READ: u32 = 4000;
/// A page ends once its messages' payloads are this large together.
const MAX_BYTES: u64 = 8 << 20;

pub struct Page<T> {
    pub items: Vec<T>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<String>,
}

/// Which page to read.
#[derive(Debug, Clone)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: u32,
}

impl Paging {
    pub fn first(limit: u32) -> Self {
        Self { after: None, limit }
    }
}

impl<T> Page<T> {
    /// Words for how many there are on all pages, as far as a `tally` or this page can tell.
    pub fn total(&self, paging: &Paging, tally: Option<Tally>, noun: &str) -> String {
        let here = self.items.len() as u64;
        match tally {
            _ if paging.after.is_none() && self.next.is_none() => count(here, noun),
            Some(tally) if !tally.or_more || tally.count > here => tally.of(noun),
            _ => format!("{} on this page", count(here, noun)),
        }
    }

    /// Makes a page from up to one more item than `limit`, the last of which only shows that more follow.
    pub(crate) fn from_one_more(
        mut items: Vec<T>,
        limit: u32,
        position: impl Fn(&T) -> String,
    ) -> Self {
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        let next = items.last().filter(|_| has_more).map(position);
        Self { items, next }
    }
}

#[derive(Deserialize)]
struct Read<T> {
    position: String,
    size: Option<u64>,
    is_last_read: bool,
    item: Option<T>,
}

impl<S: Scope> Admin<S> {
    /// Reads a page. `source` is a query in the list's order, with the columns `position` and `size` and
    /// those of a `T`. `condition` says which of its rows `r` match.
    pub(crate) async fn read_page<T: DeserializeOwned>(
        &self,
        source: &str,
        condition: &str,
        limit: u32,
    ) -> Result<Page<T>, DatabaseError> {
        let sql = format!(
            "SELECT position, size, is_last_read, CASE WHEN is_match THEN to_json(r) END AS item FROM (
                SELECT *, row_number() OVER () = {MAX_ROWS_READ} AS is_last_read, ({condition}) IS TRUE AS is_match
                FROM ({source} LIMIT {MAX_ROWS_READ}) r) r
            WHERE is_match OR is_last_read LIMIT {limit} + 1"
        );
        let mut page = Page { items: Vec::new(), next: None };
        let (mut reached, mut bytes) = (None, 0);
        for Read { position, size, is_last_read, item } in self.rows(&sql, &[]).await? {
            if page.items.len() == limit as usize || bytes >= MAX_BYTES {
                page.next = reached;
                break;
            }
            page.items.extend(item);
            bytes += size.unwrap_or(0);
            if is_last_read {
                page.next = Some(position.clone());
            }
            reached = Some(position);
        }
        Ok(page)
    }
}
