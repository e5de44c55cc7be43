//! This reads the head of a reply, and awc reads the rest. The first byte of the input says how many bytes arrive
//! at once, and the rest is the reply.
#![no_main]

#[path = "../../http/src/head.rs"]
mod head;
#[path = "../../dispatcher/src/retry.rs"]
mod retry;

/// The real `Failure` would bring most of its crate along.
mod failure {
    #[derive(Debug, thiserror::Error)]
    #[error("no reply")]
    pub(crate) enum Failure {
        Closed,
        Broken(#[from] std::io::Error),
        NotHttp(#[from] httparse::Error),
        HeadTooLarge,
    }
}

use std::io::{self, Cursor, Read};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::BytesMut;
use futures_util::FutureExt;
use retry::RetryPolicy;
use tokio::io::{AsyncRead, ReadBuf};

const HOUR: Duration = Duration::from_secs(3600);

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let Some((&piece, reply)) = input.split_first() else { return };
    if piece == 0 {
        // The reply's end repeats far past every limit, and `read` checks what is held in memory.
        let end = &reply[reply.len().saturating_sub(8)..];
        read(&[reply, &end.repeat(1 << 16)].concat(), usize::MAX);
    } else {
        assert_eq!(read(reply, piece.into()), read(reply, usize::MAX));
    }
}

/// Returns the status, what awc is told, and all that follows the head.
fn read(reply: &[u8], piece: usize) -> Option<(u16, String, Vec<u8>)> {
    let (mut pieces, mut unread) =
        (Pieces { reply: Cursor::new(reply.into()), piece }, BytesMut::new());
    let head = head::read_final_head(&mut pieces, &mut unread).now_or_never().expect("no wait");
    assert!(unread.len() < 384 << 10);
    let head = head.ok()?;

    let policy = RetryPolicy { max_attempts: 2, backoff: HOUR / 60, max_backoff: HOUR };
    assert!(policy.wait(1, head.retry_after, 0.0) <= Some(HOUR));
    assert!(policy.backoff_after_429(head.retry_after) <= HOUR / 60);
    let mut rest = unread.to_vec();
    pieces.reply.read_to_end(&mut rest).expect("a cursor");
    Some((head.status.as_u16(), head.for_awc(), rest))
}

struct Pieces {
    reply: Cursor<Vec<u8>>,
    piece: usize,
}

impl AsyncRead for Pieces {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.initialize_unfilled_to(self.piece.min(buffer.remaining()));
        Poll::Ready(self.reply.read(room).map(|length| buffer.advance(length)))
    }
}
