//! How fast the API takes messages, and how long a tenant waits for its lists.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use graphpg_events_pg::throwaway::free_port;

use crate::api_client::{Client, start_engine};
use crate::lab::{API_TOKEN, Lab, Setup};
use crate::writers::{SEND, create_endpoints, pgbench, rate};
use crate::{Result, median, per_second};

const CLIENTS: usize = 32;
const SECONDS: usize = 5;

pub(crate) async fn api(lab: &mut Lab) -> Result<()> {
    messages(lab).await?;
    lists(lab).await
}

async fn messages(lab: &mut Lab) -> Result<()> {
    let port = free_port()?;
    let database = lab.prepare(&Setup { api_port: Some(port), ..Setup::webhooks() }).await?;
    // Deliveries would take their share of the cores from both sides alike.
    let paused = format!(
        "{}; SELECT count(graphpg_events.pause(id)) FROM graphpg_events.endpoint",
        create_endpoints("http://127.0.0.1:1/")
    );
    database.client.batch_execute(&paused).await?;
    let _engine = start_engine(lab, port).await?;
    let (mut rates, mut ratios) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let in_sql = rate(&mut pgbench(lab, SEND, CLIENTS, SECONDS)?)?;
        let (started, duration) = (Instant::now(), Duration::from_secs(lab.scaled(SECONDS) as u64));
        let counts =
            try_join_all((0..CLIENTS).map(|_| create_messages(port, started + duration))).await?;
        let over_http = counts.iter().sum::<u32>() as f64 / started.elapsed().as_secs_f64();
        rates.push(over_http);
        ratios.push(over_http / in_sql);
    }
    let result =
        format!("{}, {:.2} of `send()` in SQL", per_second(median(&rates)), median(&ratios));
    lab.report("Messages from 32 clients of the API", result);
    Ok(())
}

async fn create_messages(port: u16, until: Instant) -> Result<u32> {
    let (mut client, mut count) = (Client::connect(port, API_TOKEN).await?, 0);
    while Instant::now() < until {
        let path = format!("/app/{}/msg", rand::random_range(1..=1000));
        client.call("POST", &path, r#"{"eventType": "e", "payload": {"id": 1}}"#).await?;
        count += 1;
    }
    Ok(count)
}

/// The tenant owns every event, which is the hardest case for its lists.
async fn lists(lab: &mut Lab) -> Result<()> {
    let port = free_port()?;
    let database = lab.prepare(&Setup { api_port: Some(port), ..Setup::webhooks() }).await?;
    let seed = format!(
        "SET search_path = graphpg_events;
        SELECT create_endpoint('acme', 'http://127.0.0.1:1/') FROM generate_series(1, 2);
        INSERT INTO message (id, tenant_id, event_type, payload, created_at, size)
        SELECT 'msg_' || g, 'acme', 'e', jsonb_build_object('note', repeat('n', 200)), clock_timestamp(), 212 FROM generate_series(1, {}) g;
        INSERT INTO event (id, created_at, deliver_at, settled_at, attempted_at, status_code, duration_ms, attempts, status,
            trigger_name, endpoint_id, message_id, message_size)
        SELECT new_id(m.created_at), m.created_at, m.created_at, now(), now(), 200, 5, 1, 'delivered', '_webhooks', e.id, m.id, size
        FROM message m, endpoint e ORDER BY m.created_at; ANALYZE",
        lab.scaled(1_000_000)
    );
    database.client.batch_execute(&seed).await?;
    let endpoint: String =
        database.client.query_one("SELECT min(id) FROM endpoint", &[]).await?.get(0);
    let _engine = start_engine(lab, port).await?;
    let mut client = Client::connect(port, API_TOKEN).await?;
    let mut slowest = (0.0, "");
    for list in [
        "endpoint",
        "msg",
        "msg?event_types=none",
        "msg/msg_1/endpoint",
        "endpoint/ID/msg",
        "endpoint/ID/msg?status=2",
        "endpoint/ID/msg?channel=none",
        "attempt/msg/msg_1",
        "attempt/endpoint/ID",
        "attempt/endpoint/ID?status=2",
    ] {
        let mut times = Vec::new();
        for _ in 0..5 {
            let started = Instant::now();
            client.call("GET", &format!("/app/acme/{}", list.replace("ID", &endpoint)), "").await?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        eprintln!("  {list}: {times:.0?} ms");
        if median(&times) > slowest.0 {
            slowest = (median(&times), list);
        }
    }
    lab.report(
        "Slowest of a tenant's lists among 2,000,000 events",
        format!("{:.0} ms (`{}`)", slowest.0, slowest.1),
    );
    Ok(())
}
