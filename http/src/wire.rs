//! A wire is a stream as awc sees it. It makes up for four things that awc does:
//!
//! - It reads no reply until it has written the whole request, though a server may refuse that early.
//! - It takes a 1xx for the final reply, and refuses many heads that curl accepts.
//! - It writes every header's name in lower case, though some receivers look for their own spelling.
//! - It never writes the whole URL, which a proxy needs in order to forward a request.

use std::cell::RefCell;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use actix_rt::net::{ActixStream, Ready};
use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::failure::Failure;
use crate::head::{Head, read_final_head};
use crate::shortage::Shortage;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

#[derive(Clone)]
pub(crate) struct Wire(pub Rc<RefCell<Exchange>>);

/// A stream, and how far its latest request and reply have got.
pub(crate) struct Exchange {
    stream: Box<dyn Stream>,
    /// These are taken when awc writes the request's head.
    edits: Option<Edits>,
    unsent: BytesMut,
    /// Whether the rest of the request is being dropped.
    is_cut: bool,
    pub unread: BytesMut,
    head: Option<Result<Head, Failure>>,
}

/// What is to change in a request's head.
pub(crate) struct Edits {
    pub origin: Option<Arc<str>>,
    pub spellings: Vec<Arc<str>>,
}

impl Edits {
    fn apply(self, request: &mut BytesMut) {
        let find = |request: &[u8], text: &[u8]| {
            request.windows(text.len()).position(|window| window == text)
        };
        for spelling in self.spellings {
            let written = format!("\n{}:", spelling.to_ascii_lowercase());
            if let Some(start) = find(request, written.as_bytes()) {
                request[start + 1..][..spelling.len()].copy_from_slice(spelling.as_bytes());
            }
        }
        if let Some(origin) = self.origin {
            let path = request.split_off(find(request, b"/").unwrap_or_default());
            request.extend_from_slice(&[origin.as_bytes(), &path].concat());
        }
    }
}

impl Wire {
    pub(crate) fn new(stream: Box<dyn Stream>) -> Self {
        let (unsent, unread) = Default::default();
        let exchange = Exchange { stream, edits: None, unsent, is_cut: false, unread, head: None };
        Self(Rc::new(RefCell::new(exchange)))
    }
}

impl Exchange {
    pub(crate) fn begin(&mut self, edits: Edits) {
        (self.edits, self.head) = (Some(edits), None);
    }

    pub(crate) fn take_head(&mut self) -> Result<Head, Failure> {
        let head = self.head.take().ok_or(Failure::Closed)??;
        // awc has yet to read the body, which it is given only while there is a head.
        self.head = Some(Ok(head));
        Ok(Head { allows_reuse: head.allows_reuse && !self.is_cut, ..head })
    }

    /// On an idle connection, anything to read is the end of the stream, or a reply to no request.
    pub(crate) fn is_quiet(&mut self) -> bool {
        self.unread.is_empty() && self.stream.read(&mut [0]).now_or_never().is_none()
    }

    /// RFC 9112 has a client send TLS's closure alert. It is sent only if that needs no waiting.
    pub(crate) fn close(&mut self) {
        self.stream.shutdown().now_or_never();
        self.stream = Box::new(tokio::io::empty());
    }

    fn poll_head(&mut self, context: &mut Context<'_>) -> Poll<Option<&Head>> {
        if self.head.is_none() {
            let head =
                ready!(pin!(read_final_head(&mut self.stream, &mut self.unread)).poll(context));
            if let Ok(head) = &head {
                self.unread =
                    BytesMut::from(&[head.for_awc().as_bytes(), &self.unread].concat()[..]);
            }
            self.head = Some(head);
        }
        Poll::Ready(self.head.as_ref().and_then(|head| head.as_ref().ok()))
    }

    /// Writes what is unsent, and watches for the reply meanwhile.
    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<()> {
        // A server that accepts early may still be reading, and the event would be lost if we stopped.
        if let Poll::Ready(head) = self.poll_head(context) {
            self.is_cut |= !head.is_some_and(|head| head.status.is_success());
        }
        let writing = async {
            self.stream.write_all_buf(&mut self.unsent).await?;
            self.stream.flush().await
        };
        // A server may answer and close without reading it all, and then its answer says more than the broken write.
        if !self.is_cut
            && let Err(error) = ready!(pin!(writing).poll(context))
        {
            self.is_cut = true;
            if let Some(shortage) = Shortage::behind(&error) {
                self.head = Some(Err(shortage.into()));
            }
        }
        self.unsent = BytesMut::new();
        Poll::Ready(())
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let exchange = &mut *self.0.borrow_mut();
        if !exchange.unsent.is_empty() {
            ready!(exchange.poll_send(context));
        }
        exchange.unsent.extend_from_slice(bytes);
        if let Some(edits) = exchange.edits.take() {
            edits.apply(&mut exchange.unsent);
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.borrow_mut().poll_send(context).map(Ok)
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Wire {
    /// Without a head, awc finds the stream ended, and `Exchange::head` says why.
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let exchange = &mut *self.0.borrow_mut();
        if ready!(exchange.poll_head(context)).is_none() {
            return Poll::Ready(Ok(()));
        }
        if exchange.unread.is_empty() {
            return Pin::new(&mut exchange.stream).poll_read(context, buffer);
        }
        let length = exchange.unread.len().min(buffer.remaining());
        buffer.put_slice(&exchange.unread[..length]);
        exchange.unread.advance(length);
        Poll::Ready(Ok(()))
    }
}

/// awc requires these two traits, and calls neither.
impl ActixStream for Wire {
    fn poll_read_ready(&self, _: &mut Context<'_>) -> Poll<io::Result<Ready>> {
        Poll::Ready(Ok(Ready::READABLE))
    }

    fn poll_write_ready(&self, _: &mut Context<'_>) -> Poll<io::Result<Ready>> {
        Poll::Ready(Ok(Ready::WRITABLE))
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Wire")
    }
}
