//! A reply's body is read for what the caller wants of it, and beyond that only so that the connection can be
//! used again.

use std::time::Duration;

use awc::ClientResponse;
use awc::http::StatusCode;
use futures_util::StreamExt;
use tokio::time::{Instant, timeout_at};

use crate::head::{Framing, Head};

/// Where the status alone decides, the body is worth no more than this much time.
const DRAIN_TIME: Duration = Duration::from_secs(1);
/// To reuse a connection is worth reading no more than this.
const DRAINED_BYTES: usize = 64 << 10;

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

/// Returns the reply, and whether its end was reached.
pub(crate) async fn read_reply(
    Head { status, retry_after, framing, .. }: Head,
    mut response: ClientResponse,
    keep: Keep,
    deadline: Instant,
) -> (Reply, bool) {
    let soon = deadline.min(Instant::now() + DRAIN_TIME);
    let (wanted, deadline) = match keep {
        Keep::OfAny(bytes) => (bytes, deadline),
        Keep::OfFailure(_) if status.is_success() => (0, soon),
        Keep::OfFailure(bytes) => (bytes, soon),
    };
    let worth =
        if matches!(framing, Framing::UntilClose) { wanted } else { wanted + DRAINED_BYTES };
    let (mut body, mut read) = (Vec::new(), 0);
    let reading = async {
        while read < worth {
            let Some(piece) = response.next().await else { return true };
            let Ok(piece) = piece else { break };
            body.extend(&piece[..piece.len().min(wanted - body.len())]);
            read += piece.len();
        }
        false
    };
    let reached_end = timeout_at(deadline, reading).await == Ok(true);
    (Reply { status, retry_after, body }, reached_end)
}
