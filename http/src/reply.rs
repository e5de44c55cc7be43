//! This is what a caller gets of a reply.

use std::time::Duration;

use awc::http::StatusCode;

pub struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// As much of the body as was to be kept, or less if it broke off or was too slow.
    pub body: Vec<u8>,
}

/// How many bytes of a body are wanted.
#[derive(Clone, Copy)]
pub enum Keep {
    OfFailure(usize),
    OfAny(usize),
}
