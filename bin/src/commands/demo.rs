//! This is the command `demo`, which runs the engine on a throw-away PostgreSQL, changes some rows,
//! and prints the requests that arrive.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::sql::fill;
use graphpg_events_pg::throwaway::Postgres;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use tokio::sync::mpsc;

use super::options::parse_built_in;
use super::receiver::{Arrival, Receiver, Signature, receive};
use super::secret::new_secret;
use super::signals::stop_signal;
use crate::cli::{Mode, Options};
use crate::error::Error;
use crate::output::say;
use crate::servers::Servers;
use crate::service::Service;
use crate::setup::Setup;
use crate::telemetry::Telemetry;

const TABLE: &str = "CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer text NOT NULL,
    status text NOT NULL DEFAULT 'new', total numeric(12, 2), card_token text)";

struct Step {
    story: &'static str,
    sql: &'static str,
    /// How many requests it causes.
    requests: usize,
}

const STEPS: &[Step] = &[
    Step {
        story: "A row is inserted. The card token is omitted.",
        sql: "INSERT INTO orders (customer, total, card_token) VALUES ('acme', 19.90, 'tok_1')",
        requests: 1,
    },
    Step {
        story: "It is updated, and its customer is told too, with fewer columns.",
        sql: "UPDATE orders SET status = 'paid'",
        requests: 2,
    },
    Step {
        story: "A transaction rolls back, so nothing is sent.",
        sql: "BEGIN; DELETE FROM orders; ROLLBACK",
        requests: 0,
    },
    Step { story: "The row is deleted.", sql: "DELETE FROM orders", requests: 1 },
    Step {
        story: "The tenant acme gets a message at two of its endpoints.",
        sql: r#"SELECT graphpg_events.send('acme', 'invoice.paid', '{"invoiceId": "in_9"}')"#,
        requests: 2,
    },
    Step {
        story: "Another message reaches one endpoint, and fails at one whose URL is wrong.",
        sql: r#"SELECT graphpg_events.send('acme', 'invoice.overdue', '{"invoiceId": "in_7", "days": 3}')"#,
        requests: 1,
    },
    Step {
        story: "A one-off event is scheduled for a second from now.",
        sql: r#"SELECT graphpg_events.schedule('reminder', now() + '1 second', '{"order": 1}')"#,
        requests: 1,
    },
];

pub(super) async fn demo(options: &Options, once: bool) -> Result<(), Error> {
    let mut stop = pin!(stop_signal()?);
    say!("Starting a throw-away PostgreSQL, a verifying receiver and the engine.\n")?;
    let postgres = Postgres::start("fsync = off")?;
    let secret = new_secret();
    let address = options.listen.unwrap_or(([127, 0, 0, 1], 0).into());
    let Receiver { address, mut arrivals } =
        receive(address, secret.parse().into_iter().collect())?;
    let receiver = format!("http://127.0.0.1:{}", address.port());
    let config = parse_built_in(&fill(
        include_str!("demo.yaml"),
        &[("receiver", &receiver), ("secret", &secret)],
    ))?;
    let target = Target::parse(&postgres.url("postgres"), &|_| None)?;
    let database = Database::new(target.clone(), &config.schema, 1);
    database.query(TABLE, &[]).await?;
    let console_token = new_secret();
    let setup = Setup {
        config: Arc::new(config),
        target: Some(target),
        console_token: Some(console_token.clone()),
        api_tokens: None,
    };
    let servers = Servers::start(&setup, &Telemetry::start(&setup.config)?)?;
    let mut service = Service::start(setup, Mode::Prod, servers, std::future::pending()).await?;
    while !service.follow_readiness().await? {}
    let servers = &service.servers;
    let private_url = format!("http://{}", servers.private_address);
    database.query(include_str!("demo.sql"), &[&receiver, &secret, &private_url]).await?;

    let show = async {
        play(&database, &mut arrivals).await?;
        if !once {
            if let Some(address) = servers.public_address() {
                let sql = "SELECT @schema@.portal_token('acme', '1 day') AS token";
                let token: String = database.query_one(sql, &[]).await?.try_get("token")?;
                say!(
                    "\nThe portal, as the tenant acme sees it:\n\n  http://{address}/portal#token={token}\n"
                )?;
            }
            let token = percent_encode(console_token.as_bytes(), NON_ALPHANUMERIC);
            say!("The console, as you see it:\n\n  {private_url}/console#token={token}\n")?;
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
    service.stop().await;
    result
}

async fn play(database: &Database, arrivals: &mut mpsc::Receiver<Arrival>) -> Result<(), Error> {
    for Step { story, sql, requests } in STEPS {
        say!("# {story}\n{sql};\n")?;
        database.session().await?.run_script(sql).await?;
        for _ in 0..*requests {
            let arrival = actix_rt::time::timeout(Duration::from_secs(30), arrivals.recv()).await;
            let Ok(Some(arrival)) = arrival else {
                return Err(Error::Refused("a request did not arrive within 30 seconds".into()));
            };
            arrival.print()?;
            if !matches!(arrival.signature, Signature::Verified) {
                return Err(Error::Refused("a signature did not verify".into()));
            }
        }
    }
    let requests: usize = STEPS.iter().map(|step| step.requests).sum();
    Ok(say!("All {requests} requests arrived, and their signatures verified.")?)
}
