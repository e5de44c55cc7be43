//! `listen --from` adds a temporary endpoint at a sender, and fetches from it. It needs no file and no database, because
//! it is run by the sender's customers.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use graphpg_events_config::variable;
use graphpg_events_http::Target;
use graphpg_events_signer::Secret;
use url::Url;

use super::forwarding::Forwarder;
use super::sender::{CallError, Endpoint, Fetched, Handled, Sender};
use crate::cli::ListenOptions;
use crate::commands::receiver::{Signature, check_signature, print_request};
use crate::commands::signals::stop_signal;
use crate::error::Error;
use crate::output::{line, say};

const TOKEN_VARIABLE: &str = "GRAPHPG_PORTAL_TOKEN";
/// The requests of one answer are passed on one after another.
const LIMIT: usize = 5;
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(10);

struct Session {
    sender: Sender,
    forwarder: Option<Forwarder>,
    endpoint: Endpoint,
    /// The sender may not have these yet.
    results: Vec<Handled>,
}

pub(super) async fn fetch(from: &str, options: &ListenOptions) -> Result<(), Error> {
    let mut stop = pin!(stop_signal()?);
    let sender = Sender::new(read_target("--from", from)?.url)?;
    let token = read_token(from, options.token.clone())?;
    let forwarder = match &options.forward_to {
        Some(url) => Some(Forwarder::new(read_target("--forward-to", url)?)?),
        None => None,
    };
    if options.secret.len() > 1 {
        return Err(Error::WrongCall(
            "with --from, --secret is the new endpoint's: give it once".into(),
        ));
    }
    let endpoint = sender
        .add_endpoint(&token, &options.types, options.secret.first())
        .await
        .map_err(|error| {
            let cause = match error {
                _ if error.is_unauthorized() => {
                    "the token is wrong or has expired: copy the command from the portal again"
                        .into()
                }
                error => error.to_string(),
            };
            Error::Refused(format!("cannot add an endpoint at {}: {cause}", sender.origin()))
        })?;

    let mut session = Session { sender, forwarder, endpoint, results: Vec::new() };
    let result = tokio::select! {
        Err(error) = session.run() => Err(error),
        () = &mut stop => Ok(()),
    };
    // A second signal does not wait for a sender that is away.
    tokio::select! {
        () = session.end() => {}
        () = stop_signal()? => {}
    }
    result
}

/// People leave the scheme out, and then mean plain HTTP only for their own machine.
fn read_target(flag: &str, text: &str) -> Result<Target, Error> {
    let text = text.trim();
    let scheme = match flag {
        _ if text.contains("://") => "",
        "--from" if !text.starts_with("localhost") && !text.starts_with("127.") => "https://",
        _ => "http://",
    };
    let url = Url::parse(&format!("{scheme}{text}")).ok();
    // A port alone would be read as an address.
    let url =
        url.filter(|url| matches!(url.scheme(), "http" | "https") && text.parse::<u32>().is_err());
    url.and_then(Target::new).ok_or_else(|| {
        Error::WrongCall(format!(
            "{flag} is not an http(s) URL: write it as http://host[:port]/path"
        ))
    })
}

/// A whole link to the portal will do, as the token or as the address.
fn read_token(from: &str, given: Option<String>) -> Result<String, Error> {
    let in_link = |text: &str| text.rsplit_once("token=").map(|(_, token)| token.to_owned());
    let token = given.or_else(|| in_link(from)).or_else(|| variable(TOKEN_VARIABLE));
    let token = token.map(|token| in_link(&token).unwrap_or(token).trim().to_owned());
    token.filter(|token| token.starts_with("portal_")).ok_or_else(|| {
        Error::WrongCall(format!(
            "--from needs a portal token, which starts with portal_: give it as --token or in {TOKEN_VARIABLE}"
        ))
    })
}

impl Session {
    async fn run(&mut self) -> Result<Infallible, Error> {
        let Endpoint { id, secret } = &self.endpoint;
        let action = self
            .forwarder
            .as_ref()
            .map_or("printed".into(), |to| format!("printed, and passed on to {}", to.shown()));
        say!(
            "Added the endpoint {} at {}. Its secret is {}",
            line(id),
            self.sender.origin(),
            line(secret)
        )?;
        say!("Each webhook is {action}. Press Ctrl-C to stop, and to remove the endpoint.\n")?;
        let secrets: [Secret; 1] = [secret
            .parse()
            .map_err(|error| Error::Refused(format!("the sender's secret is invalid: {error}")))?];
        loop {
            let answer = self.poll().await?;
            self.results.clear();
            for fetched in answer {
                self.handle(fetched, &secrets).await?;
            }
        }
    }

    /// Goes on trying for as long as the sender is away.
    async fn poll(&self) -> Result<Vec<Fetched>, Error> {
        let (origin, mut backoff) = (self.sender.origin(), MIN_BACKOFF);
        loop {
            match self.sender.poll(&self.endpoint, &self.results, LIMIT).await {
                Ok(answer) if backoff == MIN_BACKOFF => return Ok(answer),
                Ok(answer) => {
                    tracing::info!("can fetch from {origin} again");
                    return Ok(answer);
                }
                Err(error) if error.is_unauthorized() => {
                    return Err(Error::Refused(
                        "the endpoint has been deleted, or has a new secret: run the command again"
                            .into(),
                    ));
                }
                Err(error) if !error.is_passing() => {
                    return Err(Error::Refused(format!("cannot fetch from {origin}: {error}")));
                }
                Err(error) if backoff == MIN_BACKOFF => {
                    tracing::warn!("cannot fetch from {origin}, so trying again: {error}")
                }
                Err(_) => {}
            }
            actix_rt::time::sleep(backoff).await;
            backoff = (2 * backoff).min(MAX_BACKOFF);
        }
    }

    async fn handle(&mut self, fetched: Fetched, secrets: &[Secret]) -> Result<(), Error> {
        let header = |name: &str| fetched.headers.get(name).map_or("", String::as_str);
        let signature = check_signature(secrets, header, fetched.body.as_bytes());
        print_request("fetched", header("webhook-id"), &signature, fetched.body.as_bytes())?;
        let own_result =
            |status| Handled { receipt: fetched.receipt.clone(), status, response: String::new() };
        match (&signature, &self.forwarder) {
            (Signature::Rejected(_), _) => self.results.push(own_result(401)),
            (_, None) => self.results.push(own_result(204)),
            (_, Some(forwarder)) => {
                let (result, words) = forwarder.forward(&fetched).await;
                self.results.push(result);
                say!("{}\n", line(&words))?;
            }
        }
        Ok(())
    }

    async fn end(&self) {
        let end = async {
            if !self.results.is_empty() {
                self.sender.poll(&self.endpoint, &self.results, 0).await?;
            }
            self.sender.delete_endpoint(&self.endpoint).await
        };
        match end.await {
            Ok(()) => tracing::info!("removed the endpoint"),
            Err(error) if CallError::is_unauthorized(&error) => {}
            Err(error) => tracing::warn!(
                "cannot remove the endpoint, which goes by itself within an hour: {error}"
            ),
        }
    }
}
