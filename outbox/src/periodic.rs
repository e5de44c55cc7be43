//! The actor that does some work in rounds. The Scheduler, the Sweeper, the Gauges and the Watcher
//! each implement [`PeriodicWork`], and run as a [`Periodic`].
//!
//! The actor runs a round, notes whether it failed, waits, and runs the next. It never runs two
//! rounds at once. It can be asked to [`RunNow`] and to [`Stop`].

use std::error::Error;
use std::future::pending;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message,
    ResponseActFuture, WrapFuture,
};
use actix_rt::time::sleep;
use tokio::sync::Mutex;

use crate::heartbeat::{Heartbeat, Heartbeats};
use crate::messages::Stop;
use crate::outage::Outage;

/// What one periodic actor does.
pub trait PeriodicWork: 'static {
    /// The name by which `/live` reports the actor.
    const ACTOR: &'static str;
    /// What a round does, in words that follow "cannot" in the log.
    const TASK: &'static str;
    const ON_STOP: OnStop = OnStop::CancelRound;

    type Error: Error + Send + 'static;

    /// Runs one round. It must wait for the database inside [`Heartbeat::beat_during`], or an
    /// outage would count as being stuck.
    fn round(&mut self, heartbeat: &Heartbeat) -> impl Future<Output = Result<(), Self::Error>>;

    /// How long to wait before the next round.
    fn pause(&self, last: LastRound) -> Duration;

    /// Runs after the last round, under [`OnStop::FinishRoundAndCleanUp`].
    fn clean_up(&mut self) -> impl Future<Output = ()> {
        async {}
    }
}

/// What [`Stop`] does to a round that is under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnStop {
    CancelRound,
    FinishRoundAndCleanUp,
}

/// How the latest round went.
#[derive(Debug, Clone, Copy)]
pub struct LastRound {
    pub took: Duration,
    /// If the round failed, this is a wait that grows with each failure in a row.
    pub backoff: Option<Duration>,
}

/// When a periodic actor runs its rounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounds {
    /// The first round runs at once, and each later one after a pause.
    Repeated,
    /// A round runs only for a [`RunNow`].
    OnRequest,
}

/// Asks for one more round, which starts as soon as no other is running. The answer is that round's
/// result. A failure is the asker's to handle, so it is neither logged nor counted.
pub struct RunNow<E>(PhantomData<E>);

impl<E> Default for RunNow<E> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<E: 'static> Message for RunNow<E> {
    type Result = Result<(), E>;
}

pub struct Periodic<W> {
    /// Each round holds this lock, so rounds take turns.
    work: Rc<Mutex<W>>,
    heartbeat: Rc<Heartbeat>,
    rounds: Rounds,
}

impl<W: PeriodicWork> Periodic<W> {
    /// Starts the actor on this thread.
    pub fn spawn(work: W, rounds: Rounds, heartbeats: &Heartbeats) -> Addr<Self> {
        let heartbeat = Rc::new(heartbeats.register(W::ACTOR));
        Self { work: Rc::new(Mutex::new(work)), heartbeat, rounds }.start()
    }
}

impl<W: PeriodicWork> Actor for Periodic<W> {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let (work, heartbeat, rounds) = (self.work.clone(), self.heartbeat.clone(), self.rounds);
        let run = async move {
            match rounds {
                Rounds::Repeated => repeat(&work, &heartbeat).await,
                Rounds::OnRequest => heartbeat.beat_during(pending()).await,
            }
        };
        context.spawn(run.into_actor(self));
    }
}

async fn repeat<W: PeriodicWork>(work: &Mutex<W>, heartbeat: &Heartbeat) {
    let mut outage = Outage::default();
    loop {
        let mut work = work.lock().await;
        let started = Instant::now();
        let backoff = match work.round(heartbeat).await {
            Ok(()) => {
                outage.ended(W::TASK);
                None
            }
            Err(error) => Some(outage.failed(W::TASK, &error)),
        };
        let pause = work.pause(LastRound { took: started.elapsed(), backoff });
        drop(work);
        heartbeat.beat_during(sleep(pause)).await;
    }
}

impl<W: PeriodicWork> Handler<RunNow<W::Error>> for Periodic<W> {
    type Result = ResponseActFuture<Self, Result<(), W::Error>>;

    fn handle(&mut self, _: RunNow<W::Error>, _: &mut Context<Self>) -> Self::Result {
        let (work, heartbeat) = (self.work.clone(), self.heartbeat.clone());
        let round = async move { work.lock().await.round(&heartbeat).await };
        Box::pin(round.into_actor(self))
    }
}

impl<W: PeriodicWork> Handler<Stop> for Periodic<W> {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(&mut self, _: Stop, _: &mut Context<Self>) -> Self::Result {
        self.heartbeat.stop();
        let work = self.work.clone();
        let last_work = async move {
            if W::ON_STOP == OnStop::FinishRoundAndCleanUp {
                work.lock().await.clean_up().await;
            }
        };
        // Stopping the context drops the loop, and every round that is running or waits to run.
        Box::pin(last_work.into_actor(self).map(|(), _, context| context.stop()))
    }
}

#[cfg(test)]
mod tests;
