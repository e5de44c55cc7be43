//! Claiming and recording against a real PostgreSQL, with no HTTP, by batch size and claimers.

use std::error::Error;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use graphpg_events_claimer::ClaimerSettings;
use graphpg_events_claimer::store::{Ask, Cursor, Store};
use graphpg_events_outbox::migrations::MIGRATIONS;
use graphpg_events_outbox::{Attempt, ClaimedEvent, Destination, Lease, Outcome, Verdict};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::throwaway::Postgres;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const EVENTS: u64 = 10_000;
const LEASE: Duration = Duration::from_secs(60);
const FILL: &str = "INSERT INTO @schema@.event (id, created_at, deliver_at, ready, trigger_name, content)
    SELECT @schema@.new_id(at), at, at, true, 't', repeat('n', 230) FROM (SELECT clock_timestamp() FROM generate_series(1, $1)) t (at)";

async fn work(store: &Store) -> Result<()> {
    let destination = Destination::Configured("t".into());
    let mut ask = Ask {
        destination,
        events: store.settings.batch,
        bytes: 1 << 30,
        rate_limit: None,
        after: Cursor::default(),
    };
    loop {
        let lease = Lease::new(rand::random::<i64>().into(), Instant::now() + LEASE);
        let events = store.claim(&lease, std::slice::from_ref(&ask)).await?.remove(0).events;
        let Some(last) = events.last() else { return Ok(()) };
        ask.after.event = Some((last.deliver_at, last.receipt.id));
        let attempt = || Attempt {
            started: Instant::now(),
            duration: Duration::ZERO,
            status_code: Some(204),
            timed_out: false,
            response: None,
        };
        let delivered = |event: ClaimedEvent| Outcome {
            receipt: event.receipt,
            verdict: Verdict::Delivered,
            attempt: Some(attempt()),
            error: None,
        };
        store.record(&events.into_iter().map(delivered).collect::<Vec<_>>()).await?;
    }
}

async fn drain(store: &Store, rounds: u64) -> Result<Duration> {
    store.database.query("TRUNCATE @schema@.event", &[]).await?;
    store.database.query(FILL, &[&i64::try_from(EVENTS * rounds)?]).await?;
    let started = Instant::now();
    futures_util::future::try_join_all((0..store.settings.claimers).map(|_| work(store))).await?;
    Ok(started.elapsed())
}

fn measure(criterion: &mut Criterion) -> Result<()> {
    let postgres = Postgres::start("shared_buffers = 1GB\nmax_wal_size = 4GB")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let database = Database::new(Target::parse(&postgres.url("postgres"), &|_| None)?, "bench", 4);
    for migration in MIGRATIONS {
        runtime.block_on(async {
            database.session().await?.run_script(&migration.script("bench")).await
        })?;
    }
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
            slots: 1,
            destinations: Default::default(),
            webhooks: None,
        };
        let store = Store::new(database.clone(), settings);
        group.bench_function(format!("batch {batch}, claimers {claimers}"), |bencher| {
            bencher.iter_custom(|rounds| {
                runtime.block_on(drain(&store, rounds)).expect("the database answers")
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
