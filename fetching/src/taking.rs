//! A [`Take`] is one look at an endpoint's queues. It claims what is due, makes the requests, and hands them over.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_dispatcher::SignedRequest;
use graphpg_events_outbox::{ClaimedEvent, Endpoint, Lease, Outcome, Queue, Verdict};
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{Claim, QueueReply, Request, Store, take_tokens};
use tokio::time::sleep;

use crate::board::Turn;
use crate::cursor::Cursor;
use crate::error::FetchError;
use crate::fetcher::Fetcher;

/// Every claim of a queue reads its leases, so an endpoint gets no more while this many events have no result.
const MAX_UNREPORTED: usize = 5000;
/// An answer takes no further event once their payloads have this many bytes.
const MAX_BYTES: usize = 1 << 20;
/// A take gives up its turn after this long, however many events it has to skip or step over.
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// A limit may be raised, and a later time is found again by the Claimer, so no wait is longer.
const LONGEST_WAIT: f64 = 180.0;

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

/// Whether a take may go on claiming.
#[derive(PartialEq)]
enum Flow {
    GoOn,
    Stop,
}

impl<'a> Take<'a> {
    pub(crate) async fn run(
        fetcher: &'a Fetcher<'a>,
        limit: usize,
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
        let mut turn = fetcher.line.turn.lock().await;
        let started = Instant::now();
        turn.cursors.retain(|_, cursor| cursor.is_valid(started));
        let mut queues = take.due_queues().await?;
        // The queues take turns at going first, so that a busy one cannot fill every answer.
        turn.count += 1;
        let first = turn.count.checked_rem(queues.len()).unwrap_or(0);
        queues.rotate_left(first);
        for queue in queues {
            match take.read_queue(&queue, &mut turn, started + LONGEST_TURN).await {
                Ok(Flow::GoOn) => {}
                Ok(Flow::Stop) => break,
                Err(error) if take.requests.is_empty() => return Err(error),
                // What is handed over must still reach the fetcher.
                Err(_) => {
                    take.look_again_in(0.0);
                    break;
                }
            }
        }
        Ok(take)
    }

    /// This also notes the fetch, and lowers the room to what the endpoint may have.
    async fn due_queues(&mut self) -> Result<Vec<Queue>, DatabaseError> {
        let Fetcher { id, service, endpoint, .. } = self.fetcher;
        let resolution =
            service.disable_after.map_or(60.0, |time| (time.as_secs_f64() / 4.0).min(60.0));
        let sql = "SELECT * FROM @schema@.note_fetch($1, $2, $3)";
        let (mut queues, mut free) = (Vec::new(), MAX_UNREPORTED);
        for row in service.database.query(sql, &[id, &service.send_triggers, &resolution]).await? {
            free =
                free.saturating_sub(row.try_get::<_, i64>("unreported")?.unsigned_abs() as usize);
            match row.try_get("due_in")? {
                due_in @ 0.0.. => self.look_again_in(due_in),
                _ => queues.push(Queue::parse(row.try_get("name")?, true)),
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
        let at = Instant::now() + Duration::from_secs_f64(seconds.clamp(0.0, LONGEST_WAIT));
        self.again_at = Some(self.again_at.map_or(at, |earlier| earlier.min(at)));
    }

    async fn read_queue(
        &mut self,
        queue: &Queue,
        turn: &mut Turn,
        ends: Instant,
    ) -> Result<Flow, FetchError> {
        self.has_skipped |= turn.cursors.contains_key(queue);
        let mut from = Some(cursor(turn, queue).position);
        while from.is_some() || cursor(turn, queue).has_freed_keys() {
            let started = Instant::now();
            if self.room == 0 || self.byte_room == 0 || started > ends {
                self.look_again_in(0.0);
                return Ok(Flow::Stop);
            }
            let keys = cursor(turn, queue).take_freed_keys(self.room);
            let room_for_heads = self.room - keys.len();
            let request = Request { from, keys: keys.clone(), ..self.request(queue) };
            let QueueReply { events, progress, .. } = self.claim(request).await?;
            if progress.is_halted {
                progress.wait.inspect(|wait| self.look_again_in(*wait));
                break;
            }
            if let Some(wait) = progress.wait {
                cursor(turn, queue).free_keys(keys);
                sleep(Duration::from_secs_f64(wait)).await;
            }
            from = progress.next.filter(|next| next.due_in <= 0.0).map(|next| next.position);
            if let Some(next) = progress.next.filter(|_| from.is_none()) {
                self.look_again_in(next.due_in);
            }
            self.has_skipped |= progress.skipped.is_some();
            if let Some(position) =
                from.filter(|_| progress.skipped.is_some() && events.len() < room_for_heads)
            {
                cursor(turn, queue).advance(position, started.elapsed());
            }
            if let Some(endpoint) = &progress.endpoint
                && self.hand_over(endpoint, events, turn).await? == Flow::Stop
            {
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::GoOn)
    }

    /// It asks for no followers, because the next event of a key must wait for the result of the one before.
    fn request(&self, queue: &Queue) -> Request {
        Request {
            max_events: self.room,
            max_heads: self.room,
            max_bytes: self.byte_room,
            is_fetch: true,
            ..Request::check(queue.clone())
        }
    }

    async fn claim(&self, request: Request) -> Result<QueueReply, DatabaseError> {
        let claim = Claim { requests: vec![request], look: None };
        self.fetcher.service.store.claim(&claim).await?.queues.pop().ok_or(DatabaseError::NoRow)
    }

    /// Ends the claim's hold on its events. Each is handed over, or has its outcome recorded, or is handed back.
    async fn hand_over(
        &mut self,
        endpoint: &Endpoint,
        events: Vec<ClaimedEvent>,
        turn: &mut Turn,
    ) -> Result<Flow, FetchError> {
        let service = self.fetcher.service;
        let receipts = Vec::from_iter(events.iter().map(|event| event.receipt.clone()));
        let Some(lease) = receipts.first().map(|first| first.lease.clone()) else {
            return Ok(Flow::GoOn);
        };
        let made = tokio::select! {
            made = self.make_requests(&lease.queue, endpoint, events) => made,
            never = self.keep_renewing(&lease) => match never {},
        };
        let (requests, outcomes, flow) = match made {
            Ok(Made { requests, outcomes, wait }) => {
                if let Some(wait) = wait {
                    self.again_at = Some(Instant::now() + wait);
                } else if outcomes.iter().any(|outcome| outcome.verdict == Verdict::HandedBack) {
                    self.look_again_in(0.0);
                }
                (requests, outcomes, Ok(if wait.is_some() { Flow::Stop } else { Flow::GoOn }))
            }
            Err(error) => {
                (Vec::new(), receipts.into_iter().map(Outcome::handed_back).collect(), Err(error))
            }
        };
        if !outcomes.is_empty() {
            let left = service.store.record(&outcomes, false).await?;
            service.after_recording(outcomes, &left, turn);
        }
        if !requests.is_empty() {
            let ids = Vec::from_iter(requests.iter().map(|request| request.receipt.id));
            let timeout = service.handout.policy.fetch_timeout.as_secs_f64();
            let sql = "SELECT WHERE @schema@.hand_over($1, $2, $3, $4)";
            if service
                .database
                .query(sql, &[&lease.queue.name(), &lease.token, &ids, &timeout])
                .await?
                .is_empty()
            {
                self.look_again_in(0.0);
                return flow;
            }
            service.board.note_new_deadline();
            self.room = self.room.saturating_sub(requests.len());
            self.byte_room = self
                .byte_room
                .saturating_sub(requests.iter().map(|request| request.body.len()).sum());
            self.requests.extend(requests);
        }
        flow
    }

    async fn make_requests(
        &self,
        queue: &Queue,
        endpoint: &Endpoint,
        events: Vec<ClaimedEvent>,
    ) -> Result<Made, FetchError> {
        let Fetcher { service, secret, .. } = self.fetcher;
        // The secret may have been revoked while the fetch was waiting.
        service.check_secret(endpoint, secret)?;
        let (mut requests, mut outcomes) =
            service.handout.requests(&queue.destination, endpoint, events).await?;
        let (mut allowed, mut wait) = (requests.len(), Duration::ZERO);
        if (self.is_gone)() {
            allowed = 0;
        } else if let Some(rate) = endpoint.rate_limit.filter(|_| allowed > 0) {
            (allowed, wait) =
                take_tokens(service.database.clone(), queue.destination.clone(), rate, allowed)
                    .await?;
        }
        let wait = (allowed < requests.len()).then_some(wait);
        outcomes
            .extend(requests.drain(allowed..).map(|request| Outcome::handed_back(request.receipt)));
        Ok(Made { requests, outcomes, wait })
    }

    /// A transform can take longer than a lease lasts. If a renewal fails, the hand-over finds that the lease has ended.
    async fn keep_renewing(&self, lease: &Arc<Lease>) -> Infallible {
        let service = self.fetcher.service;
        loop {
            sleep(service.lease / 3).await;
            service.store.set_leases(std::slice::from_ref(lease), service.lease).await.ok();
        }
    }
}

/// What has become of one claim's events.
struct Made {
    requests: Vec<SignedRequest>,
    outcomes: Vec<Outcome>,
    /// If some requests could not be given to the fetcher, no more can for this long.
    wait: Option<Duration>,
}

fn cursor<'t>(turn: &'t mut Turn, queue: &Queue) -> &'t mut Cursor {
    turn.cursors.entry(queue.clone()).or_insert_with(|| Cursor::at_start(Instant::now()))
}
