//! A connection to a receiver is a stream, with or without TLS, and what has been read from it.

use std::io;

use bytes::BytesMut;
use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::failure::Failure;
use crate::reply::Head;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub(crate) struct Connection {
    pub stream: Box<dyn Stream>,
    pub unread: BytesMut,
}

impl Connection {
    pub(crate) fn new(stream: impl Stream + 'static) -> Self {
        Self { stream: Box::new(stream), unread: BytesMut::new() }
    }

    /// Whether there is nothing to read. On an idle connection, anything to read is the end of the
    /// stream, or a reply to no request.
    pub(crate) fn is_quiet(&mut self) -> bool {
        self.stream.read(&mut [0]).now_or_never().is_none()
    }
}

impl Drop for Connection {
    /// RFC 9112 has a client send TLS's closure alert. It is sent only if that needs no waiting.
    fn drop(&mut self) {
        self.stream.shutdown().now_or_never();
    }
}

/// Adds to `unread` what has arrived, and returns how much that is. Zero is the end of the stream.
pub(crate) async fn read_more(
    stream: &mut (impl AsyncRead + Unpin),
    unread: &mut BytesMut,
) -> io::Result<usize> {
    unread.reserve(1024);
    stream.read_buf(unread).await
}

/// Reads past any 1xx responses to the head of the final one.
pub(crate) async fn read_final_head(
    reader: &mut (impl AsyncRead + Unpin),
    unread: &mut BytesMut,
) -> Result<Head, Failure> {
    loop {
        if read_more(reader, unread).await? == 0 {
            return Err(Failure::Closed);
        }
        while let Some(head) = Head::take(unread)? {
            if !head.is_interim() {
                return Ok(head);
            }
        }
    }
}
