//! One nginx worker that answers 204, and logs when each id arrived.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::{Duration, Instant};

use graphpg_events_pg::throwaway::free_port;
use tempfile::TempDir;

use crate::Result;
use crate::lab::{Process, pause};

/// A time with milliseconds, a space, an id and a line break.
const LINE_LENGTH: u64 = 14 + 1 + 36 + 1;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Sink {
    _nginx: Process,
    directory: TempDir,
    pub port: u16,
}

impl Sink {
    /// Listens on 127.0.0.1, and on this many addresses from 127.1.0.1 on, 250 to a block.
    pub(crate) async fn start(more_addresses: usize) -> Result<Self> {
        let (directory, port) = (tempfile::tempdir()?, free_port()?);
        let listen: String = (0..more_addresses)
            .map(|n| format!("listen 127.1.{}.{}:{port};", n / 250, n % 250 + 1))
            .collect();
        let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 4096; }}
             http {{ {temporary} keepalive_requests 1000000000; log_format ids '$msec $http_webhook_id';
                 access_log ids.log ids buffer=256k flush=100ms;
                 server {{ {listen} listen 127.0.0.1:{port} backlog=4096; return 204; }} }}"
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
        Ok(Self { _nginx: nginx, directory, port })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    pub(crate) async fn wait_for(&self, count: usize) -> Result<()> {
        let (mut arrived, mut since) = (0, Instant::now());
        while arrived < count as u64 {
            pause(0.1).await;
            let now = self.directory.path().join("ids.log").metadata()?.len() / LINE_LENGTH;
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
