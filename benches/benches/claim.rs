//! This benchmark claims and records against a real PostgreSQL, with no HTTP. It varies the size of
//! a claim, and how many claims run at once, each on a queue of its own.

use std::error::Error;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use graphpg_events_outbox::schema::SCHEMA;
use graphpg_events_outbox::{Attempt, ClaimedEvent, Ending, Outcome, Queue, Verdict};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::throwaway::Postgres;
use graphpg_events_settings::ClaimerSettings;
use graphpg_events_store::{Claim, Position, PostgresStore, Request, Store};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const EVENTS: u64 = 10_000;
const LEASE: Duration = Duration::from_secs(60);
const FILL: &str = "INSERT INTO @schema@.event (id, created_at, deliver_at, trigger_name, content)
    SELECT @schema@.new_id(at), at, at, 't' || g % $2, repeat('n', 230) FROM (SELECT clock_timestamp(), g FROM generate_series(1, $1) g) t (at, g)";

/// Claims one queue's events and records them as delivered, until none is left.
async fn work(store: &PostgresStore, number: usize, batch: usize) -> Result<()> {
    let queue = Queue::parse(&format!("t{number}"), false);
    let mut from = Some(Position::default());
    while from.is_some() {
        let request = Request {
            from,
            max_events: batch,
            max_heads: batch,
            max_bytes: 1 << 30,
            ..Request::check(queue.clone())
        };
        let reply =
            store.claim(&Claim { requests: vec![request], look: None }).await?.queues.remove(0);
        from = reply.progress.next.map(|next| next.position);
        let attempt = || Attempt {
            started: Instant::now(),
            duration: Duration::ZERO,
            status_code: Some(204),
            ending: Ending::Accepted { lag: None },
            response: None,
        };
        let delivered = |event: ClaimedEvent| Outcome {
            receipt: event.receipt,
            verdict: Verdict::Delivered,
            attempt: Some(attempt()),
            error: None,
        };
        let outcomes: Vec<_> = reply.events.into_iter().map(delivered).collect();
        store.record(&outcomes, false).await?;
    }
    Ok(())
}

/// Fills the outbox, and returns how long it takes to empty it.
async fn drain(
    database: &Database,
    store: &PostgresStore,
    settings: &ClaimerSettings,
    rounds: u64,
) -> Result<Duration> {
    database.query("TRUNCATE @schema@.event", &[]).await?;
    database
        .query(FILL, &[&i64::try_from(EVENTS * rounds)?, &i64::try_from(settings.claimers)?])
        .await?;
    let started = Instant::now();
    let workers = (0..settings.claimers).map(|number| work(store, number, settings.batch));
    futures_util::future::try_join_all(workers).await?;
    Ok(started.elapsed())
}

fn measure(criterion: &mut Criterion) -> Result<()> {
    let postgres = Postgres::start("shared_buffers = 1GB\nmax_wal_size = 4GB")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let database = Database::new(Target::parse(&postgres.url("postgres"), &|_| None)?, "bench", 14);
    runtime
        .block_on(async { database.session().await?.run_script(&SCHEMA.script("bench")).await })?;
    let mut group = criterion.benchmark_group("claim");
    group
        .throughput(Throughput::Elements(EVENTS))
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10);
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(2));
    for (batch, claimers) in [(10, 1), (50, 1), (500, 1), (2000, 1), (50, 2), (500, 2), (500, 4)] {
        let settings = ClaimerSettings {
            batch,
            claimers,
            poll: LEASE,
            lease: LEASE,
            largest_content: 1 << 20,
            due_by: None,
            environment: None,
            versions: Vec::new(),
            signatures: Vec::new(),
            key_ids: Vec::new(),
            slots: 1,
            destinations: Default::default(),
            webhooks: None,
        };
        let store = PostgresStore::new(database.clone(), settings.clone());
        group.bench_function(format!("batch {batch}, claimers {claimers}"), |bencher| {
            bencher.iter_custom(|rounds| {
                runtime
                    .block_on(drain(&database, &store, &settings, rounds))
                    .expect("the database answers")
            });
        });
    }
    group.finish();
    Ok(())
}

fn claim(criterion: &mut Criterion) {
    measure(criterion).expect("a throw-away PostgreSQL starts");
}

criterion_group!(benches, claim);
criterion_main!(benches);
