//! How long one event takes, from sending its statement to its request.

use std::time::{Duration, Instant};

use graphpg_events_pg::connect::Connection;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::lab::{Lab, Setup, insert_orders, pause};
use crate::{Result, median, quantile};

const SAMPLES: usize = 300;

/// A receiver that notes when it answers 204 at `/`. At `/50ms` it answers that late, and at `/slow`
/// after two seconds. It never answers a body that says `hang`, and answers 500 to one that says `stuck`.
pub(crate) struct Stopwatch {
    pub url: String,
    arrivals: mpsc::UnboundedReceiver<Instant>,
}

impl Stopwatch {
    pub(crate) async fn start() -> Result<Self> {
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

    pub(crate) async fn next_arrival(&mut self) -> Result<Instant> {
        let next = tokio::time::timeout(Duration::from_secs(60), self.arrivals.recv()).await?;
        Ok(next.ok_or("the receiver has stopped")?)
    }

    /// Runs the statement again and again, at uneven intervals so as to meet the engine in every state.
    pub(crate) async fn time(
        &mut self,
        lab: &Lab,
        database: &Connection,
        statement: &str,
    ) -> Result<String> {
        let mut milliseconds = Vec::new();
        for sample in 0..=lab.scaled(SAMPLES) {
            pause(0.030 + 0.001 * (sample * 7 % 40) as f64).await;
            let started = Instant::now();
            database.client.batch_execute(statement).await?;
            let arrived = self.next_arrival().await?;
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
            request if request.contains("\"hang\"") => {}
            request if request.contains("stuck") => {
                stream.write_all(b"HTTP/1.1 500 Oops\r\ncontent-length: 0\r\n\r\n").await?
            }
            request => {
                if request.starts_with("POST /slow") {
                    pause(2.0).await;
                } else if request.starts_with("POST /50ms") {
                    pause(0.05).await;
                } else if request.starts_with("POST / ") {
                    arrivals.send(Instant::now()).ok();
                }
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
            }
        }
    }
}

pub(crate) async fn idle(lab: &mut Lab) -> Result<()> {
    let mut stopwatch = Stopwatch::start().await?;
    let database = lab.prepare(&Setup { tuning: "", ..Setup::trigger(&stopwatch.url, "") }).await?;
    let _engine = lab.engine()?;
    let result = stopwatch.time(lab, &database, &insert_orders(1)).await?;
    lab.report("From INSERT to request, on an idle engine with the default settings", result);
    Ok(())
}
