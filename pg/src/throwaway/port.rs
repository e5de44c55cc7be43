//! Servers that are started side by side each need a port of their own, which is picked here.

use std::io;
use std::net::TcpListener;

/// Picks a port that is free now, from below the range that the system gives to outgoing
/// connections.
pub fn free_port() -> io::Result<u16> {
    for _ in 0..1000 {
        let port = rand::random_range(10_000..32_000);
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return Ok(port);
        }
    }
    Err(io::Error::other("no free port"))
}
