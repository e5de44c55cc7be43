use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::Value;

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub method: String,
    pub path: String,
    /// The names of its headers, as they were spelled.
    pub names: Vec<String>,
    pub headers: http::HeaderMap,
    pub bytes: Arc<[u8]>,
    pub at: SystemTime,
    /// How many requests its receiver held when this one came.
    pub number: usize,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn id(&self) -> &str {
        self.header("webhook-id")
    }

    pub(crate) fn body(&self) -> &str {
        std::str::from_utf8(&self.bytes).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap()
    }

    /// By our signer and by the Standard Webhooks project's library, which must agree.
    pub(crate) fn verifies(&self, secret: &str) -> bool {
        let (timestamp, signature) =
            (self.header("webhook-timestamp"), self.header("webhook-signature"));
        let ours = graphpg_events_signer::verify(
            &secret.parse().unwrap(),
            self.id(),
            timestamp,
            signature,
            &self.bytes,
        );
        let theirs =
            standardwebhooks::Webhook::new(secret).unwrap().verify(&self.bytes, &self.headers);
        assert_eq!(ours.is_ok(), theirs.is_ok());
        ours.is_ok()
    }
}

pub(crate) enum Reply {
    Status(u16),
    /// Exactly these bytes, and the connection stays open.
    Raw(Vec<u8>),
    /// These bytes, and then it closes.
    Closing(Vec<u8>),
    /// This head, and then a body without end.
    Endless(&'static str),
    Silence,
    Reset,
}

impl Reply {
    pub(crate) fn after(milliseconds: u64, status: u16) -> Self {
        std::thread::sleep(Duration::from_millis(milliseconds));
        Self::Status(status)
    }

    pub(crate) fn with(status: u16, headers: &str, body: &[u8]) -> Self {
        Self::Raw(
            [
                format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n", body.len())
                    .as_bytes(),
                body,
            ]
            .concat(),
        )
    }
}

/// Something that a test switches, and a receiver looks at or waits for.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<AtomicBool>);

impl Gate {
    pub(crate) fn open(&self) {
        self.0.store(true, SeqCst);
    }

    /// Opens the gate when the result is dropped, so that a failing test does not wait for ever.
    pub(crate) fn open_on_drop(&self) -> impl Drop {
        struct Opener(Gate);
        impl Drop for Opener {
            fn drop(&mut self) {
                self.0.open();
            }
        }
        Opener(self.clone())
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.load(SeqCst)
    }

    pub(crate) fn pass(&self, status: u16) -> Reply {
        super::eventually("the gate to open", || self.is_open());
        Reply::Status(status)
    }
}

#[derive(Default)]
struct State {
    requests: Mutex<Vec<Request>>,
    in_flight: AtomicUsize,
    peak: AtomicUsize,
    accepted: AtomicUsize,
    open: AtomicUsize,
}

/// An HTTP server on loopback, with a thread for each connection.
pub(crate) struct Receiver {
    pub url: String,
    pub port: u16,
    state: Arc<State>,
}

impl Receiver {
    pub(crate) fn ok() -> Self {
        Self::new(|_| Reply::Status(200))
    }

    pub(crate) fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, handler)
    }

    pub(crate) fn start(
        tls: Option<Arc<rustls::ServerConfig>>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, state, handler) =
            (listener.local_addr().unwrap().port(), Arc::<State>::default(), Arc::new(handler));
        let url = if tls.is_some() {
            format!("https://localhost:{port}")
        } else {
            format!("http://127.0.0.1:{port}")
        };
        let shared = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for (stream, state) in
                listener.incoming().flatten().map_while(|stream| Some((stream, shared.upgrade()?)))
            {
                let (tls, handler) = (tls.clone(), handler.clone());
                state.accepted.fetch_add(1, SeqCst);
                state.open.fetch_add(1, SeqCst);
                std::thread::spawn(move || {
                    _ = match tls {
                        Some(tls) => {
                            let mut secured = rustls::StreamOwned::new(
                                rustls::ServerConnection::new(tls).unwrap(),
                                &stream,
                            );
                            serve(&mut secured, &stream, &state, &*handler)
                        }
                        None => serve(&mut &stream, &stream, &state, &*handler),
                    };
                    state.open.fetch_sub(1, SeqCst);
                });
            }
        });
        Self { url, port, state }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    /// Takes what has arrived, so that a long run does not pile it up.
    pub(crate) fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.requests.lock().unwrap())
    }

    pub(crate) fn count(&self) -> usize {
        self.state.requests.lock().unwrap().len()
    }

    /// All requests, once there are at least this many.
    #[track_caller]
    pub(crate) fn wait(&self, count: usize) -> Vec<Request> {
        super::eventually(&format!("{count} requests"), || self.count() >= count);
        self.requests()
    }

    /// The maximum number of requests that its handler has had at once.
    pub(crate) fn peak(&self) -> usize {
        self.state.peak.load(SeqCst)
    }

    /// Connections ever accepted, and those open now.
    pub(crate) fn connections(&self) -> (usize, usize) {
        (self.state.accepted.load(SeqCst), self.state.open.load(SeqCst))
    }
}

fn serve(
    stream: &mut (impl Read + Write),
    socket: &TcpStream,
    state: &State,
    handler: &dyn Fn(&Request) -> Reply,
) -> io::Result<()> {
    loop {
        let mut request = read_request(stream)?;
        state.peak.fetch_max(state.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        let mut requests = state.requests.lock().unwrap();
        request.number = requests.len();
        requests.push(request.clone());
        drop(requests);
        let reply = handler(&request);
        state.in_flight.fetch_sub(1, SeqCst);
        match reply {
            Reply::Status(status) => stream.write_all(
                format!("HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n").as_bytes(),
            )?,
            Reply::Raw(bytes) => stream.write_all(&bytes)?,
            Reply::Closing(bytes) => return stream.write_all(&bytes),
            Reply::Endless(head) => {
                let piece = [b'x'; 4096];
                stream.write_all(&[head.as_bytes(), &piece].concat())?;
                loop {
                    stream.write_all(&piece)?;
                }
            }
            Reply::Silence => {}
            Reply::Reset => {
                let at_once = nix::libc::linger { l_onoff: 1, l_linger: 0 };
                return Ok(nix::sys::socket::setsockopt(
                    socket,
                    nix::sys::socket::sockopt::Linger,
                    &at_once,
                )?);
            }
        }
    }
}

fn read_request(stream: &mut impl Read) -> io::Result<Request> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 8192]);
    loop {
        match stream.read(&mut chunk)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            size => bytes.extend(&chunk[..size]),
        }
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut head = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(start) = head.parse(&bytes).unwrap() {
            let method = head.method.unwrap().into();
            let names = head.headers.iter().map(|one| one.name.into()).collect();
            let headers: http::HeaderMap = head
                .headers
                .iter()
                .map(|one| (one.name.parse().unwrap(), one.value.try_into().unwrap()))
                .collect::<Vec<(http::HeaderName, _)>>()
                .into_iter()
                .collect();
            let path = head.path.unwrap().to_owned();
            let length =
                headers.get("content-length").map(|it| it.to_str().unwrap().parse().unwrap());
            let mut body = vec![0; length.unwrap_or(0)];
            (&bytes[start..]).chain(stream).read_exact(&mut body)?;
            return Ok(Request {
                method,
                path,
                names,
                headers,
                bytes: body.into(),
                at: SystemTime::now(),
                number: 0,
            });
        }
    }
}
