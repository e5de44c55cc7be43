//! What filters, versions and debouncing cost.

use std::time::Instant;

use crate::drains::measure;
use crate::lab::{Lab, Setup, insert_orders, number, until_zero};
use crate::sink::Sink;
use crate::{Result, median, per_second};

/// Every message matches it, so that the same requests are made.
const FILTER: &str = r#"filter => '{"total": {"$gte": 0}, "status": "paid", "currency": {"$neq": "XXX"},
    "customer": {"country": {"$in": ["DE", "FR"]}}, "number": {"$startsWith": "in_"}}'"#;
const VERSIONS: &str = "versions: { old: { transform: \"SELECT jsonb_build_object('event', event -> 'type', 'object', event -> 'data')\" } },";

pub(crate) async fn messages(lab: &mut Lab) -> Result<()> {
    for (name, endpoints) in [("one endpoint", 1), ("10,000 endpoints", lab.scaled(10_000))] {
        let choices =
            [("a filter of five fields", FILTER), ("a version's transform", "version => 'old'")];
        let mut rounds = [Vec::new(), Vec::new()];
        for _ in 0..lab.rounds() {
            let plain = drain(lab, endpoints, "filter => NULL").await?;
            for ((_, argument), rounds) in choices.iter().zip(&mut rounds) {
                rounds.push((drain(lab, endpoints, argument).await?, plain));
            }
        }
        for ((choice, _), rounds) in choices.iter().zip(rounds) {
            let rate = median(&Vec::from_iter(rounds.iter().map(|(rate, _)| *rate)));
            let share = median(&Vec::from_iter(rounds.iter().map(|(rate, plain)| rate / plain)));
            lab.report(
                &format!("Messages to {name}, with {choice}"),
                format!("{}, {share:.2} of the rate without", per_second(rate)),
            );
        }
    }
    burst(lab).await
}

/// `argument` is the last one of `create_endpoint`.
async fn drain(lab: &Lab, endpoints: usize, argument: &str) -> Result<f64> {
    let (sink, count) = (Sink::start(0).await?, lab.scaled(200_000));
    let database = lab.prepare(&Setup { webhooks: Some(VERSIONS), ..Setup::default() }).await?;
    let fill = format!(
        "SELECT count(graphpg_events.create_endpoint('tenant-' || g, '{}', {argument})) FROM generate_series(0, {endpoints} - 1) g;
        SELECT count(graphpg_events.send('tenant-' || g % {endpoints}, 'invoice.paid', jsonb_build_object(
            'number', 'in_' || g, 'total', (g / 7.0)::numeric(12, 2)::text, 'status', 'paid', 'currency', 'EUR',
            'customer', jsonb_build_object('id', g, 'country', 'FR'), 'note', repeat('n', 200))))
        FROM generate_series(1, {count}) g",
        sink.url()
    );
    database.client.batch_execute(&fill).await?;
    Ok(measure(&database, &sink, count, || Ok(vec![lab.engine()?])).await?.rate)
}

/// Changes each of 100 rows many times, as fast as one writer can, beside a running engine.
async fn burst(lab: &mut Lab) -> Result<()> {
    let (sink, updates) = (Sink::start(0).await?, lab.scaled(1000) - 1);
    let setup = Setup::trigger(&sink.url(), "ordered_by: [id], debounce: 5s");
    let database = lab.prepare(&Setup { tuning: "", ..setup }).await?;
    let _engine = lab.engine()?;
    let started = Instant::now();
    database.client.batch_execute(&insert_orders(100)).await?;
    for _ in 0..updates {
        database.client.batch_execute("UPDATE orders SET total = total + 1").await?;
    }
    let written = started.elapsed().as_secs_f64();
    until_zero(&database, "SELECT count(*) FROM graphpg_events.event WHERE status = 'pending'")
        .await?;
    let ended = started.elapsed().as_secs_f64();
    let requests = number(&database, "SELECT count(*) FROM graphpg_events.attempt").await? as usize;
    sink.last_arrival(requests).await?;
    lab.report(
        "100,000 changes to 100 rows, with `debounce: 5s`",
        format!("{requests} requests. The writes took {written:.1} s, and all had ended after {ended:.1} s."),
    );
    Ok(())
}
