//! This file gets tokens by the client credentials grant of RFC 6749, and keeps each until shortly
//! before it expires. The `oauth2` crate writes the request and reads the reply, and they travel as a
//! delivery does, with the same proxy and certificates.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use oauth2::basic::{BasicClient, BasicErrorResponse, BasicErrorResponseType, BasicTokenResponse};
use oauth2::{
    ClientId, ClientSecret, HttpRequest, HttpResponse, RequestTokenError, Scope, TokenResponse,
    TokenUrl,
};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::connector::Connector;
use crate::cooldown::Cooldown;
use crate::exchange::{Failure, exchange};
use crate::reply::Keep;
use crate::route::{Route, RouteError};
use crate::shortage::Shortage;

/// A token is replaced a fifth of its life early, or this long if that is less.
const LONGEST_MARGIN: Duration = Duration::from_secs(60);
/// A token serves for at least this long, whatever its endpoint or a receiver says of it.
const SHORTEST_USE: Duration = Duration::from_millis(500);
/// This much of a token's start is enough to recognise it in a reply that was cut short.
const RECOGNISED_BYTES: usize = 8;

#[derive(Debug, Clone)]
pub struct OAuth2 {
    pub token_url: SecretString,
    pub client_id: String,
    pub client_secret: SecretString,
    pub scope: Option<String>,
    pub audience: Option<String>,
}

impl OAuth2 {
    /// Whether a token for these settings would serve the others too.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.client_id, &self.scope, &self.audience)
            == (&other.client_id, &other.scope, &other.audience)
            && self.token_url.expose_secret() == other.token_url.expose_secret()
            && self.client_secret.expose_secret() == other.client_secret.expose_secret()
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error(transparent)]
    Failed(Cooldown),
    #[error(transparent)]
    Shortage(Shortage),
}

pub(crate) struct Token {
    text: SecretString,
    fetched_at: Instant,
    replaced_at: Option<Instant>,
    /// Whether it follows a token that was refused, and no receiver has accepted it yet.
    is_in_doubt: AtomicBool,
}

impl Token {
    pub(crate) fn expose(&self) -> &str {
        self.text.expose_secret()
    }

    pub(crate) fn note_accepted(&self) {
        self.is_in_doubt.store(false, Ordering::Relaxed);
    }

    /// Overwrites the token wherever a receiver has repeated it, because replies are stored.
    pub(crate) fn hide_in(&self, reply: &mut [u8]) {
        let token = self.expose().as_bytes();
        let start = &token[..token.len().min(RECOGNISED_BYTES)];
        for index in 0..reply.len() {
            if reply[index..].starts_with(start) {
                let end = reply.len().min(index + token.len());
                reply[index..end].fill(b'*');
            }
        }
    }
}

/// The source of the tokens for one set of credentials. Every thread shares it.
pub(crate) struct Tokens {
    settings: OAuth2,
    /// A fetch holds this lock, so that the requests which wait for it share its result.
    latest: Mutex<Option<Result<Arc<Token>, Cooldown>>>,
}

impl Tokens {
    pub(crate) fn new(settings: OAuth2) -> Self {
        Self { settings, latest: Mutex::new(None) }
    }

    pub(crate) async fn current(
        &self,
        connector: &Connector,
        timeout: Duration,
    ) -> Result<Arc<Token>, TokenError> {
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some(Ok(token)) if token.replaced_at.is_none_or(|at| Instant::now() < at) => {
                Ok(token.clone())
            }
            Some(Err(cooldown)) if !cooldown.is_over() => Err(TokenError::Failed(cooldown.clone())),
            _ => latest
                .insert(self.fetch(connector, timeout).await?)
                .clone()
                .map_err(TokenError::Failed),
        }
    }

    /// Returns a token in place of one that a receiver has refused. If the receiver refuses every token,
    /// there is none for a moment, since each request would otherwise fetch one.
    pub(crate) async fn replace(
        &self,
        refused: &Arc<Token>,
        connector: &Connector,
        timeout: Duration,
    ) -> Result<Option<Arc<Token>>, TokenError> {
        let mut latest = self.latest.lock().await;
        if !matches!(&*latest, Some(Ok(token)) if Arc::ptr_eq(token, refused)) {
            drop(latest);
            return self.current(connector, timeout).await.map(Some);
        }
        if refused.is_in_doubt.load(Ordering::Relaxed)
            && refused.fetched_at.elapsed() < SHORTEST_USE
        {
            return Ok(None);
        }
        let token = latest
            .insert(self.fetch(connector, timeout).await?)
            .clone()
            .map_err(TokenError::Failed)?;
        token.is_in_doubt.store(true, Ordering::Relaxed);
        Ok(Some(token))
    }

    /// The inner result is what the token endpoint did, and is to be kept. The outer error is our own.
    async fn fetch(
        &self,
        connector: &Connector,
        timeout: Duration,
    ) -> Result<Result<Arc<Token>, Cooldown>, TokenError> {
        let started = Instant::now();
        let token = match request_token(&self.settings, connector, timeout).await {
            Ok(response) => read_token(&response, started),
            Err(RequestTokenError::Request(RequestError::NoReply(Failure::Shortage(shortage)))) => {
                return Err(TokenError::Shortage(shortage));
            }
            Err(RequestTokenError::Request(error)) => Err(error.to_string()),
            // The other errors hold the reply, which may hold a token.
            Err(_) => Err("its reply is not a token as RFC 6749 defines one".into()),
        };
        Ok(token.map(Arc::new).map_err(|cause| {
            Cooldown::start(format!("the OAuth2 token endpoint gave no token: {cause}"))
        }))
    }
}

#[derive(Debug, thiserror::Error)]
enum RequestError {
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error(transparent)]
    NoReply(#[from] Failure),
    #[error("it answered HTTP {status}{code}: check the settings under `oauth2`")]
    Refused { status: u16, code: String },
}

async fn request_token(
    settings: &OAuth2,
    connector: &Connector,
    timeout: Duration,
) -> Result<BasicTokenResponse, RequestTokenError<RequestError, BasicErrorResponse>> {
    let url = Route::check_url(settings.token_url.expose_secret()).map_err(RequestError::from)?;
    let client = BasicClient::new(ClientId::new(settings.client_id.clone()))
        .set_client_secret(ClientSecret::new(settings.client_secret.expose_secret().into()))
        .set_token_uri(TokenUrl::from_url(url));
    let mut request =
        client.exchange_client_credentials().add_scopes(settings.scope.clone().map(Scope::new));
    if let Some(audience) = &settings.audience {
        request = request.add_extra_param("audience", audience);
    }
    request.request_async(&|request| post(request, connector, timeout)).await
}

async fn post(
    request: HttpRequest,
    connector: &Connector,
    timeout: Duration,
) -> Result<HttpResponse, RequestError> {
    let headers = request
        .headers()
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
    let route = Route::new(&request.uri().to_string(), headers, [])?;
    let bytes = route.unsigned_request(request.body());
    let reply = exchange(connector, &route, &bytes, timeout, Keep::WholeBody).await?;
    if reply.status.is_success() {
        return Ok(HttpResponse::new(reply.body));
    }
    // Only the codes that the RFC lists are shown, because any other text may repeat the secret.
    let code = match serde_json::from_slice::<BasicErrorResponse>(&reply.body) {
        Ok(error) if !matches!(error.error(), BasicErrorResponseType::Extension(_)) => {
            format!(" ({})", error.error())
        }
        _ => String::new(),
    };
    Err(RequestError::Refused { status: reply.status.as_u16(), code })
}

fn read_token(response: &BasicTokenResponse, requested_at: Instant) -> Result<Token, String> {
    let text = response.access_token().secret();
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("its token is empty, or cannot stand in a header".into());
    }
    let fetched_at = Instant::now();
    let replaced_at = response.expires_in().and_then(|life| {
        let early = requested_at.checked_add(life - (life / 5).min(LONGEST_MARGIN))?;
        Some(early.max(fetched_at + SHORTEST_USE))
    });
    Ok(Token {
        text: text.as_str().into(),
        fetched_at,
        replaced_at,
        is_in_doubt: AtomicBool::new(false),
    })
}
