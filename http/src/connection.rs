//! Each connection has an awc `Client` of its own. awc's pool would never close an idle connection, so
//! ours decides which one a request gets.

use std::convert::Infallible;
use std::future::ready;

use actix_service::fn_service;
use actix_tls::connect::{self, ConnectInfo};
use awc::ClientResponse;
use awc::body::SizedStream;
use awc::http::Uri;
use awc::http::header::{HOST, PROXY_AUTHORIZATION};
use futures_util::stream;

use crate::failure::Failure;
use crate::head::Head;
use crate::proxy::ProxyClient;
use crate::request::Request;
use crate::wire::{Edits, Stream, Wire};

/// awc copies what it is given of a body, so it gets no more than this at a time.
const PIECE_BYTES: usize = 32 << 10;

pub(crate) struct Connection {
    client: awc::Client,
    wire: Wire,
}

impl Connection {
    pub(crate) fn new(stream: Box<dyn Stream>) -> Self {
        let wire = Wire::new(stream);
        let lent = wire.clone();
        let connector = awc::Connector::new().connector(fn_service(move |to: ConnectInfo<Uri>| {
            ready(Ok(connect::Connection::new(to.request().clone(), lent.clone())))
        }));
        let client = awc::Client::builder()
            .connector(connector)
            .disable_redirects()
            .disable_timeout()
            .no_default_headers()
            .finish();
        Self { client, wire }
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.wire.0.borrow_mut().is_quiet()
    }

    pub(crate) fn has_read_nothing(&self) -> bool {
        self.wire.0.borrow().unread.is_empty()
    }

    /// Sends a request, for `forwarder` to pass on if there is one, and returns the reply's head and body.
    pub(crate) async fn send(
        &self,
        &Request { method, target, headers, body }: &Request<'_>,
        forwarder: Option<&ProxyClient>,
    ) -> Result<(Head, ClientResponse), Failure> {
        let mut request = self.client.request(method.clone(), &target.uri);
        request.headers_mut().insert(HOST, target.host_header.clone());
        for header in headers {
            request.headers_mut().append(header.name.clone(), header.value.clone());
        }
        if let Some(value) = forwarder.and_then(ProxyClient::authorization) {
            request = request.insert_header((PROXY_AUTHORIZATION, value));
        }
        self.wire.0.borrow_mut().begin(Edits {
            origin: forwarder.map(|_| target.origin.clone()),
            spellings: headers.iter().filter_map(|header| header.spelling.clone()).collect(),
        });
        let response = match body.cloned() {
            Some(body) => {
                let length = body.len();
                let pieces = (0..length).step_by(PIECE_BYTES).map(move |start| {
                    Ok::<_, Infallible>(body.slice(start..length.min(start + PIECE_BYTES)))
                });
                request.send_body(SizedStream::new(length as u64, stream::iter(pieces))).await
            }
            None => request.send().await,
        };
        let head = self.wire.0.borrow_mut().take_head()?;
        Ok((head, response.or(Err(Failure::Closed))?))
    }
}

impl Drop for Connection {
    /// awc would close it only later, and a shortage needs its descriptor now.
    fn drop(&mut self) {
        self.wire.0.borrow_mut().close();
    }
}
