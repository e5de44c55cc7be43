//! This file keeps room for a new client, however many connections are idle or slow. Past a limit,
//! each new connection closes the one that will be missed least.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io::ErrorKind;
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::rc::{Rc, Weak};
use std::time::Duration;

use actix_web::body::MessageBody;
use actix_web::dev::{Extensions, ServiceRequest, ServiceResponse};
use actix_web::http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use actix_web::middleware::Next;
use actix_web::{Error, HttpRequest};

/// A server must accept this many more connections than it keeps, or no new one could close an old one.
pub(crate) const SPARE: usize = 32;
/// A slow client cannot keep others out, so it may take this long over its first request's head.
pub(crate) const TIME_FOR_HEAD: Duration = Duration::from_secs(30);

/// What a connection is doing, in the order in which they are closed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    /// It has had its answer, and is not the application's.
    Served,
    /// We are waiting for its client.
    Waiting,
    /// Its client is waiting for us.
    BeingAnswered,
    /// It has a request of the application in progress.
    Favoured,
}

struct Connection {
    /// This is a duplicate of the server's own handle, which it does not share.
    socket: TcpStream,
    state: Cell<State>,
}

thread_local! {
    /// The worker's connections, with the oldest first. Each is owned by its own extensions.
    static CONNECTIONS: RefCell<Vec<Weak<Connection>>> = RefCell::default();
}

/// The server calls this for each connection that it has accepted.
pub(crate) fn admit(max_kept: usize, stream: &dyn Any, extensions: &mut Extensions) {
    CONNECTIONS.with_borrow_mut(|connections| {
        connections.retain(|connection| connection.strong_count() > 0);
        if connections.len() >= max_kept {
            close_one(connections);
        }
        if let Some(socket) = duplicate(stream) {
            let connection = Rc::new(Connection { socket, state: Cell::new(State::Waiting) });
            connections.push(Rc::downgrade(&connection));
            extensions.insert(connection);
        }
    });
}

/// This middleware spares a connection while its request is answered. A request that has a body
/// is not exempt, because it can wait for its client for ever.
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
    connection.state.set(if has_body { State::Waiting } else { State::BeingAnswered });
    let response = next.call(request).await;
    connection.state.set(if connection.state.get() == State::Favoured {
        State::Waiting
    } else {
        State::Served
    });
    response
}

/// Spares the connection of a request whose body has arrived.
pub(crate) fn spare(request: &HttpRequest) {
    if let Some(connection) = request.conn_data::<Rc<Connection>>() {
        connection.state.set(connection.state.get().max(State::BeingAnswered));
    }
}

/// Spares the application's connection while its body arrives, and keeps it open longer than others afterwards.
pub(crate) fn favour(request: &HttpRequest) {
    if let Some(connection) = request.conn_data::<Rc<Connection>>() {
        connection.state.set(State::Favoured);
    }
}

/// Whether a request's client has closed its connection. The server would go on answering it.
pub(crate) fn has_hung_up(request: &HttpRequest) -> bool {
    request.conn_data::<Rc<Connection>>().is_some_and(|connection| {
        match connection.socket.peek(&mut [0]) {
            Ok(unread) => unread == 0,
            Err(error) => error.kind() != ErrorKind::WouldBlock,
        }
    })
}

/// Closes the oldest connection of the first state that any is in.
fn close_one(connections: &mut Vec<Weak<Connection>>) {
    let state = |index: &usize| connections[*index].upgrade().map(|one| one.state.get());
    if let Some(index) = (0..connections.len()).min_by_key(state)
        && let Some(connection) = connections.remove(index).upgrade()
    {
        connection.socket.shutdown(Shutdown::Both).ok();
    }
}

fn duplicate(stream: &dyn Any) -> Option<TcpStream> {
    let stream = stream.downcast_ref::<actix_rt::net::TcpStream>()?;
    Some(stream.as_fd().try_clone_to_owned().ok()?.into())
}
