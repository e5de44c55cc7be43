//! A session is a portal token in a cookie, so it ends with the token on every instance.
//!
//! Each session has a path of its own, and its cookie is only for that path. That is why two tenants'
//! portals in one browser never mix.

use actix_web::{HttpRequest, HttpResponse};
use graphpg_events_config::PublicSettings;
use sha2::{Digest, Sha256};

use crate::browser::{Cookies, cookie_values, is_https, redirect};

const COOKIE: &str = "graphpg_portal";
/// The cookie outlasts its token, so that an ended session can be told from a cookie that was refused.
const OUTLASTS_TOKEN_SECONDS: i64 = 86_400;

pub(super) fn is_secure(request: &HttpRequest, settings: &PublicSettings) -> bool {
    settings.url.as_ref().is_some_and(|url| url.starts_with("https:")) || is_https(request)
}

/// Without `public_url`, the address that the browser has used is the best that is known.
pub(super) fn origin(request: &HttpRequest, settings: &PublicSettings) -> String {
    let seen = request.connection_info();
    settings.url.clone().unwrap_or_else(|| format!("{}://{}", seen.scheme(), seen.host()))
}

pub(super) struct PortalSession {
    pub token: String,
}

impl PortalSession {
    /// The session that a path names, if the request has its cookie. The token is not checked here.
    pub(super) fn of(request: &HttpRequest, id: &str) -> Option<Self> {
        cookie_values(request, COOKIE)
            .map(|token| Self { token })
            .find(|session| session.id() == id)
    }

    /// It is no secret, and tells nothing of the token.
    fn id(&self) -> String {
        self.derived("session")[..24].into()
    }

    /// Every form sends this back, which a page on another site cannot know.
    pub(super) fn form_token(&self) -> String {
        self.derived("form")
    }

    fn derived(&self, purpose: &str) -> String {
        hex::encode(Sha256::digest(format!("{purpose}:{}", self.token)))
    }

    pub(super) fn cookies(&self, request: &HttpRequest, settings: &PublicSettings) -> Cookies {
        Cookies {
            path: format!("/portal/{}", self.id()),
            is_secure: is_secure(request, settings),
            is_framed: !settings.portal.embed_in.is_empty(),
        }
    }

    /// Hands the browser the cookie, and sends it to an address that has no token in it.
    pub(super) fn begin(&self, cookies: &Cookies, seconds: i64) -> HttpResponse {
        let mut response = redirect(&cookies.path);
        cookies.set(&mut response, COOKIE, &self.token, seconds + OUTLASTS_TOKEN_SECONDS);
        response.finish()
    }
}
