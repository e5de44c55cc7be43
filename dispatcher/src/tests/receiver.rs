//! This is an HTTP server on loopback, which hands each request to the test to be answered.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};

pub(super) struct Receiver {
    pub url: String,
    pub requests: mpsc::UnboundedReceiver<Request>,
}

pub(super) struct Request {
    /// The request line and the headers.
    pub head: String,
    pub body: String,
    reply: oneshot::Sender<String>,
}

impl Request {
    pub(super) fn answer(self, status: u16) {
        self.answer_with(status, "", "");
    }

    pub(super) fn answer_with(self, status: u16, headers: &str, body: &str) {
        let length = body.len();
        let reply =
            format!("HTTP/1.1 {status} X\r\n{headers}content-length: {length}\r\n\r\n{body}");
        self.reply.send(reply).unwrap();
    }
}

impl Receiver {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::unbounded_channel();
        actix_rt::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                actix_rt::spawn(serve(stream, sender.clone()));
            }
        });
        Self { url, requests }
    }
}

/// Serves one connection, until either side goes away.
async fn serve(stream: TcpStream, requests: mpsc::UnboundedSender<Request>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head).await.ok()? == 0 {
                return None;
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "))?;
        let mut body = vec![0; length.parse().ok()?];
        stream.read_exact(&mut body).await.ok()?;

        let (reply, answered) = oneshot::channel();
        requests.send(Request { head, body: String::from_utf8(body).ok()?, reply }).ok()?;
        stream.write_all(answered.await.ok()?.as_bytes()).await.ok()?;
    }
}
