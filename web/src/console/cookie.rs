//! The cookie of an operator who has signed in with a token. That token signs it, so a new token ends its sessions, and
//! nothing in the database is enough to make one.

use actix_web::{HttpRequest, HttpResponseBuilder};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::browser::{Cookies, cookie_values, is_https};

const NAME: &str = "graphpg_console";
const PORTAL_LINK: &str = "graphpg_portal_link";
const PORTAL_LINK_SECONDS: i64 = 600;

pub(super) fn cookies(request: &HttpRequest) -> Cookies {
    Cookies { path: "/console".into(), is_secure: is_https(request), is_framed: false }
}

pub(super) fn set(
    request: &HttpRequest,
    response: &mut HttpResponseBuilder,
    id: &str,
    token: &str,
    seconds: i64,
) {
    let signature = sign(id, token).unwrap_or_default();
    cookies(request).set(response, NAME, &format!("{id}.{signature}"), seconds);
}

pub(super) fn remove(request: &HttpRequest, response: &mut HttpResponseBuilder) {
    cookies(request).set(response, NAME, "", 0);
    cookies(request).set(response, PORTAL_LINK, "", 0);
}

/// Keeps a new portal link's token for a few minutes. Its page is then no answer to a form, so Back and a reload work.
pub(super) fn set_portal_token(
    request: &HttpRequest,
    response: &mut HttpResponseBuilder,
    token: &str,
) {
    cookies(request).set(response, PORTAL_LINK, token, PORTAL_LINK_SECONDS);
}

pub(super) fn portal_token(request: &HttpRequest) -> Option<String> {
    cookie_values(request, PORTAL_LINK).next()
}

/// The id in a request's cookie, if this token has signed that.
pub(super) fn signed_by(request: &HttpRequest, token: &str) -> Option<String> {
    cookie_values(request, NAME).find_map(|cookie| {
        let (id, signature) = cookie.split_once('.')?;
        bool::from(signature.as_bytes().ct_eq(sign(id, token)?.as_bytes())).then(|| id.into())
    })
}

fn sign(id: &str, token: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(token.as_bytes()).ok()?;
    Some(hex::encode(mac.chain_update(format!("session:{id}")).finalize().into_bytes()))
}
