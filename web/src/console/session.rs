//! This signs an operator in and out. A session is a cookie that the token has signed, so every
//! instance honours it, and a new token ends all sessions.

use actix_web::{HttpRequest, HttpResponseBuilder};
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::browser::{Cookies, cookie_values, is_https};

const COOKIE: &str = "graphpg_console";
const LIFETIME_SECONDS: i64 = 12 * 3600;

/// What is derived from the console's token.
pub(super) struct Keys {
    mac: Hmac<Sha256>,
    token_digest: String,
}

/// What a signature is for. It is signed too, so that one cannot stand in for another.
#[derive(Clone, Copy)]
enum Purpose {
    Token,
    Session,
    Form,
}

impl Keys {
    pub(super) fn new(token: &str) -> Option<Self> {
        let mac = Hmac::new_from_slice(token.as_bytes()).ok()?;
        Some(Self { token_digest: sign(&mac, Purpose::Token, token), mac })
    }

    pub(super) fn is_token(&self, token: &str) -> bool {
        equal_in_constant_time(&sign(&self.mac, Purpose::Token, token), &self.token_digest)
    }

    pub(super) fn begin_session(&self, request: &HttpRequest, response: &mut HttpResponseBuilder) {
        let id =
            format!("{}-{:x}", Utc::now().timestamp() + LIFETIME_SECONDS, rand::random::<u128>());
        let signature = sign(&self.mac, Purpose::Session, &id);
        cookies(request).set(response, COOKIE, &format!("{id}.{signature}"), LIFETIME_SECONDS);
    }

    /// The token for the forms of a request's session, if its cookie is ours and has not expired.
    pub(super) fn form_token(&self, request: &HttpRequest) -> Option<String> {
        cookie_values(request, COOKIE).find_map(|cookie| {
            let (id, signature) = cookie.split_once('.')?;
            let expires: i64 = id.split_once('-')?.0.parse().ok()?;
            let is_ours = equal_in_constant_time(signature, &sign(&self.mac, Purpose::Session, id));
            (is_ours && Utc::now().timestamp() < expires)
                .then(|| sign(&self.mac, Purpose::Form, id))
        })
    }
}

pub(super) fn end_session(request: &HttpRequest, response: &mut HttpResponseBuilder) {
    cookies(request).set(response, COOKIE, "", 0);
}

pub(super) fn cookies(request: &HttpRequest) -> Cookies {
    Cookies { path: "/console".into(), is_secure: is_https(request), is_framed: false }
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
