//! One nginx worker that answers 204, and logs when each id arrived.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::{Duration, Instant};

use graphpg_events_pg::throwaway::free_port;
use tempfile::TempDir;

use crate::Result;
use crate::lab::{Process, pause};
use crate::latency::Stopwatch;

/// A time with milliseconds, a space, an id and a line break.
const LINE_LENGTH: u64 = 14 + 1 + 36 + 1;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Sink {
    _nginx: Process,
    directory: TempDir,
    scheme: &'static str,
    pub port: u16,
}

/// How the sink answers.
#[derive(Clone, Copy)]
pub(crate) enum Answer {
    AtOnce,
    OverTls,
    After50Ms,
}

impl Sink {
    /// Listens on 127.0.0.1, and on this many addresses from 127.1.0.1 on, 250 to a block.
    pub(crate) async fn start(more_addresses: usize) -> Result<Self> {
        Self::start_with(Answer::AtOnce, more_addresses).await
    }

    pub(crate) async fn start_with(answer: Answer, more_addresses: usize) -> Result<Self> {
        let (directory, port) = (tempfile::tempdir()?, free_port()?);
        let listen: String = (0..more_addresses)
            .map(|n| format!("listen 127.1.{}.{}:{port};", n / 250, n % 250 + 1))
            .collect();
        let (scheme, server) = match answer {
            Answer::AtOnce => ("http", "; return 204;".into()),
            Answer::OverTls => {
                let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
                std::fs::write(directory.path().join("cert.pem"), made.cert.pem())?;
                std::fs::write(directory.path().join("key.pem"), made.signing_key.serialize_pem())?;
                let tls =
                    "ssl_protocols TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem;";
                ("https", format!("ssl; {tls} return 204;"))
            }
            Answer::After50Ms => {
                let slow = Stopwatch::start().await?.url;
                ("http", format!("; location / {{ proxy_pass {slow}/50ms; }}"))
            }
        };
        let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 4096; }}
             http {{ {temporary} keepalive_requests 1000000000; log_format ids '$msec $http_webhook_id';
                 access_log ids.log ids buffer=256k flush=100ms;
                 server {{ {listen} listen 127.0.0.1:{port} backlog=4096 {server} }} }}"
        );
        std::fs::write(directory.path().join("nginx.conf"), config)?;
        let script =
            "ulimit -n 8192; PATH=$PATH:/usr/sbin exec nginx -e stderr -c nginx.conf -p \"$0\"";
        let mut nginx =
            Process(Command::new("sh").args(["-c", script]).arg(directory.path()).spawn()?);
        while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            if nginx.0.try_wait()?.is_some() {
                return Err("nginx did not start".into());
            }
            pause(0.02).await;
        }
        Ok(Self { _nginx: nginx, directory, scheme, port })
    }

    pub(crate) fn url(&self) -> String {
        format!("{}://127.0.0.1:{}/", self.scheme, self.port)
    }

    /// Returns the keys under `delivery` that make an engine trust the sink.
    pub(crate) fn trust(&self) -> String {
        match self.scheme {
            "https" => format!("ca_file: '{}'", self.directory.path().join("cert.pem").display()),
            _ => String::new(),
        }
    }

    /// How many requests it has logged.
    pub(crate) fn requests(&self) -> Result<usize> {
        Ok((self.directory.path().join("ids.log").metadata()?.len() / LINE_LENGTH) as usize)
    }

    pub(crate) async fn wait_for(&self, count: usize) -> Result<()> {
        let (mut arrived, mut since) = (0, Instant::now());
        while arrived < count {
            pause(0.1).await;
            let now = self.requests()?;
            if now > arrived {
                (arrived, since) = (now, Instant::now());
            } else if since.elapsed() > PATIENCE {
                return Err(format!("only {arrived} of {count} events arrived").into());
            }
        }
        Ok(())
    }

    /// Checks that exactly this many ids arrived, once each, and returns the Unix time of the last.
    pub(crate) async fn last_arrival(&self, count: usize) -> Result<f64> {
        pause(0.2).await;
        let (mut ids, mut last) = (HashSet::new(), 0.0);
        for line in
            BufReader::new(std::fs::File::open(self.directory.path().join("ids.log"))?).lines()
        {
            let line = line?;
            let (time, id) = line.split_once(' ').ok_or("the log is malformed")?;
            last = time.parse()?;
            if !ids.insert(id.to_owned()) {
                return Err(format!("{id} arrived twice").into());
            }
        }
        if ids.len() == count {
            Ok(last)
        } else {
            Err(format!("{} of {count} events arrived", ids.len()).into())
        }
    }
}
