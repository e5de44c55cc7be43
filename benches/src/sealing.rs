//! What sealing costs a drain, and how long a rotation takes.

use std::time::Instant;

use graphpg_events_pg::connect::Connection;

use crate::drains::measure;
use crate::lab::{Lab, Setup, number, pause};
use crate::sink::Sink;
use crate::{Result, median, per_second};

const FIRST_KEY: &str = "encryption_keys: [dGhlIGZpcnN0IGtleSBvZiB0aGUgYmVuY2htYXJrISE=],";
const BOTH_KEYS: &str = "encryption_keys: [dGhlIG5leHQga2V5IG9mIHRoZSBiZW5jaG1hcmshISE=, dGhlIGZpcnN0IGtleSBvZiB0aGUgYmVuY2htYXJrISE=],";

pub(crate) async fn sealing(lab: &mut Lab) -> Result<()> {
    let (mut rates, mut shares) = (Vec::new(), Vec::new());
    // The difference is small, so it takes more rounds than other parts do, and each side goes first in turn.
    for round in 0..2 * lab.rounds() - 1 {
        let mut pair = [0.0; 2];
        for side in [round % 2, 1 - round % 2] {
            pair[side] = drain(lab, ["", FIRST_KEY][side]).await?;
        }
        eprintln!("clear {:.0}, sealed {:.0}", pair[0], pair[1]);
        rates.push(pair[1]);
        shares.push(pair[1] / pair[0]);
    }
    lab.report(
        "Messages to 10,000 sealed endpoints",
        format!("{}, {:.2} of the rate in the clear", per_second(median(&rates)), median(&shares)),
    );
    rotation(lab).await
}

/// Makes endpoints that have a credential of each kind, and seals them if there are `keys`.
async fn prepare(lab: &Lab, keys: &'static str, url: &str, endpoints: usize) -> Result<Connection> {
    let database = lab.prepare(&Setup { webhooks: Some(keys), ..Setup::default() }).await?;
    let create = format!(
        r#"SELECT count(graphpg_events.create_endpoint('tenant-' || g, '{}', headers => '{{"x-api-key": "0123456789abcdef"}}'))
        FROM generate_series(0, {endpoints} - 1) g"#,
        url.replace("//", "//user:password@")
    );
    database.client.batch_execute(&create).await?;
    lab.run(&["run", "--once"])?;
    database.client.batch_execute("VACUUM graphpg_events.endpoint").await?;
    Ok(database)
}

async fn drain(lab: &Lab, keys: &'static str) -> Result<f64> {
    let (sink, endpoints, count) = (Sink::start(0).await?, lab.scaled(10_000), lab.scaled(200_000));
    let database = prepare(lab, keys, &sink.url(), endpoints).await?;
    let send = format!(
        "SELECT count(graphpg_events.send('tenant-' || g % {endpoints}, 'invoice.paid', jsonb_build_object('number', g, 'note', repeat('n', 200))))
        FROM generate_series(1, {count}) g"
    );
    database.client.batch_execute(&send).await?;
    Ok(measure(&database, &sink, count, || Ok(vec![lab.engine()?])).await?.rate)
}

async fn rotation(lab: &mut Lab) -> Result<()> {
    let database = prepare(lab, FIRST_KEY, "https://example.com/", lab.scaled(100_000)).await?;
    let former: String = database
        .client
        .query_one("SELECT id FROM graphpg_events.sealing_key", &[])
        .await?
        .try_get(0)?;
    lab.configure(&Setup { webhooks: Some(BOTH_KEYS), ..Setup::default() })?;
    let (started, _engine, mut longest) = (Instant::now(), lab.engine()?, 0.0_f64);
    let is_left = format!(
        "SELECT EXISTS (SELECT FROM graphpg_events.endpoint WHERE key_ids = '{{{former}}}')::integer"
    );
    let oldest = "SELECT coalesce(extract(epoch FROM max(now() - xact_start)), 0) FROM pg_stat_activity WHERE backend_type = 'client backend'";
    while number(&database, &is_left).await? > 0.0 {
        for _ in 0..20 {
            longest = longest.max(number(&database, oldest).await?);
            pause(0.02).await;
        }
    }
    lab.report(
        "Moving 100,000 endpoints to a new key",
        format!(
            "{:.0} s. The longest transaction seen took {longest:.2} s.",
            started.elapsed().as_secs_f64()
        ),
    );
    Ok(())
}
