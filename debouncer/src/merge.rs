//! This file reads a queue's debounced events, and stores what has been planned for them.

use std::collections::{HashMap, HashSet};

use graphpg_events_outbox::{EventId, EventKind, KindColumns, Merged, Queue, metric};
use graphpg_events_pg::{Database, DatabaseError};
use tokio_postgres::{Error, Row};

use crate::groups::{Candidate, Judgement, Operation, Step, plan};

pub struct Debouncer {
    database: Database,
    /// Larger content is not fetched.
    largest_content: i32,
}

/// An error is the cause for which a message cannot be judged until some trouble of ours has passed.
pub type Judged = Result<Judgement, String>;

/// What a filter needs of a message.
pub struct Message {
    pub kind: EventKind,
    pub content: String,
}

impl Debouncer {
    pub fn new(database: Database, largest_content: usize) -> Self {
        Self { database, largest_content: largest_content.try_into().unwrap_or(i32::MAX) }
    }

    /// Fixes the groups that start with these claimed events. If the queue's endpoint has a filter, `judge` applies it.
    pub async fn merge(
        &self,
        queue: &Queue,
        heads: &[EventId],
        judge: Option<impl AsyncFnOnce(&[Message]) -> Result<Vec<Judged>, DatabaseError>>,
    ) -> Result<Merged, DatabaseError> {
        let is_filtered = judge.is_some();
        let sql = "SELECT * FROM @schema@.read_debounced($1, $2, $3)";
        let largest = is_filtered.then_some(self.largest_content);
        let rows = self.database.query(sql, &[&queue.name(), &heads.to_vec(), &largest]).await?;
        let mut events: Vec<_> = rows.iter().map(read_candidate).collect::<Result<_, _>>()?;
        let mut unavailable = HashMap::new();
        if let Some(judge) = judge {
            let (mut messages, mut judged) = (Vec::new(), Vec::new());
            for (row, event) in rows.iter().zip(&mut events) {
                if let Some(message) = read_message(row, queue)? {
                    messages.push(message);
                    judged.push(event);
                } else if !row.try_get::<_, bool>("skips_filter")? {
                    event.judgement = Judgement::Unknown;
                }
            }
            for (event, result) in judged.into_iter().zip(judge(&messages).await?) {
                match result {
                    Ok(judgement) => event.judgement = judgement,
                    Err(cause) => drop(unavailable.insert(event.head, cause)),
                }
            }
        }
        drop(rows);
        events.retain(|event| !unavailable.contains_key(&event.head));

        let taken = self.store(queue, &events, is_filtered).await?;
        let skipped = taken.iter().filter(|step| step.skip_reason.is_some()).count();
        metric::deliveries(queue.destination.trigger_name(), "skipped").increment(skipped as u64);
        Ok(Merged {
            unchanged: taken.iter().filter(|step| step.is_alone()).map(|step| step.id).collect(),
            is_stuck: taken.is_empty() && unavailable.is_empty(),
            unavailable,
        })
    }

    /// Plans and takes the steps for these events, and returns those that it has taken.
    async fn store(
        &self,
        queue: &Queue,
        events: &[Candidate],
        is_filtered: bool,
    ) -> Result<Vec<Step>, DatabaseError> {
        let keys = || events.chunk_by(|one, other| one.head == other.head);
        let mut steps = Vec::from_iter(keys().flat_map(plan));
        let refused = match self.take(&mut steps, is_filtered).await {
            // One change that PostgreSQL cannot parse must not hold up the queue for ever.
            Err(error) if !error.is_outage() && !error.is_lock_timeout() => {
                tracing::warn!(
                    "cannot merge events for {}, so they go one by one: {error}",
                    queue.destination.key()
                );
                steps = keys().map(|key| Step::alone(&key[0])).collect();
                self.take(&mut steps, is_filtered).await?;
                return Ok(steps);
            }
            result => result?,
        };
        if !refused.is_empty() {
            // A lock on an event must not hold up those before it.
            let mut shorter = Vec::new();
            for key in keys() {
                if let Some(end) = key.iter().position(|event| refused.contains(&event.id)) {
                    shorter.extend(plan(&key[..end]));
                }
            }
            self.take(&mut shorter, is_filtered).await?;
            steps.append(&mut shorter);
        }
        Ok(steps)
    }

    /// Leaves in `steps` those that were taken, and returns the events for which the others were not.
    async fn take(
        &self,
        steps: &mut Vec<Step>,
        is_filtered: bool,
    ) -> Result<HashSet<EventId>, DatabaseError> {
        let sql = "SELECT @schema@.merge_events($1, $2) AS refused";
        let row = self.database.query_one(sql, &[&serde_json::json!(steps), &is_filtered]).await?;
        let refused: HashSet<EventId> = row.try_get::<_, Vec<_>>("refused")?.into_iter().collect();
        let heads: HashSet<_> =
            steps.iter().filter(|step| refused.contains(&step.id)).map(|step| step.head).collect();
        steps.retain(|step| !heads.contains(&step.head));
        Ok(refused)
    }
}

fn read_candidate(row: &Row) -> Result<Candidate, Error> {
    Ok(Candidate {
        head: row.try_get("head")?,
        id: row.try_get("id")?,
        version: row.try_get("version")?,
        merge_key: row.try_get("merge_key")?,
        operation: match row.try_get("op")? {
            None => None,
            Some("insert") => Some(Operation::Insert),
            Some("delete") => Some(Operation::Delete),
            Some(_) => Some(Operation::Update),
        },
        is_due: row.try_get("is_due")?,
        is_cut: row.try_get("is_cut")?,
        judgement: Judgement::Passes,
    })
}

fn read_message(row: &Row, queue: &Queue) -> Result<Option<Message>, Error> {
    let Some(content) = row.try_get("content")? else { return Ok(None) };
    let columns = KindColumns {
        message_id: row.try_get("message_id")?,
        event_type: row.try_get("event_type")?,
        shaped_by: queue.send_trigger.as_deref().map(String::from),
        source: row.try_get::<_, Option<&str>>("source")?.map(Into::into),
        is_raw: row.try_get("is_raw")?,
        ..KindColumns::default()
    };
    Ok(Some(Message {
        kind: columns.into(),
        content: String::from_utf8_lossy(content).into_owned(),
    }))
}
