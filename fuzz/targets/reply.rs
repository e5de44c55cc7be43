//! This reads the reply of a receiver, or of a proxy to CONNECT. The first byte of the input says how many bytes
//! arrive at once, and the rest is the reply.
#![no_main]

#[path = "../../http/src/body.rs"]
mod body;
#[path = "../../http/src/connection.rs"]
mod connection;
#[path = "../../http/src/head.rs"]
mod head;
#[path = "../../dispatcher/src/retry.rs"]
mod retry;
#[path = "../../http/src/shortage.rs"]
mod shortage;

/// The real `Failure` would bring most of its crate along.
mod failure {
    #[derive(Debug, thiserror::Error)]
    #[error("no reply")]
    pub(crate) enum Failure {
        Closed,
        Broken(#[from] std::io::Error),
        NotHttp(#[from] httparse::Error),
        HeadTooLarge,
        Shortage(#[from] crate::shortage::Shortage),
    }
}

use std::io::{self, Cursor, Read};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use body::read_body;
use connection::Connection;
use futures_util::FutureExt;
use head::read_final_head;
use retry::RetryPolicy;
use tokio::io::{AsyncRead, ReadBuf};

const WHOLE: usize = 64 << 10;
const HOUR: Duration = Duration::from_secs(3600);

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let Some((&piece, reply)) = input.split_first() else { return };
    if piece == 0 {
        // The reply's end repeats far past every limit, and `read` checks what is held in memory.
        let end = &reply[reply.len().saturating_sub(8)..];
        read(&[reply, &end.repeat(1 << 16)].concat(), usize::MAX, WHOLE);
        return;
    }
    for keep in [0, 1024, WHOLE] {
        assert_eq!(read(reply, piece.into(), keep), read(reply, usize::MAX, keep));
    }

    let mut chunked = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n".to_vec();
    for chunk in reply.chunks(usize::from(piece) + 16).chain([&[][..]]) {
        chunked.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    let seen = read(&chunked, 100, WHOLE).expect("a valid reply");
    assert_eq!((&seen.body[..], seen.reached_end), (reply, true));
}

#[derive(Debug, PartialEq)]
struct Seen {
    status: u16,
    allows_reuse: bool,
    body: Vec<u8>,
    reached_end: bool,
}

fn read(reply: &[u8], piece: usize, keep: usize) -> Option<Seen> {
    let pieces = Pieces { reply: Cursor::new(reply.into()), piece };
    let mut connection = Connection::new(Box::new(tokio::io::join(pieces, tokio::io::sink())));
    let reading = async {
        let head = read_final_head(&mut connection.stream, &mut connection.unread).await.ok()?;
        let policy = RetryPolicy { max_attempts: 2, backoff: HOUR / 60, max_backoff: HOUR };
        assert!(policy.wait(1, head.retry_after, 0.0) <= Some(HOUR));
        assert!(policy.backoff_after_429(head.retry_after) <= HOUR / 60);

        let mut body = Vec::new();
        let reached_end = read_body(&mut connection, head.framing, keep, &mut body).await;
        assert!(body.len() <= keep);
        let (status, allows_reuse) = (head.status.as_u16(), head.allows_reuse);
        Some(Seen { status, allows_reuse, body, reached_end })
    };
    let seen = reading.now_or_never().expect("nothing to wait for");
    assert!(connection.unread.len() < 384 << 10);
    seen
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
