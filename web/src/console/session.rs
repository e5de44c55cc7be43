//! This signs an operator in and out. A session is a cookie that the token has signed, so every
//! instance honours it, and a new token ends all sessions.

use actix_web::HttpRequest;
use actix_web::cookie::time::Duration;
use actix_web::cookie::{Cookie, SameSite};
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

const COOKIE: &str = "graphpg_console";
const LIFETIME: Duration = Duration::hours(12);

/// What is derived from the console's token.
pub(super) struct Keys {
    mac: Hmac<Sha256>,
    token_digest: String,
}

/// Proof of a sign-in.
pub(super) struct Session {
    /// Every form sends this back, which a page on another site cannot know.
    pub form_token: String,
}

/// What a signature is for. It is signed too, so that one cannot stand in for another.
#[derive(Clone, Copy)]
enum Purpose {
    Token,
    Session,
    Form,
}

impl Session {
    pub(super) fn has_form_token(&self, token: &str) -> bool {
        equal_in_constant_time(token, &self.form_token)
    }
}

impl Keys {
    pub(super) fn new(token: &str) -> Option<Self> {
        let mac = Hmac::new_from_slice(token.as_bytes()).ok()?;
        Some(Self { token_digest: sign(&mac, Purpose::Token, token), mac })
    }

    /// The cookie of a new session, if the token is right.
    pub(super) fn sign_in(&self, token: &str, request: &HttpRequest) -> Option<Cookie<'static>> {
        if !equal_in_constant_time(&sign(&self.mac, Purpose::Token, token), &self.token_digest) {
            return None;
        }
        let expires = Utc::now().timestamp() + LIFETIME.whole_seconds();
        let id = format!("{expires}-{:x}", rand::random::<u128>());
        let signature = sign(&self.mac, Purpose::Session, &id);
        Some(cookie(format!("{id}.{signature}"), LIFETIME, request))
    }

    /// The session of a request, if its cookie is ours and has not expired.
    pub(super) fn session(&self, request: &HttpRequest) -> Option<Session> {
        let cookie = request.cookie(COOKIE)?;
        let (id, signature) = cookie.value().split_once('.')?;
        let (expires, _) = id.split_once('-')?;
        let expires: i64 = expires.parse().ok()?;
        let is_ours = equal_in_constant_time(signature, &sign(&self.mac, Purpose::Session, id));
        if !is_ours || Utc::now().timestamp() >= expires {
            return None;
        }
        Some(Session { form_token: sign(&self.mac, Purpose::Form, id) })
    }
}

/// The cookie that makes a browser forget its session.
pub(super) fn sign_out(request: &HttpRequest) -> Cookie<'static> {
    cookie(String::new(), Duration::ZERO, request)
}

fn sign(mac: &Hmac<Sha256>, purpose: Purpose, text: &str) -> String {
    let purpose = match purpose {
        Purpose::Token => "token",
        Purpose::Session => "session",
        Purpose::Form => "form",
    };
    hex::encode(mac.clone().chain_update(format!("{purpose}:{text}")).finalize().into_bytes())
}

fn equal_in_constant_time(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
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
