//! This reads a request's body, within limits on its size and its time.

use std::time::Duration;

use actix_rt::time::timeout;
use actix_web::HttpRequest;
use actix_web::http::header::CONTENT_LENGTH;
use actix_web::web::{Bytes, Payload};

use super::Error;
use crate::connections;

/// Only a new message may be larger than this.
pub(crate) const LARGEST_BODY: usize = 256 << 10;
const TIME_TO_ARRIVE: Duration = Duration::from_secs(30);

/// How large a request's body can turn out to be. It refuses one that is announced as larger than `largest`.
pub(crate) fn longest_body(request: &HttpRequest, largest: usize) -> Result<usize, Error> {
    let announced =
        request.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    match announced {
        Some(length) if length > largest => Err(Error::TooLarge(largest)),
        Some(length) => Ok(length),
        None => Ok(largest),
    }
}

pub(crate) async fn read_body(
    request: &HttpRequest,
    payload: Payload,
    largest: usize,
) -> Result<Bytes, Error> {
    longest_body(request, largest)?;
    let body = match timeout(TIME_TO_ARRIVE, payload.to_bytes_limited(largest)).await {
        Ok(Ok(Ok(body))) => body,
        Ok(Err(_)) => return Err(Error::TooLarge(largest)),
        Ok(Ok(Err(_))) | Err(_) => return Err(Error::IncompleteBody),
    };
    connections::spare(request);
    Ok(body)
}
