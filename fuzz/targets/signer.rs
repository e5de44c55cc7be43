//! This verifies a request, and reads a secret and a scheme. The input's lines are the secret, the three
//! `webhook-*` headers, the scheme's two templates, and then the body.
#![no_main]

use std::time::{Duration, UNIX_EPOCH};

use graphpg_events_signer::{Algorithm, Part, Scheme, Secret, Template, sign, verify_at};

const NOW: u64 = 1_614_265_330;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let lines = Vec::from_iter(input.splitn(7, '\n'));
    let [key, id, timestamp, signature, signed, value, body] = lines[..] else { return };
    let body = body.as_bytes();

    if let Ok(secret) = key.parse::<Secret>() {
        let now = UNIX_EPOCH + Duration::from_secs(NOW);
        let passes =
            |timestamp, signature| verify_at(&secret, id, timestamp, signature, body, now).is_ok();
        if passes(timestamp, signature) {
            let sent: u64 = timestamp.parse().expect("a timestamp");
            assert!(sent.abs_diff(NOW) <= 300);
            assert!(signature.split(' ').any(|one| one == sign([&secret], id, sent, body)));
        }
        let own = sign([&secret], id, NOW, body);
        assert!(passes(&NOW.to_string(), &format!("{signature} {own}")));
    }

    if let Ok(scheme) = Scheme::new("signature", signed, value, Algorithm::Sha1) {
        let header = scheme.sign([key], "msg_1", NOW, body);
        assert!(header == header.trim() && header.bytes().all(|byte| matches!(byte, b' '..=b'~')));
    }

    let known = [("id", "{id}"), ("body", "{body}")];
    if let Ok(template) = Template::parse(signed, &known) {
        let written = String::from_iter(template.parts().iter().map(|part| match part {
            Part::Text(text) => text.replace('{', "{{").replace('}', "}}"),
            Part::Placeholder(placeholder) => placeholder.to_string(),
        }));
        assert_eq!(Template::parse(&written, &known), Ok(template));
    }
}
