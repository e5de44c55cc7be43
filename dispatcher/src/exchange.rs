//! This file speaks HTTP/1.1: it writes one request to a connection, and reads the reply.

use std::io;
use std::time::{Duration, SystemTime};

use actix_http::h1::{ClientCodec, MessageType};
use actix_http::{ResponseHead, StatusCode, header};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};
use tokio_util::codec::Decoder;

use crate::connector::{Connection, Connector};
use crate::retry;
use crate::route::Route;

/// How much of a reply's body is kept.
const KEPT_BYTES: usize = 1024;
/// The status alone decides the outcome. The rest of a body is read only so that the connection can
/// be reused, which is worth no more than this many bytes and this much time.
const DRAINED_BYTES: usize = 64 << 10;
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// The start of the body.
    pub body: Vec<u8>,
}

/// Why a request got no reply. These texts go to the database, and so never hold the URL.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("timeout: no reply within {0:?}")]
    Timeout(Duration),
    #[error("the connection closed before a reply")]
    Closed,
    #[error("the connection broke before a reply: {0}")]
    Broken(#[from] io::Error),
    #[error("the reply is not valid HTTP: {0}")]
    NotHttp(actix_http::error::ParseError),
}

/// A final response, read as far as the end of its head.
struct Response {
    head: ResponseHead,
    /// The codec knows how the body is framed.
    codec: ClientCodec,
}

pub(crate) async fn exchange(
    connector: &Connector,
    route: &Route,
    request: &[u8],
    timeout: Duration,
) -> Result<Reply, Failure> {
    let deadline = Instant::now() + timeout;
    let Ok(answered) = timeout_at(deadline, send(connector, route, request)).await else {
        return Err(Failure::Timeout(timeout));
    };
    let (mut connection, Response { head, codec }) = answered?;

    let mut body = Vec::new();
    let reading = read_body(&mut connection, &head, codec, &mut body);
    let reached_end = timeout_at(deadline.min(Instant::now() + DRAIN_TIME), reading).await;
    if reached_end == Ok(true) && head.keep_alive() && connection.unread.is_empty() {
        connector.keep(route, connection);
    }
    Ok(Reply { status: head.status, retry_after: retry_after(&head), body })
}

/// Sends the request on an idle connection if there is one, and otherwise on a new one.
async fn send(
    connector: &Connector,
    route: &Route,
    request: &[u8],
) -> Result<(Connection, Response), Failure> {
    if let Some(mut connection) = connector.take_idle(route) {
        match send_on(connector, &mut connection, request).await {
            // The server closed it as idle just as we wrote, which is no fault of the event's.
            Err(Failure::Closed | Failure::Broken(_)) if connection.unread.is_empty() => {}
            response => return Ok((connection, response?)),
        }
    }
    let opened = Box::pin(connector.open(route)).await;
    let mut connection = opened.map_err(|error| Failure::Connect(error.to_string()))?;
    let response = send_on(connector, &mut connection, request).await?;
    Ok((connection, response))
}

/// Writes the request, and reads past any 1xx responses to the head of the final one.
async fn send_on(
    connector: &Connector,
    connection: &mut Connection,
    request: &[u8],
) -> Result<Response, Failure> {
    // A server may answer and close without reading it all, and its answer says more than the broken write.
    if connection.stream.write_all(request).await.is_ok() {
        connection.stream.flush().await.ok();
    }
    loop {
        let mut codec = ClientCodec::new(connector.http.clone());
        let head = read_head(connection, &mut codec).await?;
        if !head.status.is_informational() || head.status == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(Response { head, codec });
        }
    }
}

async fn read_head(
    connection: &mut Connection,
    codec: &mut ClientCodec,
) -> Result<ResponseHead, Failure> {
    loop {
        if !connection.unread.is_empty()
            && let Some(head) = codec.decode(&mut connection.unread).map_err(Failure::NotHttp)?
        {
            return Ok(head);
        }
        if read_more(connection).await? == 0 {
            return Err(Failure::Closed);
        }
    }
}

/// Reads the body, and keeps its start in `kept`. Returns whether it reached the body's end.
async fn read_body(
    connection: &mut Connection,
    head: &ResponseHead,
    codec: ClientCodec,
    kept: &mut Vec<u8>,
) -> bool {
    if matches!(head.status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
        return true;
    }
    if codec.message_type() != MessageType::None {
        return read_framed_body(connection, codec, kept).await;
    }
    if head.headers.contains_key(header::CONTENT_LENGTH) {
        return true;
    }
    // Only a failure's body is stored, so a success does not wait for one that may never end.
    if !head.status.is_success() {
        read_unframed_body(connection, kept).await;
    }
    false
}

/// Reads a body that has a length or comes in chunks. Returns whether it reached the end.
async fn read_framed_body(
    connection: &mut Connection,
    codec: ClientCodec,
    kept: &mut Vec<u8>,
) -> bool {
    let mut codec = codec.into_payload_codec();
    let mut drained = 0;
    while drained < DRAINED_BYTES {
        match codec.decode(&mut connection.unread) {
            Ok(Some(Some(chunk))) => keep(kept, &chunk),
            // This is how the codec marks the body's end.
            Ok(Some(None)) => return true,
            Ok(None) => match read_more(connection).await {
                Ok(0) | Err(_) => return false,
                Ok(read) => drained += read,
            },
            Err(_) => return false,
        }
    }
    false
}

/// With no framing, the body is whatever comes until the connection closes.
async fn read_unframed_body(connection: &mut Connection, kept: &mut Vec<u8>) {
    loop {
        keep(kept, &connection.unread.split());
        if kept.len() >= KEPT_BYTES || matches!(read_more(connection).await, Ok(0) | Err(_)) {
            return;
        }
    }
}

fn keep(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend(bytes.iter().take(KEPT_BYTES - kept.len()));
}

async fn read_more(connection: &mut Connection) -> io::Result<usize> {
    connection.unread.reserve(1024);
    connection.stream.read_buf(&mut connection.unread).await
}

fn retry_after(head: &ResponseHead) -> Option<Duration> {
    let value = head.headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    retry::retry_after(value, SystemTime::now())
}
