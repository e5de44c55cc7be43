//! Schemes against published test vectors.
#![allow(clippy::unwrap_used, reason = "a failed step fails the test")]

use graphpg_events_signer::{Algorithm, Scheme, SchemeError};

fn sign(name: &str, secrets: &[&str], body: &str) -> String {
    Scheme::built_in(name).unwrap().sign(secrets.iter().copied(), "msg_1", 7, body.as_bytes())
}

#[test]
fn githubs_vector_holds() {
    assert_eq!(
        sign("github", &["It's a Secret to Everybody"], "Hello, World!"),
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    );
}

/// These are the second cases of RFC 2202 and RFC 4231.
#[test]
fn each_algorithm_gives_the_hmac_of_its_rfc() {
    for (algorithm, start) in [
        (Algorithm::Sha1, "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"),
        (Algorithm::Sha256, "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"),
        (Algorithm::Sha512, "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea250554"),
    ] {
        let scheme = Scheme::new("x", "what {id} ya {body}?", "{id}/{timestamp}/{hex}", algorithm);
        let value = scheme.unwrap().sign(["Jefe"], "do", 7, b"want for nothing");
        assert!(value.starts_with(&format!("do/7/{start}")), "{algorithm:?}: {value}");
    }
}

#[test]
fn stripe_lists_each_secret_and_the_others_keep_the_oldest() {
    for name in Scheme::BUILT_IN {
        let [new, old] = ["new", "old"].map(|secret| sign(name, &[secret], "{}"));
        let expected = if name == "stripe" { format!("{new}{}", &old["t=7".len()..]) } else { old };
        assert_eq!(sign(name, &["new", "old"], "{}"), expected);
        assert_eq!(sign(name, &[], "{}"), "");
    }
}

#[test]
fn a_scheme_that_protects_nothing_or_cannot_be_sent_is_refused() {
    let refusal = |signed, value| Scheme::new("x", signed, value, Algorithm::Sha256).unwrap_err();
    assert_eq!(refusal("{id}", "{hex}"), SchemeError::BodyNotSigned);
    assert_eq!(refusal("{body}", "{id}"), SchemeError::SignatureNotSent);
    assert!(matches!(refusal("{body}{hex}", "{hex}"), SchemeError::Signed(_)));
    assert!(matches!(refusal("{body}", "{body}{hex}"), SchemeError::Value(_)));
    for value in ["{hex}\r\nhost: x", " {hex}", "é{hex}"] {
        assert_eq!(refusal("{body}", value), SchemeError::Unsendable);
    }
}
