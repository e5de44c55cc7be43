//! A [`Take`] is one look at an endpoint's queues. It claims what is due, until its answer is full.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use graphpg_events_dispatcher::SignedRequest;
use graphpg_events_outbox::Queue;
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{Claim, Position, QueueReply, Request, Store};
use tokio::time::sleep;

use crate::cursor::Cursor;
use crate::error::FetchError;
use crate::fetcher::Fetcher;
use crate::handing_over::HandedOver;

/// Every claim of a queue reads its leases, so an endpoint gets no more while this many events have no result.
const MAX_UNREPORTED: usize = 5000;
/// An answer takes no further event once their payloads have this many bytes.
const MAX_BYTES: usize = 1 << 20;
/// A take starts no claim after this long, however many events it has to skip or step over.
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// The Claimer announces a later event again in time.
const HORIZON: f64 = 180.0;
/// A rate limit may be raised meanwhile, so no wait for it is longer.
const LONGEST_WAIT_FOR_RATE: Duration = Duration::from_secs(5);

pub(crate) struct Take<'a> {
    fetcher: &'a Fetcher<'a>,
    is_gone: &'a dyn Fn() -> bool,
    room: usize,
    byte_room: usize,
    pub requests: Vec<SignedRequest>,
    /// When another take will find more.
    pub again_at: Option<Instant>,
    /// Whether it has had to leave events that can become free with no announcement.
    pub has_skipped: bool,
}

impl<'a> Take<'a> {
    /// The caller has the line's turn. With each `number` another queue goes first, so that a busy one cannot fill every answer.
    pub(crate) async fn run(
        fetcher: &'a Fetcher<'a>,
        limit: usize,
        number: usize,
        is_gone: &'a dyn Fn() -> bool,
    ) -> Result<Self, FetchError> {
        let (requests, again_at, has_skipped) = Default::default();
        let mut take = Self {
            fetcher,
            is_gone,
            room: limit,
            byte_room: MAX_BYTES,
            requests,
            again_at,
            has_skipped,
        };
        let mut queues = take.due_queues().await?;
        let first = number.checked_rem(queues.len()).unwrap_or(0);
        queues.rotate_left(first);
        let ends = Instant::now() + LONGEST_TURN;
        for queue in queues {
            match take.read_queue(&queue, ends).await {
                Ok(Continue(())) => {}
                Ok(Break(())) => break,
                Err(error) => {
                    // The events that it has passed may be in a lease that will lapse.
                    fetcher.line.cursors.lock().remove(&queue);
                    if take.requests.is_empty() {
                        return Err(error);
                    }
                    tracing::warn!(
                        destination = fetcher.id.as_str(),
                        "a fetch gets only part of what is due: {error}"
                    );
                    take.look_again_in(0.0);
                    break;
                }
            }
        }
        Ok(take)
    }

    /// This also notes the fetch, and lowers the room to what the endpoint may have.
    async fn due_queues(&mut self) -> Result<Vec<Queue>, DatabaseError> {
        let Fetcher { id, service, endpoint, line, .. } = self.fetcher;
        line.cursors.lock().retain(|_, cursor| cursor.is_valid());
        let with_cursor = Vec::from_iter(line.cursors.lock().keys().map(Queue::name));
        let resolution =
            service.disable_after.map_or(60.0, |time| (time.as_secs_f64() / 4.0).min(60.0));
        let sql = "SELECT * FROM @schema@.note_fetch($1, $2, $3, $4)";
        let (mut queues, mut free) = (Vec::new(), MAX_UNREPORTED);
        for row in service
            .database
            .query(sql, &[id, &service.send_triggers, &with_cursor, &resolution])
            .await?
        {
            free =
                free.saturating_sub(row.try_get::<_, i64>("unreported")?.unsigned_abs() as usize);
            match row.try_get("due_in")? {
                ..=0.0 => queues.push(Queue::parse(row.try_get("name")?, true)),
                due_in => self.look_again_in(due_in),
            }
        }
        if free == 0 {
            self.has_skipped = true;
            queues.clear();
        }
        // A rate limit's bucket holds a tenth of a second's tokens, and more events would only be handed back.
        let burst = endpoint.rate_limit.map_or(usize::MAX, |rate| (rate / 10.0).max(1.0) as usize);
        self.room = self.room.min(free).min(burst);
        Ok(queues)
    }

    fn look_again_in(&mut self, seconds: f64) {
        let at = Instant::now() + Duration::from_secs_f64(seconds.clamp(0.0, HORIZON));
        self.again_at = Some(self.again_at.map_or(at, |earlier| earlier.min(at)));
    }

    fn cursor<T>(&self, queue: &Queue, change: impl FnOnce(&mut Cursor) -> T) -> T {
        change(
            self.fetcher.line.cursors.lock().entry(queue.clone()).or_insert_with(Cursor::at_start),
        )
    }

    async fn read_queue(
        &mut self,
        queue: &Queue,
        ends: Instant,
    ) -> Result<ControlFlow<()>, FetchError> {
        let mut from = Some(self.cursor(queue, Cursor::resume));
        loop {
            if self.room == 0 || self.byte_room == 0 || Instant::now() > ends {
                self.look_again_in(0.0);
                return Ok(Break(()));
            }
            let keys = self.cursor(queue, |cursor| cursor.take_freed_keys(self.room));
            if from.is_none() && keys.is_empty() {
                return Ok(Continue(()));
            }
            // It asks for no followers, because the next event of a key must wait for the result of the one before.
            let (max_events, max_heads, max_bytes) = (self.room, self.room, self.byte_room);
            let request = Request {
                from,
                keys,
                max_events,
                max_heads,
                max_bytes,
                is_fetch: true,
                ..Request::check(queue.clone())
            };
            let QueueReply { events, progress, .. } = self.claim(request).await?;
            if progress.is_halted {
                progress.wait.inspect(|wait| self.look_again_in(*wait));
                return Ok(Continue(()));
            }
            if let Some(wait) = progress.wait {
                sleep(Duration::from_secs_f64(wait)).await;
            }
            from = progress.next.filter(|next| next.due_in <= 0.0).map(|next| next.position);
            progress
                .next
                .filter(|_| from.is_none())
                .inspect(|next| self.look_again_in(next.due_in));
            if let Some(endpoint) = &progress.endpoint {
                let handed = self.fetcher.hand_over(endpoint, events, self.is_gone).await?;
                if self.add(handed).is_break() {
                    return Ok(Break(()));
                }
            }
        }
    }

    /// Makes one claim, and moves the queue's cursor.
    async fn claim(&mut self, request: Request) -> Result<QueueReply, DatabaseError> {
        let (claim, started) = (Claim { requests: vec![request], look: None }, Instant::now());
        let reply = self
            .fetcher
            .service
            .store
            .claim(&claim)
            .await?
            .queues
            .pop()
            .ok_or(DatabaseError::NoRow)?;
        let (request, QueueReply { queue, events, progress }) = (&claim.requests[0], &reply);
        let last_taken = events
            .iter()
            .map(|event| Position { time: event.receipt.deliver_at, id: Some(event.receipt.id) })
            .max();
        let next_due = progress.next.filter(|next| next.due_in <= 0.0).map(|next| next.position);
        let has_room_left = events.len() + request.keys.len() < request.max_heads;
        let has_stepped_over = progress.skipped.is_some() && next_due.is_some() && has_room_left;
        self.has_skipped |= self.cursor(queue, |cursor| {
            if request.from == Some(Position::default()) || has_stepped_over {
                cursor.add_cost(started.elapsed());
            }
            cursor.position =
                next_due.or(last_taken).map_or(cursor.position, |to| to.max(cursor.position));
            cursor.has_skipped |= progress.skipped.is_some();
            if progress.wait.is_some() || progress.is_halted {
                cursor.free_keys(request.keys.iter().copied());
            }
            cursor.has_skipped && !progress.is_halted
        });
        Ok(reply)
    }

    fn add(&mut self, HandedOver { requests, has_left_some, wait }: HandedOver) -> ControlFlow<()> {
        self.room = self.room.saturating_sub(requests.len());
        self.byte_room =
            self.byte_room.saturating_sub(requests.iter().map(|request| request.body.len()).sum());
        self.requests.extend(requests);
        if let Some(wait) = wait {
            self.again_at = Some(Instant::now() + wait.min(LONGEST_WAIT_FOR_RATE));
            return Break(());
        }
        if has_left_some {
            self.look_again_in(0.0);
        }
        Continue(())
    }
}
