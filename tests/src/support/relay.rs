use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// A TCP relay that can go silent without closing anything, as a broken network does.
pub(crate) struct Relay {
    pub port: u16,
    /// Odd while silent. A connection only ever works in the era that it was made in.
    era: Arc<AtomicUsize>,
}

impl Relay {
    pub(crate) fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), era: Arc::default() };
        let era = relay.era.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, born) =
                    (TcpStream::connect(("127.0.0.1", server_port)).unwrap(), era.load(SeqCst));
                for (mut from, mut to) in
                    [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    let era = era.clone();
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || {
                        let works = || born.is_multiple_of(2) && era.load(SeqCst) == born;
                        let mut bytes = [0; 8192];
                        while let Ok(size @ 1..) = from.read(&mut bytes) {
                            _ = works() && to.write_all(&bytes[..size]).is_ok();
                        }
                        _ = works() && to.shutdown(Shutdown::Both).is_ok();
                    });
                }
            }
        });
        relay
    }

    /// Goes silent, or lets new connections through again.
    pub(crate) fn toggle(&self) {
        self.era.fetch_add(1, SeqCst);
    }
}
