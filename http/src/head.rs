//! A reply's head is its status line and headers. This file reads one by RFC 9112, and keeps what we need of it.
//!
//! The status alone decides a delivery's outcome, so a reply with malformed headers still counts.
//! Where such a reply ends is in doubt, though, and so its connection is not used again.

use std::io;
use std::time::{Duration, SystemTime};

use awc::http::StatusCode;
use bytes::{Buf, BytesMut};
use httparse::{EMPTY_HEADER, Header, ParserConfig, Response, Status};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::failure::Failure;

const MAX_BYTES: usize = 128 << 10;
const MAX_HEADERS: usize = 1000;
/// Nearly every reply has fewer headers than this, and is parsed with no allocation.
const USUAL_HEADERS: usize = 48;

pub(crate) struct Head {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub framing: Framing,
    /// Whether another request may follow on the connection, once the body has been read.
    pub allows_reuse: bool,
}

/// How the end of a body is found.
#[derive(Clone, Copy)]
pub(crate) enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

/// Adds to `unread` what has arrived, and returns how much that is. Zero is the end of the stream.
pub(crate) async fn read_more(
    stream: &mut (impl AsyncRead + Unpin),
    unread: &mut BytesMut,
) -> io::Result<usize> {
    unread.reserve(1024);
    stream.read_buf(unread).await
}

/// Reads past any 1xx replies to the head of the final one.
pub(crate) async fn read_final_head(
    reader: &mut (impl AsyncRead + Unpin),
    unread: &mut BytesMut,
) -> Result<Head, Failure> {
    loop {
        if read_more(reader, unread).await? == 0 {
            return Err(Failure::Closed);
        }
        while let Some((head, length)) =
            parse(unread, &ParserConfig::default(), &mut [EMPTY_HEADER; USUAL_HEADERS])
                .or_else(|_| parse_unusual(unread))?
        {
            unread.advance(length);
            if !head.status.is_informational() || head.status == StatusCode::SWITCHING_PROTOCOLS {
                return Ok(head);
            }
        }
        if unread.len() >= MAX_BYTES {
            return Err(Failure::HeadTooLarge);
        }
    }
}

/// Parses a head that has very many headers, or malformed ones.
fn parse_unusual(bytes: &[u8]) -> Result<Option<(Head, usize)>, httparse::Error> {
    let mut headers = vec![EMPTY_HEADER; MAX_HEADERS];
    let mut config = ParserConfig::default();
    if let Ok(parsed) = parse(bytes, &config, &mut headers) {
        return Ok(parsed);
    }
    config
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_space_before_first_header_name(true)
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true);
    let parsed = parse(bytes, &config, &mut headers)?;
    Ok(parsed.map(|(head, length)| (Head { allows_reuse: false, ..head }, length)))
}

/// Returns the head and its length, if it is complete.
fn parse<'a>(
    bytes: &'a [u8],
    config: &ParserConfig,
    headers: &mut [Header<'a>],
) -> Result<Option<(Head, usize)>, httparse::Error> {
    let mut response = Response::new(headers);
    let Status::Complete(length) = config.parse_response(&mut response, bytes)? else {
        return Ok(None);
    };
    let code = response.code.unwrap_or_default();
    let status = StatusCode::from_u16(code).or(Err(httparse::Error::Status))?;
    let (headers, is_http_1_1) = (&*response.headers, response.version == Some(1));

    let has_option = |option| items(headers, "connection").any(|item| is(item, option));
    let stays_open = !has_option("close")
        && (is_http_1_1 || has_option("keep-alive"))
        && status != StatusCode::SWITCHING_PROTOCOLS;
    let allows_reuse = stays_open && has_plain_framing(headers, is_http_1_1);
    let framing = framing(status, headers);
    let retry_after = values(headers, "retry-after").next().and_then(wait_in);
    Ok(Some((Head { status, retry_after, framing, allows_reuse }, length)))
}

/// These are the rules of RFC 9112, section 6.3, in their order.
fn framing(status: StatusCode, headers: &[Header<'_>]) -> Framing {
    if matches!(status.as_u16(), 100..200 | 204 | 304) {
        return Framing::Length(0);
    }
    if let Some(coding) = items(headers, "transfer-encoding").last() {
        return if is(coding, "chunked") { Framing::Chunked } else { Framing::UntilClose };
    }
    let mut lengths = items(headers, "content-length").map(number);
    match lengths.next() {
        Some(Some(length)) if lengths.all(|other| other == Some(length)) => Framing::Length(length),
        _ => Framing::UntilClose,
    }
}

/// Whether the head says at most once how its body ends, in a way that its version of HTTP has.
fn has_plain_framing(headers: &[Header<'_>], is_http_1_1: bool) -> bool {
    let codings = items(headers, "transfer-encoding").count();
    let lengths = items(headers, "content-length").count();
    codings + lengths <= 1 && (codings == 0 || is_http_1_1)
}

/// Reads the value of `Retry-After`.
pub(crate) fn wait_in(value: &[u8]) -> Option<Duration> {
    // A folded value still has its line breaks.
    let unfolded = Vec::from_iter(str::from_utf8(value).ok()?.split_ascii_whitespace()).join(" ");
    wait_after(&unfolded, SystemTime::now())
}

/// Reads seconds, or a date.
fn wait_after(value: &str, now: SystemTime) -> Option<Duration> {
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Duration::from_secs(value.parse().unwrap_or(u64::MAX)));
    }
    httpdate::parse_http_date(value).ok()?.duration_since(now).ok()
}

fn values<'a>(headers: &'a [Header<'a>], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers
        .iter()
        .filter(|header| header.name.eq_ignore_ascii_case(name))
        .map(|header| header.value)
}

/// The items of a header that is a list, which may be spread over several lines.
fn items<'a>(headers: &'a [Header<'a>], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    values(headers, name)
        .flat_map(|value| value.split(|&byte| byte == b','))
        .map(<[u8]>::trim_ascii)
}

fn is(item: &[u8], word: &str) -> bool {
    item.eq_ignore_ascii_case(word.as_bytes())
}

fn number(item: &[u8]) -> Option<u64> {
    str::from_utf8(item).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_whole_seconds_or_a_date_to_come() {
        let now = httpdate::parse_http_date("Tue, 01 Dec 2026 08:00:00 GMT").unwrap();
        let wait = |value: &str| wait_after(value, now).map(|wait| wait.as_secs());
        assert_eq!(
            ["120", "Tue, 01 Dec 2026 08:05:00 GMT", &"9".repeat(30)].map(wait),
            [120, 300, u64::MAX].map(Some)
        );
        assert_eq!(["", "soon", "-5", "1.5", "Tue, 01 Dec 2026 07:00:00 GMT"].map(wait), [None; 5]);
    }
}
