//! What endpoints that fetch cost while they wait, and how fast one drains a backlog.

use std::collections::HashSet;
use std::time::Instant;

use futures_util::future::try_join_all;
use graphpg_events_pg::connect::Connection;
use graphpg_events_pg::throwaway::free_port;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::api_client::{Client, start_engine};
use crate::lab::{API_TOKEN, Lab, Setup, number, pause};
use crate::{Result, median, per_second, quantile};

const SECRET: &str = "0123456789abcdef01234567";
const WAITING: usize = 500;
/// The statements are counted for less time than a fetch waits.
const WHILE_WAITING: usize = 50;
const SAMPLES: usize = 300;

struct Fetcher {
    client: Client,
    path: String,
    results: Vec<Value>,
}

impl Fetcher {
    async fn new(port: u16, id: &str) -> Result<Self> {
        Ok(Self {
            client: Client::connect(port, SECRET).await?,
            path: format!("/poll/{id}"),
            results: Vec::new(),
        })
    }

    /// Reports the last answer's requests as delivered, and returns the next ones.
    async fn poll(&mut self, limit: usize) -> Result<Vec<Value>> {
        let body = json!({"limit": limit, "waitSeconds": 60, "results": self.results});
        let mut answer: Value =
            serde_json::from_str(&self.client.call("POST", &self.path, &body.to_string()).await?)?;
        let Value::Array(fetched) = answer["data"].take() else { return Err("no data".into()) };
        self.results =
            fetched.iter().map(|one| json!({"receipt": one["receipt"], "status": 200})).collect();
        Ok(fetched)
    }
}

pub(crate) async fn fetching(lab: &mut Lab) -> Result<()> {
    waiting(lab).await?;
    for limit in [50, 1000] {
        let mut rates = Vec::new();
        for _ in 0..lab.rounds() {
            rates.push(drain(lab, limit).await?);
        }
        lab.report(
            &format!("One fetcher's drain, with a limit of {limit}"),
            per_second(median(&rates)),
        );
    }
    Ok(())
}

/// Gives each of the tenants from 1 to `count` an endpoint that fetches, and returns their ids.
async fn prepare(lab: &Lab, port: u16, count: usize) -> Result<(Connection, Vec<String>)> {
    let database =
        lab.prepare(&Setup { api_port: Some(port), tuning: "", ..Setup::webhooks() }).await?;
    let create = format!(
        "SELECT id FROM generate_series(1, {count}) g, graphpg_events.create_endpoint(g::text, 'poll:', secret => '{SECRET}')"
    );
    let ids = database.client.query(&create, &[]).await?.iter().map(|row| row.get(0)).collect();
    Ok((database, ids))
}

async fn waiting(lab: &mut Lab) -> Result<()> {
    let (port, count) = (free_port()?, lab.scaled(WAITING));
    let (database, ids) = prepare(lab, port, count).await?;
    database.client.batch_execute("ALTER DATABASE bench SET log_statement = 'all'").await?;
    let engine = start_engine(lab, port).await?;
    pause(2.0).await;
    let without = lab.statements_in_a_minute(WHILE_WAITING).await?;

    let (sender, mut arrivals) = mpsc::unbounded_channel();
    let keep_fetching = async |id: &String| -> Result<()> {
        let mut fetcher = Fetcher::new(port, id).await?;
        loop {
            if !fetcher.poll(50).await?.is_empty() {
                sender.send(Instant::now())?;
            }
        }
    };
    let measure = async {
        while number(&database, "SELECT count(fetched_at) FROM graphpg_events.endpoint_options")
            .await?
            < count as f64
        {
            pause(0.2).await;
        }
        let with = lab.statements_in_a_minute(WHILE_WAITING).await?;
        let (mut to_fetcher, mut of_api) = (Vec::new(), Vec::new());
        let mut application = Client::connect(port, API_TOKEN).await?;
        for sample in 0..lab.scaled(SAMPLES) {
            // The intervals are uneven, so as to meet the engine in every state.
            pause(0.030 + 0.001 * (sample * 7 % 40) as f64).await;
            let (started, path) = (Instant::now(), format!("/app/{}/msg", 1 + sample % count));
            application.call("POST", &path, r#"{"eventType": "e", "payload": {"id": 1}}"#).await?;
            of_api.push(started.elapsed().as_secs_f64() * 1000.0);
            to_fetcher.push(
                (arrivals.recv().await.ok_or("no fetcher is left")? - started).as_secs_f64()
                    * 1000.0,
            );
        }
        Result::Ok((with, to_fetcher, of_api))
    };
    let (with, to_fetcher, of_api) = tokio::select! {
        measured = measure => measured?,
        Err(error) = try_join_all(ids.iter().map(keep_fetching)) => return Err(error),
    };
    let spread =
        |times: &[f64]| format!("p50 {:.1} ms, p99 {:.1} ms", median(times), quantile(times, 0.99));
    lab.report(
        "Statements while 500 fetchers wait",
        format!("{with} a minute, and {without} with none"),
    );
    lab.report("From a call of the API to one of those fetchers", spread(&to_fetcher));
    lab.report(
        "That call itself, and the engine's memory",
        format!("{}, {:.0} MB", spread(&of_api), engine.peak_megabytes()?),
    );
    Ok(())
}

/// The time runs from the first fetch until the last results are recorded.
async fn drain(lab: &Lab, limit: usize) -> Result<f64> {
    let (port, count) = (free_port()?, lab.scaled(100_000));
    let (database, ids) = prepare(lab, port, 1).await?;
    let fill = format!(
        "SELECT count(graphpg_events.send('1', 'order.created', jsonb_build_object('id', g, 'note', repeat('n', 300))))
        FROM generate_series(1, {count}) g"
    );
    database.client.batch_execute(&fill).await?;
    let _engine = start_engine(lab, port).await?;
    let (mut fetcher, mut seen, started) =
        (Fetcher::new(port, &ids[0]).await?, HashSet::new(), Instant::now());
    while seen.len() < count {
        for fetched in fetcher.poll(limit).await? {
            if !seen.insert(fetched["headers"]["webhook-id"].to_string()) {
                return Err("a message was fetched twice".into());
            }
        }
    }
    fetcher.poll(0).await?;
    let rate = count as f64 / started.elapsed().as_secs_f64();
    if number(&database, "SELECT count(*) FROM graphpg_events.event WHERE status = 'delivered'")
        .await?
        != count as f64
    {
        return Err("not every result was recorded".into());
    }
    Ok(rate)
}
