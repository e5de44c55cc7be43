//! What the application pays.

use std::time::Instant;

use crate::lab::{Lab, Setup, insert_orders, number, pause};
use crate::sink::Sink;
use crate::{Result, median, per_second};

pub(crate) const INSERT_ONE: &str = "INSERT INTO orders (customer, status, total, note) VALUES ('customer', 'new', 1, repeat('n', 100))";

/// A pgbench command that repeats one statement for some seconds.
pub(crate) fn pgbench(
    lab: &Lab,
    statement: &str,
    clients: usize,
    seconds: usize,
) -> Result<std::process::Command> {
    let script = lab.postgres.directory().join("script.sql");
    std::fs::write(&script, statement)?;
    let mut pgbench = lab.postgres.program("pgbench");
    pgbench.args([
        "--no-vacuum",
        "--protocol=prepared",
        &format!("--client={clients}"),
        &format!("--time={}", lab.scaled(seconds)),
    ]);
    pgbench.arg("--file").arg(script).arg(lab.url("bench"));
    Ok(pgbench)
}

fn rate(pgbench: &mut std::process::Command) -> Result<f64> {
    let output = pgbench.output()?;
    let report = String::from_utf8(output.stdout)?;
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate.ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())?.parse()?)
}

pub(crate) async fn notify(lab: &mut Lab) -> Result<()> {
    let mut rates = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..3 {
        for (mode, rates) in ["auto", "always", "off"].into_iter().zip(&mut rates) {
            let sink = Sink::start(0).await?;
            let database = lab
                .prepare(&Setup::trigger(&sink.url(), "").delivery(&format!("notify: {mode}")))
                .await?;
            let _engine = lab.engine()?;
            pause(0.5).await;
            rates.push(rate(
                pgbench(lab, INSERT_ONE, 32, 6)?
                    .env("PGOPTIONS", "-c commit_delay=1000 -c commit_siblings=0"),
            )?);
            let written = number(&database, "SELECT count(*) FROM orders").await? as usize;
            sink.wait_for(written).await?;
            sink.last_arrival(written).await?;
        }
    }
    let [auto, always, off] = rates.map(|rates| median(&rates));
    let ratios = format!("{:.1} × `always`, {:.2} of `off`", auto / always, auto / off);
    lab.report(
        "32 writers with a 1 ms flush, `notify: auto`",
        format!("{}, {ratios}", per_second(auto)),
    );
    Ok(())
}

/// With no engine running, so that this is the cost of capture alone.
pub(crate) async fn writes(lab: &mut Lab) -> Result<()> {
    let rows = lab.scaled(200_000);
    let mut figures = Vec::new();
    for setup in [Setup::default(), Setup::trigger("http://127.0.0.1:1/", "")] {
        let database = lab.prepare(&setup).await?;
        let bulk = async |statement: &str| -> Result<f64> {
            let started = Instant::now();
            database.client.batch_execute(statement).await?;
            Ok(rows as f64 / started.elapsed().as_secs_f64())
        };
        let (insert, update) =
            (bulk(&insert_orders(rows)).await?, bulk("UPDATE orders SET status = 'paid'").await?);
        figures.push([rate(&mut pgbench(lab, INSERT_ONE, 8, 5)?)?, insert, update]);
    }
    for (index, measure) in
        ["Single-row inserts by 8 writers", "Rows of a bulk insert", "Rows of a bulk update"]
            .into_iter()
            .enumerate()
    {
        lab.report(
            measure,
            format!(
                "{} with capture, {} without",
                per_second(figures[1][index]),
                per_second(figures[0][index])
            ),
        );
    }

    let database = lab.prepare(&Setup::webhooks()).await?;
    let endpoints = "SELECT count(graphpg_events.create_endpoint(g::text, 'http://127.0.0.1:1/')) FROM generate_series(1, 1000) g";
    database.client.batch_execute(endpoints).await?;
    let send = "\\set tenant random(1, 1000)\nSELECT message_id FROM graphpg_events.send(:tenant, 'e', '{\"id\": 1}', gen_random_uuid()::text)";
    let sends = rate(&mut pgbench(lab, send, 8, 5)?)?;
    lab.report("`send()` calls by 8 writers, with a key and one endpoint", per_second(sends));
    Ok(())
}
