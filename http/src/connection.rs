//! A connection is a stream, with or without TLS, and what has been read from it. This file writes a request on
//! it while it watches for the reply.

use std::pin::pin;

use bytes::BytesMut;
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::failure::Failure;
use crate::head::{Head, read_final_head};
use crate::shortage::Shortage;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub(crate) struct Connection {
    pub stream: Box<dyn Stream>,
    pub unread: BytesMut,
}

impl Connection {
    pub(crate) fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, unread: BytesMut::new() }
    }

    /// Whether there is nothing to read. On an idle connection, anything to read is the end of the
    /// stream, or a reply to no request.
    pub(crate) fn is_quiet(&mut self) -> bool {
        self.stream.read(&mut [0]).now_or_never().is_none()
    }

    /// Writes the request and reads the reply's head at the same time, because a server may refuse a
    /// request early and then stop reading it.
    pub(crate) async fn send(&mut self, request: [&[u8]; 2]) -> Result<Head, Failure> {
        let (mut reader, mut writer) = tokio::io::split(&mut self.stream);
        let writing = pin!(write_request(&mut writer, request));
        let reading = pin!(read_final_head(&mut reader, &mut self.unread));
        let (mut head, is_written) = match select(writing, reading).await {
            Either::Left((written, reading)) => {
                let is_written = written?;
                (reading.await?, is_written)
            }
            // A server that accepts early may still be reading, and the event would be lost if we stopped.
            Either::Right((Ok(head), writing)) if head.status.is_success() => {
                (head, writing.await?)
            }
            Either::Right((head, _)) => (head?, false),
        };
        head.allows_reuse &= is_written;
        Ok(head)
    }
}

impl Drop for Connection {
    /// RFC 9112 has a client send TLS's closure alert. It is sent only if that needs no waiting.
    fn drop(&mut self) {
        self.stream.shutdown().now_or_never();
    }
}

/// Returns whether it wrote everything. A server may answer and close without reading it all, and
/// then its answer says more than the broken write.
async fn write_request(
    writer: &mut (impl AsyncWrite + Unpin),
    [start, rest]: [&[u8]; 2],
) -> Result<bool, Shortage> {
    let writing = async {
        writer.write_all(start).await?;
        writer.write_all(rest).await?;
        writer.flush().await
    };
    let Err(error) = writing.await else { return Ok(true) };
    match Shortage::behind(&error) {
        Some(shortage) => Err(shortage),
        None => Ok(false),
    }
}
