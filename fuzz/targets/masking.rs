//! This masks credentials in a reply. The input's lines are a header's name, its value, a URL, a secret, a
//! letter for each way in which the reply escapes the secret, and then the text around it.
#![no_main]

#[path = "../../dispatcher/src/masking/mod.rs"]
mod masking;

use masking::{Credentials, LOOKAHEAD, masked};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Url, form_urlencoded};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let lines = Vec::from_iter(input.splitn(6, |&byte| byte == b'\n'));
    let [name, value, url, secret, ways, around] = lines[..] else { return };
    let [name, value, url, secret] = [name, value, url, secret].map(String::from_utf8_lossy);

    let mut credentials = Credentials::default();
    credentials.add_header(&name, &value);
    if let Ok(url) = Url::parse(&url) {
        credentials.add_url(&url);
    }
    credentials.add(&*secret);
    assert!(masked(around, around.len(), [&credentials]).len() <= 8 * around.len());

    let secret = secret.trim_end_matches('=');
    if secret.is_empty() {
        return;
    }
    let repeated =
        ways.iter().take(2).fold(secret.into(), |text: String, &way| escaped(&text, way));
    let (before, after) = around.split_at(around.len() / 2);
    let reply = [before, b" ", repeated.as_bytes(), b" ", after].concat();
    let shown = |length: usize| {
        let kept = before.len() + 1 + length;
        masked(&reply[..reply.len().min(kept + LOOKAHEAD)], kept, [&credentials])
    };
    // The secret's first byte is masked, and keeping the rest of it shows nothing more.
    let start = shown(1);
    assert!(
        start.ends_with(b"********") && start == shown(repeated.len()),
        "{secret:?} shows in {repeated:?}"
    );
}

fn escaped(text: &str, way: u8) -> String {
    let json = || {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let each = |escape: fn(char) -> String| {
        text.chars().map(|c| if c.is_ascii_alphanumeric() { c.into() } else { escape(c) }).collect()
    };
    match way {
        b'j' => json(),
        b's' => json().replace('/', r"\/"),
        b'u' => each(|c| {
            c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\u{unit:04x}")).collect()
        }),
        b'p' => utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
        b'f' => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
        b'h' => text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;"),
        b'd' => each(|c| format!("&#{};", u32::from(c))),
        b'x' => each(|c| format!("&#x{:X};", u32::from(c))),
        _ => text.into(),
    }
}
