//! This file keeps room for a new client, however many connections are idle or slow. Past a limit,
//! each new connection closes the oldest one.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::rc::{Rc, Weak};

use actix_web::body::MessageBody;
use actix_web::dev::{Extensions, ServiceRequest, ServiceResponse};
use actix_web::http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use actix_web::middleware::Next;
use actix_web::{Error, HttpRequest};

/// A server must accept this many more connections than it keeps, or no new one could close an old one.
pub(crate) const SPARE: usize = 32;

struct Connection {
    /// This is a duplicate of the server's own handle, which it does not share.
    socket: TcpStream,
    /// Whether its client is waiting for us, rather than we for the client.
    is_being_answered: Cell<bool>,
}

thread_local! {
    /// The worker's connections, with the oldest first. Each is owned by its own extensions.
    static CONNECTIONS: RefCell<Vec<Weak<Connection>>> = RefCell::default();
}

/// The server calls this for each connection that it has accepted.
pub(crate) fn admit(most_kept: usize, stream: &dyn Any, extensions: &mut Extensions) {
    CONNECTIONS.with_borrow_mut(|connections| {
        connections.retain(|connection| connection.strong_count() > 0);
        if connections.len() >= most_kept {
            close_oldest(connections);
        }
        if let Some(socket) = duplicate(stream) {
            let connection = Rc::new(Connection { socket, is_being_answered: Cell::new(false) });
            connections.push(Rc::downgrade(&connection));
            extensions.insert(connection);
        }
    });
}

/// This middleware spares a connection while its request is answered. A request that has a body
/// is not spared, because it can wait for its client for ever.
pub(crate) async fn spare_while_answering(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    let Some(connection) = request.conn_data::<Rc<Connection>>().cloned() else {
        return next.call(request).await;
    };
    let headers = request.headers();
    let has_body = headers.contains_key(TRANSFER_ENCODING)
        || headers.get(CONTENT_LENGTH).is_some_and(|length| length != "0");
    connection.is_being_answered.set(!has_body);
    let response = next.call(request).await;
    connection.is_being_answered.set(false);
    response
}

/// Spares the connection of a request whose body has arrived.
pub(crate) fn spare(request: &HttpRequest) {
    if let Some(connection) = request.conn_data::<Rc<Connection>>() {
        connection.is_being_answered.set(true);
    }
}

/// Closes the oldest connection that is not being answered, or else the oldest of all.
fn close_oldest(connections: &mut Vec<Weak<Connection>>) {
    let is_waiting = |connection: &Weak<Connection>| {
        connection.upgrade().is_some_and(|connection| !connection.is_being_answered.get())
    };
    let oldest = connections.iter().position(is_waiting).unwrap_or(0);
    if let Some(connection) = connections.remove(oldest).upgrade() {
        connection.socket.shutdown(Shutdown::Both).ok();
    }
}

fn duplicate(stream: &dyn Any) -> Option<TcpStream> {
    let stream = stream.downcast_ref::<actix_rt::net::TcpStream>()?;
    Some(stream.as_fd().try_clone_to_owned().ok()?.into())
}
