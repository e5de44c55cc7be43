//! `demo`.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_capture::Start;
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::sql::fill;
use tokio::sync::mpsc::Receiver;

use super::listen::{Arrival, receive};
use super::{new_secret, parse_own, stop_signal};
use crate::cli::{Mode, Options};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::say;
use graphpg_events_pg::throwaway::Postgres;

const TABLE: &str = "CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer text NOT NULL,
    status text NOT NULL DEFAULT 'new', total numeric(12, 2), card_token text)";
const ENDPOINTS: &str =
    "SELECT @schema@.create_endpoint('acme', $1 || '/acme/everything', NULL, $2),
    @schema@.create_endpoint('acme', $1 || '/acme/invoices', ARRAY['invoice.paid'], $2)";

/// What happens, its SQL, and how many requests that causes.
const STEPS: &[(&str, &str, usize)] = &[
    (
        "A row is inserted. The card token is omitted.",
        "INSERT INTO orders (customer, total, card_token) VALUES ('acme', 19.90, 'tok_1')",
        1,
    ),
    (
        "It is updated, and its customer is told too, with fewer columns.",
        "UPDATE orders SET status = 'paid'",
        2,
    ),
    ("A transaction rolls back, so nothing is sent.", "BEGIN; DELETE FROM orders; ROLLBACK", 0),
    ("The row is deleted.", "DELETE FROM orders", 1),
    (
        "The tenant acme gets a message at both its endpoints.",
        r#"SELECT graphpg_events.send('acme', 'invoice.paid', '{"invoiceId": "in_9"}')"#,
        2,
    ),
    (
        "A one-off event is scheduled for a second from now.",
        r#"SELECT graphpg_events.schedule('reminder', now() + '1 second', '{"order": 1}')"#,
        1,
    ),
];

pub(super) async fn demo(options: &Options, once: bool) -> Result<(), Error> {
    let mut stop = pin!(stop_signal()?);
    say!("Starting a throw-away PostgreSQL, a verifying receiver and the engine.\n")?;
    let postgres = Postgres::start("fsync = off")?;
    let secret = new_secret();
    let (address, mut arrivals) = receive(
        options.listen.unwrap_or(([127, 0, 0, 1], 0).into()),
        secret.parse().into_iter().collect(),
    )?;
    let receiver = format!("http://127.0.0.1:{}", address.port());
    let config = parse_own(&fill(
        include_str!("demo.yaml"),
        &[("receiver", &receiver), ("secret", &secret)],
    ))?;
    let target = Target::parse(&postgres.url("postgres"), &|_| None)?;
    let database = Database::new(target.clone(), &config.schema, 1);
    database.query(TABLE, &[]).await?;
    let engine =
        Engine::start(Arc::new(config), target, Mode::Prod, Start::Service, &Default::default())
            .await?;
    database.query(ENDPOINTS, &[&receiver, &secret]).await?;

    let show = async {
        play(&database, &mut arrivals).await?;
        if !once {
            say!(
                "Change `orders` yourself and watch here. Ctrl-C ends the demo and removes it all.\n"
            )?;
            say!("  psql '{}'\n", postgres.url("postgres"))?;
            while let Some(arrival) = arrivals.recv().await {
                arrival.print()?;
            }
        }
        Ok(())
    };
    let result = tokio::select! {
        result = show => result,
        () = &mut stop => Ok(()),
    };
    engine.stop().await;
    result
}

async fn play(database: &Database, arrivals: &mut Receiver<Arrival>) -> Result<(), Error> {
    for (story, sql, requests) in STEPS {
        say!("# {story}\n{sql};\n")?;
        database.session().await?.run_script(sql).await?;
        for _ in 0..*requests {
            let arrival = actix_rt::time::timeout(Duration::from_secs(30), arrivals.recv())
                .await
                .ok()
                .flatten();
            let arrival = arrival.ok_or_else(|| {
                Error::Refused("a request did not arrive within 30 seconds".into())
            })?;
            arrival.print()?;
            if arrival.verdict != Some(Ok(())) {
                return Err(Error::Refused("a signature did not verify".into()));
            }
        }
    }
    Ok(say!(
        "All {} requests arrived, and their signatures verified.",
        STEPS.iter().map(|(.., requests)| requests).sum::<usize>()
    )?)
}
