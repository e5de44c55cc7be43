//! This calls the engine's API.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::Result;
use crate::lab::{API_TOKEN, Lab, Process, pause};

/// One kept connection. It does the least that HTTP needs, since it shares the cores with what it measures.
pub(crate) struct Client {
    stream: BufReader<TcpStream>,
    token: &'static str,
}

impl Client {
    pub(crate) async fn connect(port: u16, token: &'static str) -> Result<Self> {
        Ok(Self { stream: BufReader::new(TcpStream::connect(("127.0.0.1", port)).await?), token })
    }

    /// Sends an idempotency key, as the SDKs do, and returns the body of a success.
    pub(crate) async fn call(&mut self, method: &str, path: &str, body: &str) -> Result<String> {
        let (token, key, length) = (self.token, rand::random::<u128>(), body.len());
        let request = format!(
            "{method} /api/v1{path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n\
            idempotency-key: {key}\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.stream.write_all(request.as_bytes()).await?;
        let mut head = String::new();
        while self.stream.read_line(&mut head).await? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut answer = vec![0; length.unwrap_or("0").parse()?];
        self.stream.read_exact(&mut answer).await?;
        let answer = String::from_utf8(answer)?;
        if head.starts_with("HTTP/1.1 2") {
            Ok(answer)
        } else {
            Err(format!("{path}: {head}{answer}").into())
        }
    }
}

pub(crate) async fn start_engine(lab: &Lab, port: u16) -> Result<Process> {
    let engine = lab.engine_with_api()?;
    while Client::connect(port, API_TOKEN).await.is_err() {
        pause(0.1).await;
    }
    Ok(engine)
}
