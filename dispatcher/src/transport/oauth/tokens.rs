//! This file keeps a token until shortly before it expires, or until a receiver refuses it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use graphpg_events_http::{Client, Cooldown, Failure, Header, StatusCode};
use tokio::sync::Mutex;

use super::grant::{Grant, GrantError, OAuth2, request_grant};
use crate::masking::Credentials;
use crate::transport::error::SendError;

/// A token is replaced a fifth of its life early, or this long if that is less.
const LONGEST_MARGIN: Duration = Duration::from_secs(60);
/// A token serves for at least this long, whatever its endpoint or a receiver says of it.
const SHORTEST_USE: Duration = Duration::from_millis(500);
/// Once a new token has not cured a 403, no other is fetched for one for this long. Providers charge for
/// tokens, and such a receiver forbids the event itself.
const FORBIDDEN_FOR: Duration = Duration::from_secs(60);

pub(crate) struct Token {
    pub header: Header,
    /// What a stored reply must not repeat.
    pub credentials: Credentials,
    fetched_at: Instant,
    /// This is absent if its endpoint did not say when it expires.
    life: Option<Life>,
    /// Whether it was fetched because a receiver refused the one before.
    follows_refusal: bool,
    was_accepted: AtomicBool,
    was_forbidden_when_new: AtomicBool,
}

#[derive(Clone, Copy)]
struct Life {
    replaced_at: Instant,
    expires_at: Instant,
}

impl Token {
    fn new(grant: Grant, requested_at: Instant, follows_refusal: bool) -> Self {
        let fetched_at = Instant::now();
        let life = grant.expires_in.and_then(|length| {
            let expires_at = requested_at.checked_add(length)?;
            let early = expires_at - (length / 5).min(LONGEST_MARGIN);
            Some(Life { replaced_at: early.max(fetched_at + SHORTEST_USE), expires_at })
        });
        let mut credentials = Credentials::default();
        credentials.add_header(grant.header.name(), grant.header.value());
        Self {
            header: grant.header,
            credentials,
            fetched_at,
            life,
            follows_refusal,
            was_accepted: AtomicBool::new(false),
            was_forbidden_when_new: AtomicBool::new(false),
        }
    }

    /// Whether a reply with this status is a reason to try another token. If it is not, the token counts
    /// as accepted.
    pub(crate) fn is_refused_by(&self, status: StatusCode) -> bool {
        match status {
            StatusCode::UNAUTHORIZED => true,
            StatusCode::FORBIDDEN => {
                !self.was_forbidden_when_new.load(Ordering::Relaxed)
                    || self.fetched_at.elapsed() >= FORBIDDEN_FOR
            }
            _ => {
                self.was_accepted.store(true, Ordering::Relaxed);
                false
            }
        }
    }

    /// Notes the reply to a request that was repeated with this token.
    pub(crate) fn note_second_try(&self, status: StatusCode) {
        if self.is_refused_by(status) && status == StatusCode::FORBIDDEN {
            self.was_forbidden_when_new.store(true, Ordering::Relaxed);
        }
    }
}

/// The source of the tokens for one set of credentials. Every thread shares it.
pub(crate) struct Tokens {
    settings: OAuth2,
    /// A fetch holds this lock, so that the requests which wait for it share its result.
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    token: Option<Arc<Token>>,
    was_refused: bool,
    failure: Option<Cooldown>,
}

impl Latest {
    fn token_before(&self, end: fn(Life) -> Instant) -> Option<Arc<Token>> {
        self.token.clone().filter(|token| token.life.is_none_or(|life| Instant::now() < end(life)))
    }
}

impl Tokens {
    pub(crate) fn new(settings: OAuth2) -> Self {
        Self { settings, latest: Mutex::default() }
    }

    pub(crate) async fn current(
        &self,
        client: &Client,
        timeout: Duration,
    ) -> Result<Arc<Token>, SendError> {
        let mut latest = self.latest.lock().await;
        if let Some(token) = latest.token_before(|life| life.replaced_at) {
            return Ok(token);
        }
        let failure = match latest.failure.take().filter(|failure| !failure.is_over()) {
            Some(failure) => failure,
            None => match self.fetch(client, timeout, latest.was_refused).await {
                Ok(token) => {
                    let token = Arc::new(token);
                    *latest = Latest { token: Some(token.clone()), ..Latest::default() };
                    return Ok(token);
                }
                Err(SendError::Intermediary(failure)) => failure,
                Err(shortage) => return Err(shortage),
            },
        };
        latest.failure = Some(failure.clone());
        // The old token still serves until it expires.
        latest.token_before(|life| life.expires_at).ok_or(SendError::Intermediary(failure))
    }

    /// Returns a token in place of one that a receiver has refused. A receiver that refuses every token
    /// must not cause a fetch for each request, so a replacement is not replaced at once. If nobody has
    /// accepted it, there is then no token to try.
    pub(crate) async fn replace(
        &self,
        refused: &Arc<Token>,
        client: &Client,
        timeout: Duration,
    ) -> Result<Option<Arc<Token>>, SendError> {
        if refused.follows_refusal && refused.fetched_at.elapsed() < SHORTEST_USE {
            if !refused.was_accepted.load(Ordering::Relaxed) {
                return Ok(None);
            }
            tokio::time::sleep_until((refused.fetched_at + SHORTEST_USE).into()).await;
        }
        let mut latest = self.latest.lock().await;
        if latest.token.take_if(|token| Arc::ptr_eq(token, refused)).is_some() {
            latest.was_refused = true;
        }
        drop(latest);
        self.current(client, timeout).await.map(Some)
    }

    async fn fetch(
        &self,
        client: &Client,
        timeout: Duration,
        follows_refusal: bool,
    ) -> Result<Token, SendError> {
        let requested_at = Instant::now();
        match request_grant(&self.settings, client, timeout).await {
            Ok(grant) => Ok(Token::new(grant, requested_at, follows_refusal)),
            Err(GrantError::NoReply(Failure::Shortage(shortage))) => {
                Err(SendError::Shortage(shortage))
            }
            Err(cause) => Err(SendError::Intermediary(Cooldown::start(format!(
                "the OAuth2 token endpoint gave no token: {cause}"
            )))),
        }
    }
}
