//! awc sends every request that is no delivery: those for tokens and credentials, and the exports of telemetry. They are
//! rare, so each has a connection to itself.

use std::cell::Cell;
use std::future::ready;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::{fmt, io};

use actix_rt::net::{ActixStream, Ready};
use actix_service::fn_service;
use actix_tls::connect::{self, ConnectError, ConnectInfo};
use awc::error::SendRequestError;
use awc::http::Uri;
use awc::http::header::{HOST, PROXY_AUTHORIZATION, RETRY_AFTER};
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::connection::Stream;
use crate::failure::Failure;
use crate::head::wait_in;
use crate::reply::Reply;
use crate::request::{Forwarder, Request};

pub(crate) async fn fetch(
    stream: Box<dyn Stream>,
    &Request { method, target, headers, body }: &Request<'_>,
    forwarder: Option<Forwarder<'_>>,
    max_body: usize,
) -> Result<Reply, Failure> {
    // The stream has been through the proxy and TLS already, so awc is to take it for plain HTTP.
    let path = [if forwarder.is_some() { &target.origin } else { "" }, target.path()].concat();
    let uri = Uri::builder().scheme("http").authority("connected").path_and_query(path).build();
    let mut request = client_on(stream).request(method.clone(), uri.map_err(broken)?).force_close();
    request = request.insert_header((HOST, target.host_header()));
    for header in headers {
        request = request.append_header((header.name(), header.value()));
    }
    if let Some(value) = forwarder.and_then(|proxy| proxy.authorization) {
        request = request.insert_header((PROXY_AUTHORIZATION, value));
    }
    let sending = match body {
        Some(body) => request.send_body(body.clone()),
        None => request.send(),
    };
    let mut response = sending.await.map_err(|error| match error {
        // awc calls this an internal error, although it is the server that has hung up.
        SendRequestError::Connect(awc::error::ConnectError::Disconnected) => Failure::Closed,
        other => broken(other),
    })?;
    let mut body = Vec::new();
    while body.len() < max_body
        && let Some(Ok(piece)) = response.next().await
    {
        body.extend(piece);
    }
    let retry_after =
        response.headers().get(RETRY_AFTER).and_then(|value| wait_in(value.as_bytes()));
    Ok(Reply { status: response.status(), retry_after, body })
}

fn broken(error: impl ToString) -> Failure {
    Failure::Broken(io::Error::other(error.to_string()))
}

fn client_on(stream: Box<dyn Stream>) -> awc::Client {
    let unused = Rc::new(Cell::new(Some(Lent(stream))));
    let connector = fn_service(move |to: ConnectInfo<Uri>| {
        let stream = unused.take().ok_or(ConnectError::Unresolved);
        ready(stream.map(|stream| connect::Connection::new(to.request().clone(), stream)))
    });
    awc::Client::builder()
        .connector(awc::Connector::new().connector(connector))
        .disable_redirects()
        .disable_timeout()
        .no_default_headers()
        .finish()
}

/// A stream of ours, with the traits that awc asks for.
struct Lent(Box<dyn Stream>);

impl AsyncRead for Lent {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Lent {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

/// awc's client calls neither of these.
impl ActixStream for Lent {
    fn poll_read_ready(&self, _: &mut Context<'_>) -> Poll<io::Result<Ready>> {
        Poll::Ready(Ok(Ready::READABLE))
    }

    fn poll_write_ready(&self, _: &mut Context<'_>) -> Poll<io::Result<Ready>> {
        Poll::Ready(Ok(Ready::WRITABLE))
    }
}

impl fmt::Debug for Lent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lent")
    }
}
