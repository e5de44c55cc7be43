//! This file decides which parts of a URL and of a header are credentials. Any value may be one, so only
//! those that are plainly harmless are left out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretSlice};
use url::Url;

/// A value under a name with one of these in it is a credential, however short it is.
const SECRET_NAMES: [&str; 8] =
    ["auth", "credential", "key", "pass", "pwd", "secret", "sig", "token"];
/// A reply that names the value of one of these is explaining what it wants instead.
const HARMLESS_NAMES: [&str; 7] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "api-version",
    "cache-control",
    "content-type",
    "user-agent",
];

#[derive(Debug, Clone, Default)]
pub(crate) struct Credentials(Vec<SecretSlice<u8>>);

impl Credentials {
    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(ExposeSecret::expose_secret)
    }

    pub(crate) fn add(&mut self, credential: impl AsRef<[u8]>) {
        // The padding of base64 is no secret, and a reply may drop it.
        let mut credential = credential.as_ref();
        while let Some(unpadded) = credential.strip_suffix(b"=") {
            credential = unpadded;
        }
        if !credential.is_empty() {
            self.0.push(credential.to_vec().into());
        }
    }

    /// Adds what is in the path and the query. A URL's user and password travel as a header.
    pub(crate) fn add_url(&mut self, url: &Url) {
        for segment in url.path().split('/').filter(|segment| is_token_in_path(segment)) {
            self.add(Vec::from_iter(percent_decode_str(segment)));
        }
        for (name, value) in url.query_pairs() {
            // A token can be the whole query.
            if value.trim_matches('=').is_empty() {
                self.add_named("", &name);
            }
            self.add_named(&name, &value);
        }
    }

    pub(crate) fn add_header(&mut self, name: &str, value: &str) {
        if is_harmless(name) {
            return;
        }
        match value.split_once(' ') {
            Some((scheme, token)) if is_scheme(name, scheme) => {
                self.add(token.trim());
                if scheme.eq_ignore_ascii_case("basic") {
                    self.add_basic(token.trim());
                }
            }
            _ => self.add_named(name, value),
        }
        // Cookies and some schemes are lists of `name=value`, and a reply may repeat one value alone.
        for (name, value) in value.split([';', ',']).filter_map(|item| item.split_once('=')) {
            self.add_named(name, value.trim().trim_matches('"'));
        }
    }

    fn add_basic(&mut self, encoded: &str) {
        let Ok(decoded) = STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')) else { return };
        let decoded = String::from_utf8_lossy(&decoded);
        let (user, password) = decoded.split_once(':').unwrap_or((&decoded, ""));
        self.add(password);
        // Some services take their key as the user, with no password or with a dummy.
        if password.is_empty() || could_be_secret(user) {
            self.add(user);
        }
    }

    fn add_named(&mut self, name: &str, value: &str) {
        let name = name.to_ascii_lowercase();
        let is_named_secret = SECRET_NAMES.iter().any(|word| name.contains(word));
        if is_named_secret || (could_be_secret(value) && !is_harmless(&name)) {
            self.add(value);
        }
    }
}

fn is_harmless(name: &str) -> bool {
    HARMLESS_NAMES.iter().any(|harmless| name.eq_ignore_ascii_case(harmless))
}

fn is_scheme(header: &str, word: &str) -> bool {
    let is_well_known = ["basic", "bearer", "token"].iter().any(|it| word.eq_ignore_ascii_case(it));
    is_well_known || header.eq_ignore_ascii_case("authorization")
}

/// Short words and numbers, such as `json` or `2`, turn up in any reply by chance.
fn could_be_secret(value: &str) -> bool {
    let mixes = value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
    value.len() >= 8 || (value.len() >= 6 && mixes)
}

/// Chat services put their token in the path. It is told from a word by its digits or capitals.
fn is_token_in_path(segment: &str) -> bool {
    segment.len() >= 16 && segment.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}
