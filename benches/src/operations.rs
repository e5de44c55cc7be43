//! What it costs to leave running, and to look at.

use std::process::Stdio;
use std::time::Instant;

use graphpg_events_pg::connect::Connection;

use crate::lab::{Lab, Process, Setup, insert_orders, number, pause};
use crate::sink::Sink;
use crate::writers::{INSERT_ONE, pgbench};
use crate::{Result, per_second};

pub(crate) async fn idle(lab: &mut Lab) -> Result<()> {
    let database = lab.prepare(&Setup::trigger("http://127.0.0.1:1/", "")).await?;
    database.client.batch_execute("ALTER DATABASE bench SET log_statement = 'all'").await?;
    let _engine = lab.engine()?;
    pause(2.0).await;
    let statements = lab.statements_in_a_minute(60).await?;
    lab.report("Statements of an idle engine", format!("{statements} a minute"));
    Ok(())
}

/// Makes events directly, from a query for the time, name, status and endpoint of each.
async fn seed(database: &Connection, rows: &str) -> Result<()> {
    let sql = format!(
        "INSERT INTO graphpg_events.event (id, created_at, deliver_at, settled_at, trigger_name, status, endpoint_id, source, content)
         SELECT graphpg_events.new_id(at), at, at, at, name, status, endpoint, 'public.orders',
             json_build_object('op', 'insert', 'new', json_build_object('note', repeat('n', 200)))
         FROM ({rows}) rows (at, name, status, endpoint)"
    );
    Ok(database.client.batch_execute(&sql).await?)
}

pub(crate) async fn sweep(lab: &mut Lab) -> Result<()> {
    let (sink, old, new) = (Sink::start(0).await?, lab.scaled(1_000_000), lab.scaled(100_000));
    let database = lab.prepare(&Setup::trigger(&sink.url(), "")).await?;
    seed(&database, &format!("SELECT now() - interval '30 days' + g * interval '1 ms', 'orders', 'delivered', NULL FROM generate_series(1, {old}) g")).await?;
    database.client.batch_execute(&insert_orders(new)).await?;
    let (started, engine) = (Instant::now(), lab.engine()?);
    sink.wait_for(new).await?;
    let delivery_rate = new as f64 / started.elapsed().as_secs_f64();
    let youngest_old = "SELECT count(*) FROM (SELECT FROM graphpg_events.event WHERE id < (SELECT graphpg_events.new_id(now() - interval '1 day')) ORDER BY id DESC LIMIT 1) e";
    while number(&database, youngest_old).await? > 0.0 {
        pause(0.1).await;
    }
    let result = format!(
        "{:.1} s, {:.0} MB, while delivering {}",
        started.elapsed().as_secs_f64(),
        engine.peak_megabytes()?,
        per_second(delivery_rate)
    );
    lab.report("Sweeping 1,000,000 events", result);
    sink.last_arrival(new).await.map(drop)
}

pub(crate) async fn commands(lab: &mut Lab) -> Result<()> {
    let quarter = lab.scaled(500_000);
    let database = lab
        .prepare(&Setup { webhooks: Some(""), ..Setup::trigger("http://127.0.0.1:1/", "") })
        .await?;
    let oldest = "SELECT graphpg_events.create_endpoint('acme', 'http://127.0.0.1:1/'); SELECT graphpg_events.send('acme', 'e', '1')";
    database.client.batch_execute(oldest).await?;
    let row = database
        .client
        .query_one("SELECT id::text, endpoint_id, message_id FROM graphpg_events.event", &[])
        .await?;
    let (id, endpoint, message): (&str, &str, &str) = (row.get(0), row.get(1), row.get(2));
    for kind in [
        "'orders', 'dead', NULL",
        "'orders', 'pending', NULL",
        "'_webhooks', 'pending', 'ep_' || g % 10000",
        "'other', 'delivered', NULL",
    ] {
        seed(
            &database,
            &format!("SELECT clock_timestamp(), {kind} FROM generate_series(1, {quarter}) g"),
        )
        .await?;
    }
    database.client.batch_execute(&insert_orders(lab.scaled(20_000))).await?;
    let filters = [
        "",
        "--status pending",
        "--status dead",
        "--status delivered",
        "--trigger orders",
        "--trigger _webhooks",
        "--tenant acme",
        "--since 1h",
    ];
    let lists = filters.map(|filter| format!("list {filter}"));
    let mut slowest = (0.0, String::new());
    for call in lists.into_iter().chain([
        "status".into(),
        format!("show {id}"),
        format!("list --endpoint {endpoint}"),
        format!("list --message {message}"),
    ]) {
        let started = Instant::now();
        lab.run(&call.split_whitespace().collect::<Vec<_>>())?;
        eprintln!("  {call}: {:.2?}", started.elapsed());
        if started.elapsed().as_secs_f64() > slowest.0 {
            slowest = (started.elapsed().as_secs_f64(), call);
        }
    }
    lab.report(
        "Slowest of `status`, `show` and `list` on 2,000,000 events",
        format!("{:.2} s (`{}`)", slowest.0, slowest.1),
    );
    for (measure, limit) in [
        ("`list --key` for a row under 20,000 newer ones", "1"),
        ("The same, searching on to the oldest event", "50"),
    ] {
        let started = Instant::now();
        lab.run(&["list", "--key", "id=1", "--limit", limit])?;
        lab.report(measure, format!("{:.2} s", started.elapsed().as_secs_f64()));
    }
    Ok(())
}

pub(crate) async fn steady(lab: &mut Lab) -> Result<()> {
    const SECONDS: usize = 600;
    let sink = Sink::start(0).await?;
    let database = lab.prepare(&Setup::trigger(&sink.url(), "").delivery("retention: 10s")).await?;
    let _engine = lab.engine()?;
    let mut writers = Process(
        pgbench(lab, INSERT_ONE, 8, SECONDS)?.arg("--rate=2000").stdout(Stdio::null()).spawn()?,
    );
    let (mut sizes, mut lags) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        pause(lab.scaled(SECONDS) as f64 / 5.0).await;
        sizes.push(format!(
            "{:.0}",
            number(&database, "pg_total_relation_size('graphpg_events.event') / 1e6").await?
        ));
        let lag = "SELECT 1000 * percentile_cont(0.99) WITHIN GROUP (ORDER BY date_part('epoch', attempted_at - created_at)) FROM graphpg_events.event";
        lags.push(format!("{:.0}", number(&database, lag).await?));
    }
    writers.0.wait()?;
    let written = number(&database, "SELECT count(*) FROM orders").await? as usize;
    sink.wait_for(written).await?;
    sink.last_arrival(written).await?;
    let result = format!("table {} MB; p99 lag {} ms", sizes.join(", "), lags.join(", "));
    lab.report("Ten minutes at 2,000/s with `retention: 10s`, every two minutes", result);
    Ok(())
}
