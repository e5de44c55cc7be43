//! One request and its reply.

use std::io;
use std::time::{Duration, SystemTime};

use actix_http::h1::{ClientCodec, MessageType};
use actix_http::{ResponseHead, StatusCode, header};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};
use tokio_util::codec::Decoder;

use crate::Route;
use crate::connector::{Connection, Connector};

/// How much of a reply's body is kept.
const KEPT_BYTES: usize = 1024;
/// The status has decided, so a body is read only this far, to save the connection.
const DRAINED_BYTES: usize = 64 << 10;
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

/// These go to the database, and so never hold the URL.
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

pub(crate) async fn exchange(
    connector: &Connector,
    route: &Route,
    request: &[u8],
    timeout: Duration,
) -> Result<Reply, Failure> {
    let deadline = Instant::now() + timeout;
    let answered = async {
        if let Some(mut connection) = connector.take_idle(route) {
            match ask(connector, &mut connection, request).await {
                // The server closed it as idle just as we wrote, which is no fault of the event's.
                Err(Failure::Closed | Failure::Broken(_)) if connection.unread.is_empty() => {}
                answer => return Ok((connection, answer?)),
            }
        }
        let mut connection = Box::pin(connector.open(route)).await?;
        let answer = ask(connector, &mut connection, request).await?;
        Ok::<_, Failure>((connection, answer))
    };
    let (mut connection, (head, codec)) =
        timeout_at(deadline, answered).await.or(Err(Failure::Timeout(timeout)))??;

    let mut body = Vec::new();
    let drained = drain(&mut connection, &head, codec, &mut body);
    let is_clean = timeout_at(deadline.min(Instant::now() + DRAIN_TIME), drained)
        .await
        .is_ok_and(|end| end.is_some());
    if is_clean && head.keep_alive() && connection.unread.is_empty() {
        connector.keep(route, connection);
    }
    let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
    let retry_after =
        retry_after.and_then(|value| crate::retry::retry_after(value, SystemTime::now()));
    Ok(Reply { status: head.status, retry_after, body })
}

/// Sends the request, and reads up to the head of the final response.
async fn ask(
    connector: &Connector,
    connection: &mut Connection,
    request: &[u8],
) -> Result<(ResponseHead, ClientCodec), Failure> {
    // A server may answer and close without reading it all, and its answer says more than the broken write.
    if connection.stream.write_all(request).await.is_ok() {
        connection.stream.flush().await.ok();
    }
    loop {
        let mut codec = ClientCodec::new(connector.http.clone());
        let head = loop {
            if !connection.unread.is_empty()
                && let Some(head) =
                    codec.decode(&mut connection.unread).map_err(Failure::NotHttp)?
            {
                break head;
            }
            if read_more(connection).await? == 0 {
                return Err(Failure::Closed);
            }
        };
        if !head.status.is_informational() || head.status == StatusCode::SWITCHING_PROTOCOLS {
            return Ok((head, codec));
        }
    }
}

/// Reads the body, keeping its start. Returns `Some` if its end was found.
async fn drain(
    connection: &mut Connection,
    head: &ResponseHead,
    codec: ClientCodec,
    kept: &mut Vec<u8>,
) -> Option<()> {
    let mut keep = |bytes: &[u8]| {
        kept.extend(bytes.iter().take(KEPT_BYTES - kept.len()));
        kept.len()
    };
    if matches!(head.status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
        return Some(());
    }
    if codec.message_type() == MessageType::None {
        if head.headers.contains_key(header::CONTENT_LENGTH) {
            return Some(());
        }
        // With no framing, the body is whatever comes until the connection closes.
        while !head.status.is_success() && keep(&connection.unread.split()) < KEPT_BYTES {
            read_more(connection).await.ok().filter(|&read| read > 0)?;
        }
        return None;
    }
    let mut codec = codec.into_payload_codec();
    let mut drained = 0;
    while drained < DRAINED_BYTES {
        match codec.decode(&mut connection.unread).ok()? {
            Some(Some(chunk)) => _ = keep(&chunk),
            Some(None) => return Some(()),
            None => drained += read_more(connection).await.ok().filter(|&read| read > 0)?,
        }
    }
    None
}

async fn read_more(connection: &mut Connection) -> io::Result<usize> {
    connection.unread.reserve(1024);
    connection.stream.read_buf(&mut connection.unread).await
}
