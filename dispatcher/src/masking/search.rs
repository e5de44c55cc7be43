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
/// A JSON string in a JSON string, which holds a URL, has three.
const DEEPEST_NESTING: usize = 3;
/// This much more of a reply than is kept must be read, to recognise a credential that starts just
/// before the cut, with every byte escaped.
pub(crate) const LOOKAHEAD: usize = 256;

/// Returns the first `kept` bytes of a reply, with its credentials masked.
pub(crate) fn masked<'a>(
    reply: &[u8],
    kept: usize,
    credentials: impl IntoIterator<Item = &'a Credentials>,
) -> Vec<u8> {
    let reply = &reply[..reply.len().min(kept + LOOKAHEAD)];
    let mut is_secret = vec![false; reply.len()];
    // A careless encoder leaves what looks like an escape as it is, and that is then undone in the reply.
    let forms =
        credentials.into_iter().flat_map(Credentials::iter).flat_map(|text| layers(text, 1));
    let mut sorted = Vec::from_iter(forms.map(|form| form.bytes));
    sorted.sort_unstable();
    for Layer { bytes, offsets } in layers(reply, DEEPEST_NESTING) {
        for start in 0..bytes.len() {
            let end = start + credential_at(&bytes, start, &sorted);
            is_secret[offsets[start]..offsets[end]].fill(true);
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

/// How many bytes from `start` on are a credential or the start of one. A tenant chooses both its credentials and
/// the reply, so the time must not grow with their product. In sorted order, the closest match is a neighbour.
fn credential_at(text: &[u8], start: usize, sorted: &[Vec<u8>]) -> usize {
    let tail = &text[start..];
    let place = sorted.partition_point(|credential| credential[..] < *tail);
    let in_common =
        |credential: &Vec<u8>| tail.iter().zip(credential).take_while(|(a, b)| a == b).count();
    let longest =
        sorted[place.saturating_sub(1)..].iter().take(2).map(in_common).max().unwrap_or(0);
    if longest >= RECOGNISED_BYTES || (longest == tail.len() && longest >= RECOGNISED_AT_END) {
        return longest;
    }
    let is_whole_credential = |&length: &usize| {
        sorted.binary_search_by(|credential| credential[..].cmp(&tail[..length])).is_ok()
            && (length >= DISTINCTIVE_BYTES || is_whole_word(text, start, start + length))
    };
    (1..=longest).rev().find(is_whole_credential).unwrap_or(0)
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
            (
                "cookie",
                "a=abcdefgh; b=abcdefgh1; c=abcdefgh3",
                "abcdefgh2 abcdefgh3",
                "********2 ********",
            ),
            ("x-key", "aaaaaaaaaaaaaab1", "no aaaaaaaaaaaaaaaaaab1.", "no ********."),
            ("x-key", "a\x08b\x0cc\r\nd", r"no a\bb\fc\r\nd!", "no ********!"),
            ("x-key", r#"p&\\\"\\\\word"#, r"no p&amp;\\\&quot;\\\\word!", "no ********!"),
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
