//! Servers that are started side by side each need a port of their own, which is picked here.

use std::collections::BTreeSet;
use std::io;
use std::net::TcpListener;

use parking_lot::Mutex;

/// A port looks free until its server has started, and again while that is stopped.
static PICKED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// Picks a port that is free now, from below the range that the system gives to outgoing
/// connections.
pub fn free_port() -> io::Result<u16> {
    for _ in 0..1000 {
        let port = rand::random_range(10_000..32_000);
        if PICKED.lock().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return Ok(port);
        }
    }
    Err(io::Error::other("no free port"))
}
