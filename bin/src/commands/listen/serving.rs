//! Without `--from`, `listen` serves an address, and prints the requests that it receives.

use std::pin::pin;

use graphpg_events_admin::text::count;
use graphpg_events_config::Secrets;
use graphpg_events_signer::Secret;

use crate::cli::Options;
use crate::commands::receiver::{Receiver, receive};
use crate::commands::signals::stop_signal;
use crate::error::Error;

pub(super) async fn serve(options: &Options, given: &[String]) -> Result<(), Error> {
    let mut stop = pin!(stop_signal()?);
    let secrets = if given.is_empty() { secrets_in_file(options)? } else { parse_secrets(given)? };
    let known = count(secrets.len() as u64, "secret");
    let address = options.listen.unwrap_or(([127, 0, 0, 1], 9000).into());
    let Receiver { address, mut arrivals } = receive(address, secrets)?;
    tracing::info!("listening on http://{address}, and verifying with {known}");
    loop {
        tokio::select! {
            Some(arrival) = arrivals.recv() => arrival.print()?,
            () = &mut stop => return Ok(()),
        }
    }
}

fn secrets_in_file(options: &Options) -> Result<Vec<Secret>, Error> {
    let config = options.load_or_default(Secrets::Needed)?;
    let destinations = config.dispatcher.destinations.values();
    Ok(destinations.flat_map(|destination| destination.route.secrets.clone()).collect())
}

fn parse_secrets(texts: &[String]) -> Result<Vec<Secret>, Error> {
    let secrets: Result<Vec<Secret>, _> = texts.iter().map(|text| text.parse()).collect();
    secrets.map_err(|error| Error::WrongCall(format!("--secret: {error}")))
}
