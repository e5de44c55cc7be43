//! An exchange is one HTTP/1.1 request and its reply. This file finds it a connection, writes the
//! request while it watches for the reply, and says why there was none.

use std::pin::pin;
use std::time::Duration;

use awc::http::StatusCode;
use futures_util::future::{Either, select};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

use crate::connection::{Connection, read_final_head};
use crate::connector::{Connector, authority};
use crate::failure::Failure;
use crate::idle;
use crate::reply::{Head, Keep, read_body};
use crate::route::Route;
use crate::shortage::Shortage;

/// The status alone decides the outcome, so the body is worth no more than this much time.
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// The start of the body.
    pub body: Vec<u8>,
    /// Whether a proxy forwarded the request, and so may have answered in the receiver's place.
    pub is_forwarded: bool,
}

pub(crate) async fn exchange(
    connector: &Connector,
    route: &Route,
    request: &[u8],
    timeout: Duration,
    keep: Keep,
) -> Result<Reply, Failure> {
    let deadline = Instant::now() + timeout;
    let forwarder = connector.forwarder(route);
    let forwarded = forwarder.map(|proxy| proxy.forwarded(&route.origin, request));
    let request = forwarded.as_deref().unwrap_or(request);
    let (mut connection, head) = send_by(deadline, timeout, connector, route, request).await?;
    if let Some(proxy) = forwarder {
        Box::pin(proxy.check_status(head.status, &authority(&route.uri), deadline)).await?;
    }

    let mut body = Vec::new();
    let reading = read_body(&mut connection, &head, keep, &mut body);
    let reached_end = timeout_at(deadline.min(Instant::now() + DRAIN_TIME), reading).await;
    if reached_end == Ok(true) && head.allows_reuse && connection.unread.is_empty() {
        connector.keep_idle(route, connection);
    }
    Ok(Reply {
        status: head.status,
        retry_after: head.retry_after,
        body,
        is_forwarded: forwarder.is_some(),
    })
}

/// Sends the request. A shortage is reported only once no idle connection is left to give up.
async fn send_by(
    deadline: Instant,
    timeout: Duration,
    connector: &Connector,
    route: &Route,
    request: &[u8],
) -> Result<(Connection, Head), Failure> {
    let mut is_first_try = true;
    loop {
        let shortage = match timeout_at(deadline, send(connector, route, request, deadline)).await {
            Ok(Err(Failure::Shortage(shortage))) => shortage,
            Ok(result) => return result,
            Err(_) => return Err(Failure::Timeout(timeout)),
        };
        let closed = idle::close_all().await;
        // Another request may have just closed them all, so a second try is always worth making.
        if (closed == 0 && !is_first_try) || Instant::now() >= deadline {
            return Err(shortage.into());
        }
        is_first_try = false;
    }
}

/// Sends the request on an idle connection if there is one, and otherwise on a new one.
async fn send(
    connector: &Connector,
    route: &Route,
    request: &[u8],
    deadline: Instant,
) -> Result<(Connection, Head), Failure> {
    if let Some(mut connection) = connector.take_idle(route) {
        match send_on(&mut connection, request).await {
            // The server closed it as idle just as we wrote, which is no fault of the event's.
            Err(Failure::Closed | Failure::Broken(_)) if connection.unread.is_empty() => {}
            head => return Ok((connection, head?)),
        }
    }
    let mut connection = Box::pin(connector.open(route, deadline)).await?;
    let head = send_on(&mut connection, request).await?;
    Ok((connection, head))
}

/// Writes the request and reads the reply's head at the same time, because a server may refuse a
/// request early and then stop reading it.
async fn send_on(connection: &mut Connection, request: &[u8]) -> Result<Head, Failure> {
    let (mut reader, mut writer) = tokio::io::split(&mut connection.stream);
    let writing = pin!(write_request(&mut writer, request));
    let reading = pin!(read_final_head(&mut reader, &mut connection.unread));
    let (mut head, is_written) = match select(writing, reading).await {
        Either::Left((written, reading)) => {
            let is_written = written?;
            (reading.await?, is_written)
        }
        // A server that accepts early may still be reading, and the event would be lost if we stopped.
        Either::Right((Ok(head), writing)) if head.status.is_success() => (head, writing.await?),
        Either::Right((head, _)) => (head?, false),
    };
    head.allows_reuse &= is_written;
    Ok(head)
}

/// Returns whether it wrote everything. A server may answer and close without reading it all, and
/// then its answer says more than the broken write.
async fn write_request(
    writer: &mut (impl AsyncWrite + Unpin),
    request: &[u8],
) -> Result<bool, Shortage> {
    let writing = async {
        writer.write_all(request).await?;
        writer.flush().await
    };
    let Err(error) = writing.await else { return Ok(true) };
    match Shortage::behind(&error) {
        Some(shortage) => Err(shortage),
        None => Ok(false),
    }
}
