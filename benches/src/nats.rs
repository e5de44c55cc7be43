//! A `nats-server` with one stream on disk, which takes the place of the sink.

use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use async_nats::jetstream::{self, stream};
use graphpg_events_pg::throwaway::free_port;

use crate::lab::{Lab, Process, Result, Setup, insert_orders, number, pause};

/// The rate of a drain, timed from the engine's start until the stream has stored the last message.
pub(crate) async fn drain(lab: &Lab, count: usize) -> Result<f64> {
    let (directory, port) = (tempfile::tempdir()?, free_port()?.to_string());
    let mut server = Command::new("nats-server");
    server.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH")?)).stderr(Stdio::null());
    let _server = Process(
        server
            .args(["-js", "-a", "127.0.0.1", "-p", &port, "-sd"])
            .arg(directory.path())
            .spawn()?,
    );
    let url = format!("nats://127.0.0.1:{port}");
    let client = async_nats::ConnectOptions::new().retry_on_initial_connect().connect(&url).await?;
    client.flush().await?;
    let config = stream::Config { name: "orders".into(), ..Default::default() };
    let mut stream = jetstream::new(client).create_stream(config).await?;

    let keys =
        format!("nats: {{ url: '{url}', subject: orders }}, secret: 0123456789abcdef01234567");
    let database = lab.prepare(&Setup { trigger: Some(keys), ..Setup::default() }).await?;
    database.client.batch_execute(&format!("{}; ANALYZE", insert_orders(count))).await?;
    let started = UNIX_EPOCH.elapsed()?.as_secs_f64();
    let engine = lab.engine()?;
    while stream.info().await?.state.messages < count as u64 {
        pause(0.1).await;
    }
    drop(engine);
    let state = &stream.info().await?.state;
    let delivered =
        number(&database, "SELECT count(*) FROM graphpg_events.event WHERE status = 'delivered'")
            .await?;
    if state.messages != count as u64 || delivered != count as f64 {
        return Err("not every event has arrived once, and is recorded as delivered".into());
    }
    Ok(count as f64 / (state.last_timestamp.unix_timestamp_nanos() as f64 / 1e9 - started))
}
