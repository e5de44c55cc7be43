//! This file finds credentials in a reply, and replaces them.

use super::credentials::Credentials;
use super::escapes::{Layer, layers};

/// It has the same length for every credential, which it would otherwise give away.
const MASK: &[u8] = b"********";
/// This much of a credential's start is masked too, since a receiver may shorten what it repeats.
const RECOGNISED_BYTES: usize = 12;
/// Less is enough where a reply breaks off.
const RECOGNISED_AT_END: usize = 4;
/// A shorter credential is masked only as a whole word, or the password `e` would ruin every reply.
const DISTINCTIVE_BYTES: usize = 8;
/// This much more of a reply than is kept must be read, to recognise a credential that starts just
/// before the cut, with every byte escaped.
pub(crate) const LOOKAHEAD: usize = 256;

/// Returns the first `kept` bytes of a reply, with its credentials masked.
pub(crate) fn masked<'a>(
    reply: &[u8],
    kept: usize,
    credentials: impl IntoIterator<Item = &'a Credentials>,
) -> Vec<u8> {
    let mut is_secret = vec![false; reply.len()];
    let texts = Vec::from_iter(layers(reply));
    for credential in credentials.into_iter().flat_map(Credentials::iter) {
        // What only looks like an escape in a credential is undone in the reply all the same.
        for form in layers(credential) {
            for text in &texts {
                mark(&form.bytes, text, &mut is_secret);
            }
        }
    }
    let mut masked = Vec::new();
    for (index, &byte) in reply.iter().enumerate().take(kept) {
        if !is_secret[index] {
            masked.push(byte);
        } else if index == 0 || !is_secret[index - 1] {
            masked.extend(MASK);
        }
    }
    masked
}

fn mark(credential: &[u8], text: &Layer, is_secret: &mut [bool]) {
    let bytes = &text.bytes;
    let mut start = 0;
    while let Some(skipped) = bytes[start..].iter().position(|byte| *byte == credential[0]) {
        start += skipped;
        let length = bytes[start..].iter().zip(credential).take_while(|(a, b)| a == b).count();
        let end = start + length;
        let is_found = if length < credential.len() {
            length >= RECOGNISED_BYTES || (end == bytes.len() && length >= RECOGNISED_AT_END)
        } else {
            length >= DISTINCTIVE_BYTES || is_whole_word(bytes, start, end)
        };
        if is_found {
            is_secret[text.offsets[start]..text.offsets[end]].fill(true);
        }
        // A part may overlap the start of the whole credential, so only the whole is stepped over.
        start = if is_found && length == credential.len() { end } else { start + 1 };
    }
}

fn is_whole_word(text: &[u8], start: usize, end: usize) -> bool {
    let neighbours = [text[..start].last(), text.get(end)];
    !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn with_header(name: &str, value: &str, reply: &str, kept: usize) -> String {
        let mut credentials = Credentials::default();
        credentials.add_header(name, value);
        String::from_utf8(masked(reply.as_bytes(), kept, [&credentials])).unwrap()
    }

    #[test]
    fn credentials_are_masked_and_the_words_around_them_are_not() {
        for (name, value, reply, expected) in [
            ("x-version", "1", "error 1", "error 1"),
            ("accept", "application/json", "send application/json", "send application/json"),
            ("x-key", "e", "the key e expired", "the key ******** expired"),
            ("x-own", "Bearer abcdefgh", "Bearer xabcdefghx", "Bearer x********x"),
            ("authorization", "Basic c2hvcDpwdw==", "shop:pw c2hvcDpwdw", "shop:******** ********"),
            ("authorization", "Basic c2tfMTo=", "no key sk_1", "no key ********"),
            ("cookie", "a=1; sid=\"s3cr3t\"", "a 1 s3cr3t", "a 1 ********"),
            ("x-key", "sk_live_0123456789", "sk_live_012345… sk_live_", "********… ********"),
            ("x-key", "a&b'c😀é", r"a&amp;b&#x27;c\ud83d\ude00\u00E9!", "********!"),
        ] {
            assert_eq!(with_header(name, value, reply, 100), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_escaped_credential_is_masked_wherever_the_reply_is_cut(
            secret in r#"k[a-f0-9%+&/"\\é ]{0,40}k"#, escapes in prop::collection::vec(any::<bool>(), 0..=2), cut in 1..60usize,
        ) {
            let mut text = secret.clone();
            for is_json in escapes {
                text = if is_json {
                    text.replace('\\', r"\\").replace('"', r#"\""#).replace('/', r"\/").replace('é', r"\u00e9")
                } else {
                    utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string()
                };
            }
            let kept = 4 + cut.min(text.len());
            prop_assert_eq!(with_header("x-key", &secret, &format!("no: {text}."), kept), "no: ********");
        }
    }
}
