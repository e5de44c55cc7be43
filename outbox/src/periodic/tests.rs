//! These tests drive a periodic actor whose rounds end when, and as, the test says.

use std::io;
use std::time::{Duration, Instant};

use actix::Addr;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use crate::messages::Stop;
use crate::{Heartbeat, Heartbeats, LastRound, OnStop, Periodic, PeriodicWork, Rounds, RunNow};

const HOUR: Duration = Duration::from_secs(3600);

/// The test ends a round by sending its result.
type RunningRound = oneshot::Sender<io::Result<()>>;

/// What the actor has asked of its work.
#[derive(Debug)]
enum Call {
    Round(RunningRound),
    Pause(LastRound),
    CleanUp,
}

struct FakeWork<const CLEANS_UP: bool> {
    calls: UnboundedSender<Call>,
    pause: Duration,
}

impl<const CLEANS_UP: bool> PeriodicWork for FakeWork<CLEANS_UP> {
    const ACTOR: &'static str = "Fake";
    const TASK: &'static str = "work";
    const ON_STOP: OnStop =
        if CLEANS_UP { OnStop::FinishRoundAndCleanUp } else { OnStop::CancelRound };

    type Error = io::Error;

    async fn round(&mut self, heartbeat: &Heartbeat) -> io::Result<()> {
        let (round, result) = oneshot::channel();
        self.calls.send(Call::Round(round)).ok();
        heartbeat.beat_during(result).await.unwrap_or(Ok(()))
    }

    fn pause(&self, last: LastRound) -> Duration {
        self.calls.send(Call::Pause(last)).ok();
        self.pause
    }

    async fn clean_up(&mut self) {
        self.calls.send(Call::CleanUp).ok();
    }
}

struct Fixture<const CLEANS_UP: bool = false> {
    actor: Addr<Periodic<FakeWork<CLEANS_UP>>>,
    calls: UnboundedReceiver<Call>,
    heartbeats: Heartbeats,
}

impl<const CLEANS_UP: bool> Fixture<CLEANS_UP> {
    fn start(rounds: Rounds, pause: Duration) -> Self {
        let (sender, calls) = unbounded_channel();
        let heartbeats = Heartbeats::default();
        let actor = Periodic::spawn(FakeWork { calls: sender, pause }, rounds, &heartbeats);
        Self { actor, calls, heartbeats }
    }

    async fn next_round(&mut self) -> RunningRound {
        match self.calls.recv().await {
            Some(Call::Round(round)) => round,
            other => panic!("expected a round, and got {other:?}"),
        }
    }

    async fn next_pause(&mut self) -> LastRound {
        match self.calls.recv().await {
            Some(Call::Pause(last)) => last,
            other => panic!("expected a pause, and got {other:?}"),
        }
    }
}

fn failure() -> io::Result<()> {
    Err(io::Error::other("the database is away"))
}

#[actix_rt::test]
async fn the_backoff_grows_until_a_round_succeeds() {
    let mut fixture: Fixture = Fixture::start(Rounds::Repeated, Duration::ZERO);
    let mut backoffs = Vec::new();
    for result in [failure(), failure(), Ok(()), failure()] {
        fixture.next_round().await.send(result).unwrap();
        backoffs.push(fixture.next_pause().await.backoff.map(|wait| wait.as_millis()));
    }
    assert_eq!(backoffs, [Some(60), Some(120), None, Some(60)]);
}

#[actix_rt::test]
async fn a_requested_round_waits_for_the_running_one_and_returns_its_own_result() {
    let mut fixture: Fixture = Fixture::start(Rounds::Repeated, HOUR);
    let first = fixture.next_round().await;
    let answer = fixture.actor.send(RunNow::default());
    actix_rt::task::yield_now().await;
    assert!(fixture.calls.is_empty());

    first.send(Ok(())).unwrap();
    fixture.next_pause().await;
    fixture.next_round().await.send(failure()).unwrap();
    assert_eq!(answer.await.unwrap().unwrap_err().to_string(), "the database is away");
}

#[actix_rt::test]
async fn on_request_no_other_round_runs() {
    let mut fixture: Fixture = Fixture::start(Rounds::OnRequest, Duration::ZERO);
    let answer = fixture.actor.send(RunNow::default());
    fixture.next_round().await.send(failure()).unwrap();
    assert!(answer.await.unwrap().is_err());
    fixture.actor.send(Stop).await.unwrap();
    assert!(fixture.calls.recv().await.is_none());
}

#[actix_rt::test]
async fn a_round_that_waits_beats_and_is_stuck_if_the_beats_end() {
    let mut fixture: Fixture = Fixture::start(Rounds::Repeated, HOUR);
    let first_beat_overdue = Instant::now() + Duration::from_secs(31);
    assert_eq!(fixture.heartbeats.stuck(first_beat_overdue), Some("Fake"));
    let _round = fixture.next_round().await;
    assert_eq!(fixture.heartbeats.stuck(first_beat_overdue), None);
    assert_eq!(fixture.heartbeats.stuck(Instant::now() + HOUR), Some("Fake"));
}

#[actix_rt::test]
async fn stop_cancels_the_round_and_does_not_count_as_stuck() {
    let mut fixture: Fixture = Fixture::start(Rounds::Repeated, Duration::ZERO);
    let round = fixture.next_round().await;
    fixture.actor.send(Stop).await.unwrap();
    assert!(fixture.calls.recv().await.is_none());
    assert!(round.is_closed());
    assert_eq!(fixture.heartbeats.stuck(Instant::now() + HOUR), None);
}

#[actix_rt::test]
async fn cleaning_up_comes_after_the_round_and_nothing_follows_it() {
    let mut fixture = Fixture::<true>::start(Rounds::Repeated, Duration::ZERO);
    let round = fixture.next_round().await;
    let stopped = fixture.actor.send(Stop);
    let too_late = fixture.actor.send(RunNow::default());
    actix_rt::task::yield_now().await;

    round.send(Ok(())).unwrap();
    fixture.next_pause().await;
    assert!(matches!(fixture.calls.recv().await, Some(Call::CleanUp)));
    assert!(fixture.calls.recv().await.is_none());
    stopped.await.unwrap();
    assert!(too_late.await.is_err());
}
