//! Signing in. A session is a cookie that the token has signed, so every instance honours it and a
//! new token ends them all.

use actix_web::HttpRequest;
use actix_web::cookie::time::Duration;
use actix_web::cookie::{Cookie, SameSite};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

const COOKIE: &str = "graphpg_console";
const LIFETIME: Duration = Duration::hours(12);

pub(super) struct Keys {
    mac: Hmac<Sha256>,
    token_digest: String,
}

/// Proof of a sign-in.
pub(super) struct Session {
    /// Every form sends this back, which a page on another site cannot know.
    pub form_token: String,
}

pub(super) fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

impl Keys {
    pub(super) fn new(token: &str) -> Option<Self> {
        let mut keys =
            Self { mac: Hmac::new_from_slice(token.as_bytes()).ok()?, token_digest: String::new() };
        keys.token_digest = keys.sign("token", token);
        Some(keys)
    }

    fn sign(&self, purpose: &str, text: &str) -> String {
        hex::encode(
            self.mac.clone().chain_update(format!("{purpose}:{text}")).finalize().into_bytes(),
        )
    }

    /// The cookie of a new session, if the token is right.
    pub(super) fn sign_in(&self, token: &str, request: &HttpRequest) -> Option<Cookie<'static>> {
        let claim = format!(
            "{}-{:x}",
            chrono::Utc::now().timestamp() + LIFETIME.whole_seconds(),
            rand::random::<u128>()
        );
        same(&self.sign("token", token), &self.token_digest)
            .then(|| cookie(format!("{claim}.{}", self.sign("session", &claim)), LIFETIME, request))
    }

    pub(super) fn session(&self, request: &HttpRequest) -> Option<Session> {
        let cookie = request.cookie(COOKIE)?;
        let (claim, signature) = cookie.value().split_once('.')?;
        let expires: i64 = claim.split_once('-')?.0.parse().ok()?;
        let is_valid = same(signature, &self.sign("session", claim))
            && chrono::Utc::now().timestamp() < expires;
        is_valid.then(|| Session { form_token: self.sign("form", claim) })
    }
}

pub(super) fn sign_out(request: &HttpRequest) -> Cookie<'static> {
    cookie(String::new(), Duration::ZERO, request)
}

fn cookie(value: String, lifetime: Duration, request: &HttpRequest) -> Cookie<'static> {
    let is_secure = request.connection_info().scheme() == "https";
    Cookie::build(COOKIE, value)
        .path("/console")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(is_secure)
        .max_age(lifetime)
        .finish()
}
