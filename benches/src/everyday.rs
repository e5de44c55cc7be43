//! What an ordinary day costs the database: the CPU time of the engine's own backends for each event, while
//! writers raise single events at a steady rate.

use std::collections::HashMap;
use std::process::Stdio;

use graphpg_events_pg::connect::Connection;

use crate::lab::{Lab, Setup, number, until_zero};
use crate::sink::Sink;
use crate::writers::{INSERT_ONE, SEND, create_endpoints, pgbench};
use crate::{Result, median};

const EVENTS: &str = "SELECT count(*) FROM graphpg_events.event";
const PENDING: &str = "SELECT count(*) FROM graphpg_events.event WHERE status = 'pending'";
/// The engine first runs for this long under the same load, so that its connections and plans are warm.
const WARM_UP_SECONDS: usize = 3;

pub(crate) async fn everyday(lab: &mut Lab) -> Result<()> {
    for (kind, statement) in
        [("a row change", INSERT_ONE), ("a message to one of 1,000 tenants", SEND)]
    {
        for (rate, seconds) in [(10, 20), (100, 8), (1000, 6)] {
            let (mut costs, mut ratios) = (Vec::new(), Vec::new());
            for _ in 0..lab.rounds() {
                let released = lab
                    .with_the_release(async |lab| cost(lab, statement, rate, seconds).await)
                    .await?;
                let today = cost(lab, statement, rate, seconds).await?;
                costs.push(today);
                ratios.push(today / released);
            }
            lab.report(
                &format!("The database's CPU for {kind}, at {rate} a second"),
                format!(
                    "{:.0} us, {:.2} of that of release 0.2.0",
                    median(&costs),
                    median(&ratios)
                ),
            );
        }
    }
    Ok(())
}

/// Returns the microseconds for each event, with the default settings.
async fn cost(lab: &Lab, statement: &str, rate: usize, seconds: usize) -> Result<f64> {
    let sink = Sink::start(0).await?;
    let setup = Setup { webhooks: Some(""), tuning: "", ..Setup::trigger(&sink.url(), "") };
    let database = lab.prepare(&setup).await?;
    database.client.batch_execute(&create_endpoints(&sink.url())).await?;
    let _engine = lab.engine()?;
    let write = async |seconds| -> Result<f64> {
        let mut writers = pgbench(lab, statement, 4, seconds)?;
        writers.arg(format!("--rate={rate}")).stdout(Stdio::null()).status()?;
        let written = number(&database, EVENTS).await?;
        sink.wait_for(written as usize).await?;
        until_zero(&database, PENDING).await?;
        Ok(written)
    };
    let events_before = write(WARM_UP_SECONDS).await?;
    let before = cpu_of_backends(&database).await?;
    let events = write(seconds).await?;
    let after = cpu_of_backends(&database).await?;
    sink.last_arrival(events as usize).await?;
    if before.keys().any(|pid| !after.contains_key(pid)) {
        return Err("a backend has ended, and its CPU time is lost".into());
    }
    Ok((after.values().sum::<f64>() - before.values().sum::<f64>()) / (events - events_before))
}

/// The microseconds that each of the engine's backends has run for. Needs Linux.
async fn cpu_of_backends(database: &Connection) -> Result<HashMap<i32, f64>> {
    let backends = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND backend_type = 'client backend' AND application_name <> 'pgbench'";
    let mut times = HashMap::new();
    for row in database.client.query(backends, &[]).await? {
        let pid: i32 = row.try_get("pid")?;
        let statistics = std::fs::read_to_string(format!("/proc/{pid}/schedstat"))?;
        let nanoseconds: f64 = statistics.split(' ').next().unwrap_or_default().parse()?;
        times.insert(pid, nanoseconds / 1000.0);
    }
    Ok(times)
}
