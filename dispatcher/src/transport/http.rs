//! The transport to a URL makes one request of each message, and tells from the reply whether it was delivered.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use graphpg_events_filter::Filter;
use graphpg_events_http::{Client, Keep, ProxyClient, Reply, Request, Target};
use graphpg_events_outbox::{ErrorCode, EventError};
use serde::de::IgnoredAny;

use super::error::{Refusal, SendError};
use super::interface::{Message, Sent, Transport};
use super::oauth::{Token, Tokens};
use crate::masking::{Credentials, LOOKAHEAD, masked};

/// How much of a failure's body is stored.
pub const KEPT_BYTES: usize = 1024;
/// How much of a reply is read for `reply_must_match`.
const MATCHED_BYTES: usize = 4 << 20;

pub(crate) struct Http {
    pub client: Arc<Client>,
    /// Where its requests get their OAuth2 token, if they need one.
    pub tokens: Option<Arc<Tokens>>,
    pub reply_must_match: Option<Arc<Filter>>,
}

impl Transport for Http {
    fn bytes_per_call(&self) -> usize {
        0
    }

    fn send<'a>(
        &'a self,
        messages: &'a [Message],
        timeout: Duration,
    ) -> LocalBoxFuture<'a, Vec<Sent>> {
        Box::pin(async move {
            let mut results = Vec::with_capacity(messages.len());
            for message in messages {
                results.push(self.deliver(message, timeout).await);
            }
            results
        })
    }
}

impl Http {
    async fn deliver(&self, message: &Message, timeout: Duration) -> Sent {
        let Some(target) = &message.route.target else {
            unreachable!("only the route to a queue has no URL");
        };
        let (reply, token) = match &self.tokens {
            // The box keeps the requests of other destinations small.
            Some(tokens) => {
                let requesting = self.request_with_token(tokens, message, target, timeout);
                Box::pin(requesting).await.map(|(reply, token)| (reply, Some(token)))?
            }
            None => (self.request(message, target, None, timeout).await?, None),
        };
        let forwarder = self.client.forwarder(target);
        let Some(error) = self.fault_in(&reply, forwarder.is_some()) else {
            return Ok(Some(reply.status.as_u16()));
        };
        let mut of_proxy = Credentials::default();
        if let Some(value) = forwarder.and_then(ProxyClient::authorization) {
            of_proxy.add_header("proxy-authorization", value);
        }
        let credentials = [&message.route.credentials, &of_proxy]
            .into_iter()
            .chain(token.as_ref().map(|token| &token.credentials));
        Err(SendError::Refused(Box::new(Refusal {
            error,
            status: reply.status.as_u16(),
            retry_after: reply.retry_after,
            body: masked(&reply.body, KEPT_BYTES, credentials),
        })))
    }

    async fn request(
        &self,
        message: &Message,
        target: &Target,
        token: Option<&Token>,
        timeout: Duration,
    ) -> Result<Reply, SendError> {
        let with_token =
            token.map(|token| [&message.headers, std::slice::from_ref(&token.header)].concat());
        let request = Request {
            method: &message.route.method,
            target,
            headers: with_token.as_deref().unwrap_or(&message.headers),
            body: message.body.as_ref(),
        };
        let keep = match self.reply_must_match {
            Some(_) => Keep::OfAny(MATCHED_BYTES),
            None => Keep::OfFailure(KEPT_BYTES + LOOKAHEAD),
        };
        Ok(self.client.deliver(&request, timeout, keep).await?)
    }

    /// A token can be revoked before it expires, so a refusal gets one more try with a new one. RFC 6750
    /// has a receiver answer 401 then, but some answer 403.
    async fn request_with_token(
        &self,
        tokens: &Tokens,
        message: &Message,
        target: &Target,
        timeout: Duration,
    ) -> Result<(Reply, Arc<Token>), SendError> {
        let first = tokens.current(&self.client, timeout).await?;
        let reply = self.request(message, target, Some(&first), timeout).await?;
        if !first.is_refused_by(reply.status) {
            return Ok((reply, first));
        }
        let Some(second) = tokens.replace(&first, &self.client, timeout).await? else {
            return Ok((reply, first));
        };
        let reply = self.request(message, target, Some(&second), timeout).await?;
        second.note_second_try(reply.status);
        Ok((reply, second))
    }

    /// Says why a reply is no acknowledgement, unless it is one.
    fn fault_in(&self, reply: &Reply, is_forwarded: bool) -> Option<EventError> {
        let more = if reply.status.is_success() {
            mismatch(self.reply_must_match.as_ref()?, &reply.body)?
        } else if reply.status.is_redirection() {
            ", and redirects are not followed: use the final URL"
        } else {
            ""
        };
        // A tenant is not to learn that there is a proxy.
        let (who, code) = if is_forwarded {
            ("the receiver or the proxy", ErrorCode::Internal)
        } else {
            ("the receiver", ErrorCode::HttpStatus)
        };
        Some(EventError {
            code,
            text: format!("{who} answered HTTP {}{more}", reply.status.as_u16()),
        })
    }
}

fn mismatch(filter: &Filter, body: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(body);
    if serde_json::from_str::<IgnoredAny>(&text).is_err() {
        Some(", but `reply_must_match` needs a body that is JSON, of up to 4 MiB")
    } else if !filter.matches(&text) {
        Some(", but its body does not match `reply_must_match`")
    } else {
        None
    }
}
