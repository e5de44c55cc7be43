//! This file gets a token by the client credentials grant of RFC 6749. The `oauth2` crate writes the
//! request and reads the reply, and they travel as a delivery does, with the same proxy and certificates.

use std::time::Duration;

use graphpg_events_http::{Client, Failure, Header, Request};
use oauth2::basic::{BasicClient, BasicErrorResponse, BasicErrorResponseType};
use oauth2::{
    AuthType, ClientId, ClientSecret, HttpRequest, HttpResponse, RequestTokenError, Scope,
    TokenResponse, TokenUrl,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::route::{Route, RouteError};

const LARGEST_REPLY: usize = 64 << 10;

#[derive(Debug, Clone)]
pub struct OAuth2 {
    pub token_url: SecretString,
    pub client_id: String,
    pub client_secret: SecretString,
    pub auth_method: AuthMethod,
    pub scope: Option<String>,
    /// Further fields of the form, such as `audience` or `resource`. A name may be there more than once.
    pub params: Vec<(String, SecretString)>,
}

/// Where the client's id and secret go. These are the two ways of RFC 6749, section 2.3.1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AuthMethod {
    Basic,
    Body,
}

impl OAuth2 {
    /// Whether a token for these settings would serve the others too.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.client_id, &self.scope, self.auth_method)
            == (&other.client_id, &other.scope, other.auth_method)
            && self.token_url.expose_secret() == other.token_url.expose_secret()
            && self.client_secret.expose_secret() == other.client_secret.expose_secret()
            && self.exposed_params().eq(other.exposed_params())
    }

    fn exposed_params(&self) -> impl Iterator<Item = (&str, &str)> {
        self.params.iter().map(|(name, value)| (name.as_str(), value.expose_secret()))
    }
}

pub(super) struct Grant {
    pub header: Header,
    pub expires_in: Option<Duration>,
}

/// No message repeats the reply, which may hold a token or the secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum GrantError {
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error(transparent)]
    NoReply(#[from] Failure),
    #[error("it answered HTTP {status}{code}: check the settings under `oauth2`")]
    Refused { status: u16, code: String },
    #[error("its reply is not a token: it must be JSON with an `access_token`")]
    NoToken,
    #[error("its token is empty, or cannot stand in a header")]
    Unusable,
}

pub(super) async fn request_grant(
    settings: &OAuth2,
    http: &Client,
    timeout: Duration,
) -> Result<Grant, GrantError> {
    let url = Route::check_url(settings.token_url.expose_secret())?;
    let client = BasicClient::new(ClientId::new(settings.client_id.clone()))
        .set_client_secret(ClientSecret::new(settings.client_secret.expose_secret().into()))
        .set_auth_type(match settings.auth_method {
            AuthMethod::Basic => AuthType::BasicAuth,
            AuthMethod::Body => AuthType::RequestBody,
        })
        .set_token_uri(TokenUrl::from_url(url));
    let mut request =
        client.exchange_client_credentials().add_scopes(settings.scope.clone().map(Scope::new));
    for (name, value) in settings.exposed_params() {
        request = request.add_extra_param(name, value);
    }
    let response = match request.request_async(&|request| post(request, http, timeout)).await {
        Ok(response) => response,
        Err(RequestTokenError::Request(error)) => return Err(error),
        Err(_) => return Err(GrantError::NoToken),
    };
    let token = response.access_token().secret();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(GrantError::Unusable);
    }
    let header =
        Header::new("authorization", format!("Bearer {token}")).map_err(RouteError::from)?;
    Ok(Grant { header, expires_in: response.expires_in() })
}

async fn post(
    request: HttpRequest,
    http: &Client,
    timeout: Duration,
) -> Result<HttpResponse, GrantError> {
    let headers = request
        .headers()
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
    let route = Route::new(&request.uri().to_string(), headers, [])?;
    let (target, headers) = route.unsigned().ok_or(RouteError::LongUrl)?;
    let body = request.body().clone().into();
    let request = Request { method: &route.method, target, headers, body: Some(&body) };
    let reply = http.fetch(&request, timeout, LARGEST_REPLY).await?;
    if reply.status.is_success() {
        return Ok(HttpResponse::new(standard_reply(&reply.body)?));
    }
    // Only the codes that the RFC lists are shown, because any other text may repeat the secret.
    let code = match serde_json::from_slice::<BasicErrorResponse>(&reply.body) {
        Ok(error) if !matches!(error.error(), BasicErrorResponseType::Extension(_)) => {
            format!(" ({})", error.error())
        }
        _ => String::new(),
    };
    Err(GrantError::Refused { status: reply.status.as_u16(), code })
}

/// Providers stray from the RFC in every field but the token, and the crate refuses all that. So it gets
/// only the two fields that we need. A life that cannot be read counts as none.
fn standard_reply(body: &[u8]) -> Result<Vec<u8>, GrantError> {
    let reply: Value = serde_json::from_slice(body).or(Err(GrantError::NoToken))?;
    let seconds = match &reply["expires_in"] {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    let standard = json!({
        "access_token": reply["access_token"],
        "token_type": "bearer",
        "expires_in": seconds.filter(|seconds| *seconds >= 0.0).map(|seconds| seconds as u64),
    });
    Ok(standard.to_string().into_bytes())
}
