//! Real servers that stand between the engine and a receiver.

use std::net::TcpStream;
use std::process::Command;

use graphpg_events_pg::throwaway::free_port;
use tempfile::TempDir;

use super::{Authority, Daemon, Receiver, eventually, tool};

pub(crate) fn wait_until_it_listens(port: u16) {
    eventually("a server to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
}

/// An nginx that ends TLS.
pub(crate) struct Nginx {
    pub url: String,
    _process: Daemon,
    _directory: TempDir,
}

impl Nginx {
    /// It demands a client certificate, and passes each request on to a receiver, with the
    /// certificate's subject in `x-client`.
    pub(crate) fn start(authority: &Authority, receiver: &Receiver) -> Self {
        let server = format!(
            "ssl_verify_client on; ssl_client_certificate ca.pem;
            location / {{ proxy_set_header x-client $ssl_client_s_dn; proxy_pass {}; }}",
            receiver.url
        );
        Self::with(authority, "", &server)
    }

    /// `http` and `server` are further directives for those blocks.
    pub(crate) fn with(authority: &Authority, http: &str, server: &str) -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port().unwrap());
        let (certificate, key) = authority.issue("localhost");
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
            http {{ {temporary} access_log off; {http} server {{
                listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem;
                {server} }} }}"
        );
        for (name, text) in [
            ("cert.pem", certificate),
            ("key.pem", key),
            ("ca.pem", authority.pem()),
            ("nginx.conf", settings),
        ] {
            std::fs::write(directory.path().join(name), text).unwrap();
        }
        let process = Daemon::spawn(
            Command::new(tool("nginx"))
                .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
                .arg(directory.path()),
        );
        wait_until_it_listens(port);
        Self { url: format!("https://localhost:{port}"), _process: process, _directory: directory }
    }
}

/// A tinyproxy that lets in the user `shop` with the password `hunter2`.
pub(crate) struct Tinyproxy {
    port: u16,
    process: Daemon,
    _directory: TempDir,
}

impl Tinyproxy {
    pub(crate) fn start() -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port().unwrap());
        let file = directory.path().join("tinyproxy.conf");
        std::fs::write(&file, format!("Port {port}\nListen 127.0.0.1\nTimeout 60\nLogLevel Connect\nBasicAuth shop hunter2\n")).unwrap();
        let process = Daemon::spawn(Command::new(tool("tinyproxy")).args(["-d", "-c"]).arg(file));
        wait_until_it_listens(port);
        Self { port, process, _directory: directory }
    }

    pub(crate) fn url(&self, password: &str) -> String {
        format!("http://shop:{password}@127.0.0.1:{}", self.port)
    }

    /// The first line of each request that it has had.
    pub(crate) fn requests(&self) -> Vec<String> {
        let log = self.process.log();
        let requests = log.lines().filter(|line| line.contains("Request (file descriptor"));
        requests.map(|line| line.split_once("): ").unwrap().1.into()).collect()
    }
}
