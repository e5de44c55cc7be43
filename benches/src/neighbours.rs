//! What a healthy destination pays for the trouble of others.

use std::process::Stdio;
use std::time::Instant;

use crate::lab::{Lab, Process, Setup, insert_orders, number, until_zero};
use crate::latency::Stopwatch;
use crate::sink::Sink;
use crate::writers::{INSERT_ONE, pgbench};
use crate::{Result, median};

const SEND_TO_HEALTHY: &str = "SELECT graphpg_events.send('healthy', 'e', '1')";
const ALL_TRIED: &str = "SELECT count(*) FROM graphpg_events.endpoint p
    WHERE NOT EXISTS (SELECT FROM graphpg_events.event WHERE endpoint_id = p.id AND attempts > 0)";

pub(crate) async fn neighbours(lab: &mut Lab) -> Result<()> {
    slow_tenants(lab).await?;
    hanging_tenant(lab).await?;
    failing_key(lab).await?;
    keys_in_retry(lab).await?;
    paused_events(lab).await
}

async fn slow_tenants(lab: &mut Lab) -> Result<()> {
    let mut stopwatch = Stopwatch::start().await?;
    let (url, tenants) = (stopwatch.url.clone(), lab.scaled(1000));
    let database = lab.prepare(&Setup::webhooks().delivery("shutdown_grace: 0s")).await?;
    let fill = format!(
        "SELECT count(graphpg_events.create_endpoint('slow-' || g, '{url}/slow')) FROM generate_series(1, {tenants}) g;
         SELECT count(graphpg_events.send('slow-' || g, 'e', '1')) FROM generate_series(1, {tenants}) g, generate_series(1, 50);
         ANALYZE"
    );
    database.client.batch_execute(&fill).await?;
    let _engine = lab.engine()?;
    until_zero(&database, ALL_TRIED).await?;
    let create = format!("SELECT graphpg_events.create_endpoint('healthy', '{url}/')");
    database.client.batch_execute(&create).await?;
    let result = stopwatch.time(lab, &database, SEND_TO_HEALTHY).await?;
    lab.report("A healthy tenant beside 1,000 with backlogs that answer in 2 s", result);
    Ok(())
}

async fn hanging_tenant(lab: &mut Lab) -> Result<()> {
    let mut stopwatch = Stopwatch::start().await?;
    let (url, endpoints) = (stopwatch.url.clone(), lab.scaled(1000));
    let database = lab.prepare(&Setup::webhooks().delivery("shutdown_grace: 0s")).await?;
    let fill = format!(
        "SELECT count(graphpg_events.create_endpoint('large', '{url}/other')) FROM generate_series(1, {endpoints});
         SELECT graphpg_events.send('large', 'e', '1')"
    );
    database.client.batch_execute(&fill).await?;
    let _engine = lab.engine()?;
    until_zero(&database, ALL_TRIED).await?;
    let hang = format!(
        "SELECT graphpg_events.create_endpoint('healthy', '{url}/');
         SELECT count(graphpg_events.send('large', 'e', '\"hang\"')) FROM generate_series(1, 20)"
    );
    database.client.batch_execute(&hang).await?;
    let result = stopwatch.time(lab, &database, SEND_TO_HEALTHY).await?;
    lab.report("A healthy tenant beside one whose 1,000 endpoints begin to hang", result);
    Ok(())
}

async fn failing_key(lab: &mut Lab) -> Result<()> {
    let mut stopwatch = Stopwatch::start().await?;
    let database = lab.prepare(&Setup::trigger(&stopwatch.url, "ordered_by: [status]")).await?;
    let fill = insert_orders(lab.scaled(100_000)).replace("'new'", "'stuck'");
    database.client.batch_execute(&fill).await?;
    let _engine = lab.engine()?;
    let result = stopwatch.time(lab, &database, &insert_orders(1)).await?;
    lab.report("Another key beside a failing key with 100,000 waiting", result);
    Ok(())
}

/// Reports the median rate beside the trouble, and its median ratio to the rate with none.
async fn compare(
    lab: &mut Lab,
    measure: &str,
    trouble: usize,
    rate_beside: impl AsyncFn(&Lab, usize) -> Result<f64>,
) -> Result<()> {
    let (mut rates, mut ratios) = (Vec::new(), Vec::new());
    for _ in 0..lab.rounds() {
        let alone = rate_beside(lab, 0).await?;
        let beside = rate_beside(lab, lab.scaled(trouble)).await?;
        rates.push(beside);
        ratios.push(beside / alone);
    }
    lab.report(
        measure,
        format!("{:.0}/s, {:.2} of its rate alone", median(&rates), median(&ratios)),
    );
    Ok(())
}

async fn keys_in_retry(lab: &mut Lab) -> Result<()> {
    compare(lab, "One busy key beside 100,000 keys in retry", 100_000, async |lab, keys| {
        let mut stopwatch = Stopwatch::start().await?;
        let setup = Setup::trigger(&stopwatch.url, "ordered_by: [status], retry: { backoff: 1h }");
        let database = lab.prepare(&setup).await?;
        database
            .client
            .batch_execute(&insert_orders(keys).replace("'new'", "'stuck' || g"))
            .await?;
        let _engine = lab.engine()?;
        until_zero(&database, "SELECT count(*) FROM graphpg_events.event WHERE attempts = 0")
            .await?;
        let (events, started) = (lab.scaled(20_000), Instant::now());
        database.client.batch_execute(&insert_orders(events)).await?;
        for _ in 0..events {
            stopwatch.next_arrival().await?;
        }
        Ok(events as f64 / started.elapsed().as_secs_f64())
    })
    .await
}

async fn paused_events(lab: &mut Lab) -> Result<()> {
    compare(lab, "An endpoint's drain beside 200,000 paused events for it", 200_000, async |lab, paused| {
        let (sink, events) = (Sink::start(0).await?, lab.scaled(100_000));
        let trigger = Some("include: [id], send: { tenant_column: status, event_type: changed }".into());
        let database = lab.prepare(&Setup { trigger, ..Setup::webhooks() }).await?;
        lab.run(&["pause", "orders"])?;
        let fill = format!(
            "SELECT graphpg_events.create_endpoint('new', '{}'); {};
             SELECT count(graphpg_events.send('new', 'e', '1')) FROM generate_series(1, {events}); ANALYZE",
            sink.url(),
            insert_orders(paused)
        );
        database.client.batch_execute(&fill).await?;
        let started = std::time::UNIX_EPOCH.elapsed()?.as_secs_f64();
        let _engine = lab.engine()?;
        sink.wait_for(events).await?;
        Ok(events as f64 / (sink.last_arrival(events).await? - started))
    })
    .await
}

/// Another transaction holds a snapshot, so nothing that ends can be cleared from the indexes.
pub(crate) async fn lag_under_a_snapshot(lab: &mut Lab) -> Result<()> {
    const SECONDS: usize = 300;
    const SEND: &str = "\\set tenant random(1, 100)\nSELECT message_id FROM graphpg_events.send(:tenant, 'e', '1')";
    for (kind, keys, statement) in [
        ("plain", "", INSERT_ONE),
        ("ordered", "ordered_by: [id]", INSERT_ONE),
        ("to tenants", "", SEND),
    ] {
        let sink = Sink::start(0).await?;
        let database =
            lab.prepare(&Setup { webhooks: Some(""), ..Setup::trigger(&sink.url(), keys) }).await?;
        let endpoints = format!(
            "SELECT count(graphpg_events.create_endpoint(g::text, '{}')) FROM generate_series(1, 100) g",
            sink.url()
        );
        database.client.batch_execute(&endpoints).await?;
        let _engine = lab.engine()?;
        let holder = lab.connect("bench").await?;
        holder.client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await?;
        let mut writers = pgbench(lab, statement, 8, SECONDS)?;
        Process(writers.arg("--rate=1000").stdout(Stdio::null()).spawn()?).0.wait()?;
        let written =
            number(&database, "SELECT count(*) FROM graphpg_events.event").await? as usize;
        sink.wait_for(written).await?;
        sink.last_arrival(written).await?;

        let mut lags = Vec::new();
        for fifth in [1, 5] {
            let p99 = format!(
                "SELECT 1000 * percentile_cont(0.99) WITHIN GROUP (ORDER BY date_part('epoch', attempted_at - created_at))
                 FROM (SELECT attempted_at, created_at, ntile(5) OVER (ORDER BY id) FROM graphpg_events.event) e WHERE ntile = {fifth}"
            );
            lags.push(number(&database, &p99).await?);
        }
        lab.report(
            &format!("Five minutes at 1,000/s under an old snapshot, {kind}"),
            format!("p99 lag {:.0} ms in the first minute, {:.0} ms in the last", lags[0], lags[1]),
        );
    }
    Ok(())
}
