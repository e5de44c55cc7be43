//! How long one event takes, from sending its statement to its request.

use std::time::{Duration, Instant};

use graphpg_events_pg::connect::Connection;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::lab::{Lab, Setup, insert_orders, pause};
use crate::{Result, median, quantile};

const SAMPLES: usize = 300;

/// A receiver that notes when it answers 204. It never answers at `/hang`, and answers 500 to a
/// body that says `stuck`.
struct Stopwatch {
    url: String,
    arrivals: mpsc::UnboundedReceiver<Instant>,
}

impl Stopwatch {
    async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (url, (sender, arrivals)) =
            (format!("http://{}", listener.local_addr()?), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, sender.clone()));
            }
        });
        Ok(Self { url, arrivals })
    }

    /// Runs the statement again and again, at uneven intervals so as to meet the engine in every state.
    async fn time(&mut self, lab: &Lab, database: &Connection, statement: &str) -> Result<String> {
        let mut milliseconds = Vec::new();
        for sample in 0..=lab.scaled(SAMPLES) {
            pause(0.030 + 0.001 * (sample * 7 % 40) as f64).await;
            let started = Instant::now();
            database.client.batch_execute(statement).await?;
            let arrived = tokio::time::timeout(Duration::from_secs(60), self.arrivals.recv())
                .await?
                .ok_or("the receiver has stopped")?;
            milliseconds.push((arrived - started).as_secs_f64() * 1000.0);
        }
        // The first waited for the engine to start.
        Ok(format!(
            "p50 {:.1} ms, p99 {:.1} ms",
            median(&milliseconds[1..]),
            quantile(&milliseconds[1..], 0.99)
        ))
    }
}

/// A request this small comes in one piece on loopback.
async fn answer(
    mut stream: TcpStream,
    arrivals: mpsc::UnboundedSender<Instant>,
) -> std::io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let size = stream.read(&mut buffer).await?;
        match String::from_utf8_lossy(&buffer[..size]) {
            _ if size == 0 => return Ok(()),
            request if request.starts_with("POST /hang") => {}
            request if request.contains("stuck") => {
                stream.write_all(b"HTTP/1.1 500 Oops\r\ncontent-length: 0\r\n\r\n").await?
            }
            _ => {
                arrivals.send(Instant::now()).ok();
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
            }
        }
    }
}

pub(crate) async fn idle(lab: &mut Lab) -> Result<()> {
    let mut stopwatch = Stopwatch::start().await?;
    let database = lab.prepare(&Setup::trigger(&stopwatch.url, "")).await?;
    let _engine = lab.engine()?;
    let result = stopwatch.time(lab, &database, &insert_orders(1)).await?;
    lab.report("From INSERT to request, on an idle engine", result);
    Ok(())
}

pub(crate) async fn neighbours(lab: &mut Lab) -> Result<()> {
    let mut stopwatch = Stopwatch::start().await?;
    let (url, waiting) = (stopwatch.url.clone(), lab.scaled(20_000));
    let database = lab.prepare(&Setup::webhooks().delivery("shutdown_grace: 0s")).await?;
    let fill = format!(
        "SELECT graphpg_events.create_endpoint('healthy', '{url}/');
         SELECT count(graphpg_events.create_endpoint('hanging-' || g, '{url}/hang')) FROM generate_series(0, 19) g;
         SELECT count(graphpg_events.send('hanging-' || g % 20, 'e', '1')) FROM generate_series(1, {waiting}) g"
    );
    database.client.batch_execute(&fill).await?;
    let engine = lab.engine()?;
    let result =
        stopwatch.time(lab, &database, "SELECT graphpg_events.send('healthy', 'e', '1')").await?;
    lab.report("A healthy tenant beside 20 hanging, 1,000 waiting each", result);
    drop(engine);

    let database = lab.prepare(&Setup::trigger(&url, "ordered_by: [status]")).await?;
    database
        .client
        .batch_execute(&insert_orders(lab.scaled(100_000)).replace("'new'", "'stuck'"))
        .await?;
    let _engine = lab.engine()?;
    let result = stopwatch.time(lab, &database, &insert_orders(1)).await?;
    lab.report("Another key beside a failing key with 100,000 waiting", result);
    Ok(())
}
