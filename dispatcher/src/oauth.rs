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
    /// This is absent if its endpoint did not say when it expires.
    life: Option<Life>,
    /// Whether it was fetched because a receiver refused the one before.
    follows_refusal: bool,
    was_accepted: AtomicBool,
}

#[derive(Clone, Copy)]
struct Life {
    replaced_at: Instant,
    expires_at: Instant,
}

impl Token {
    pub(crate) fn expose(&self) -> &str {
        self.text.expose_secret()
    }

    pub(crate) fn note_accepted(&self) {
        self.was_accepted.store(true, Ordering::Relaxed);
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
        connector: &Connector,
        timeout: Duration,
    ) -> Result<Arc<Token>, TokenError> {
        let mut latest = self.latest.lock().await;
        if let Some(token) = latest.token_before(|life| life.replaced_at) {
            return Ok(token);
        }
        let failure = match latest.failure.take().filter(|failure| !failure.is_over()) {
            Some(failure) => failure,
            None => match self.fetch(connector, timeout, latest.was_refused).await {
                Ok(token) => {
                    let token = Arc::new(token);
                    *latest = Latest { token: Some(token.clone()), ..Latest::default() };
                    return Ok(token);
                }
                Err(TokenError::Failed(failure)) => failure,
                Err(shortage) => return Err(shortage),
            },
        };
        latest.failure = Some(failure.clone());
        // The old token still serves until it expires.
        latest.token_before(|life| life.expires_at).ok_or(TokenError::Failed(failure))
    }

    /// Returns a token in place of one that a receiver has refused. A receiver that refuses every token
    /// must not cause a fetch for each request, so a replacement is not replaced at once. If nobody has
    /// accepted it, there is then no token to try.
    pub(crate) async fn replace(
        &self,
        refused: &Arc<Token>,
        connector: &Connector,
        timeout: Duration,
    ) -> Result<Option<Arc<Token>>, TokenError> {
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
        self.current(connector, timeout).await.map(Some)
    }

    async fn fetch(
        &self,
        connector: &Connector,
        timeout: Duration,
        follows_refusal: bool,
    ) -> Result<Token, TokenError> {
        let requested_at = Instant::now();
        let token = match request_token(&self.settings, connector, timeout).await {
            Ok(response) => read_token(&response, requested_at, follows_refusal),
            Err(RequestTokenError::Request(RequestError::NoReply(Failure::Shortage(shortage)))) => {
                return Err(TokenError::Shortage(shortage));
            }
            Err(RequestTokenError::Request(error)) => Err(error.to_string()),
            // The other errors hold the reply, which may hold a token.
            Err(_) => Err("its reply is not a token as RFC 6749 defines one".into()),
        };
        token.map_err(|cause| {
            TokenError::Failed(Cooldown::start(format!(
                "the OAuth2 token endpoint gave no token: {cause}"
            )))
        })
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

fn read_token(
    response: &BasicTokenResponse,
    requested_at: Instant,
    follows_refusal: bool,
) -> Result<Token, String> {
    let text = response.access_token().secret();
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("its token is empty, or cannot stand in a header".into());
    }
    let fetched_at = Instant::now();
    let life = response.expires_in().and_then(|length| {
        let expires_at = requested_at.checked_add(length)?;
        let early = expires_at - (length / 5).min(LONGEST_MARGIN);
        Some(Life { replaced_at: early.max(fetched_at + SHORTEST_USE), expires_at })
    });
    Ok(Token {
        text: text.as_str().into(),
        fetched_at,
        life,
        follows_refusal,
        was_accepted: AtomicBool::new(false),
    })
}
