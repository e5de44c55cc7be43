//! A PostgreSQL server in a temporary directory, for the demo, the tests and the benchmarks.

mod programs;

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::unistd::{User, geteuid};

/// Waits for its input to close, which happens however the parent ends, and then cleans up. It has
/// a process group of its own, so Ctrl-C does not reach it.
const JANITOR: &str = r#"cat > /dev/null
[ -f "$2/data/postmaster.pid" ] && "$1/pg_ctl" stop --pgdata "$2/data" --mode immediate > /dev/null 2>&1
rm -rf "$2""#;

#[derive(Debug, thiserror::Error)]
pub enum ThrowawayError {
    #[error(
        "PostgreSQL's server programs were not found: install them (on Debian or Ubuntu, `sudo apt-get install postgresql`), or put `initdb` on the PATH"
    )]
    NoPrograms,
    #[error("cannot set up a throw-away PostgreSQL: {0}")]
    Io(#[from] io::Error),
    #[error("{program} failed: {output}")]
    Failed { program: String, output: String },
}

pub struct Postgres {
    programs: PathBuf,
    directory: PathBuf,
    /// PostgreSQL refuses to run as root.
    user: Option<User>,
    port: u16,
    janitor: Child,
}

impl Postgres {
    /// A running server, with these lines added to its configuration. Unless they say otherwise it
    /// listens only on a socket in its own directory, which other users cannot enter.
    pub fn start(settings: &str) -> Result<Self, ThrowawayError> {
        let postgres = Self::empty()?;
        let options =
            ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
        run(postgres.program("initdb").args(options).arg(postgres.data()))?;
        postgres.configure(&format!("listen_addresses = ''\n{settings}"))?;
        postgres.control(&["start"])?;
        Ok(postgres)
    }

    /// A streaming standby of this server.
    pub fn standby(&self) -> Result<Self, ThrowawayError> {
        let standby = Self::empty()?;
        let options = [
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--dbname",
            &self.url("postgres"),
        ];
        run(standby.program("pg_basebackup").args(options).arg("--pgdata").arg(standby.data()))?;
        standby.configure("")?;
        standby.control(&["start"])?;
        Ok(standby)
    }

    fn empty() -> Result<Self, ThrowawayError> {
        let programs = programs::find().ok_or(ThrowawayError::NoPrograms)?;
        let user = if geteuid().is_root() {
            User::from_name("nobody").map_err(io::Error::from)?
        } else {
            None
        };
        let directory = tempfile::Builder::new()
            .prefix("graphpg-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        if let Some(user) = &user {
            std::os::unix::fs::chown(&directory, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        let mut janitor = as_user(Path::new("/bin/sh"), user.as_ref());
        janitor.args(["-c", JANITOR, "janitor"]).arg(&programs).arg(directory.path());
        let janitor =
            janitor.stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0).spawn()?;
        Ok(Self { programs, directory: directory.keep(), user, port: free_port()?, janitor })
    }

    /// Adds lines to the configuration, for the next start or reload.
    pub fn configure(&self, settings: &str) -> io::Result<()> {
        let mut file = OpenOptions::new().append(true).open(self.data().join("postgresql.conf"))?;
        let socket = self.directory.display().to_string().replace('\'', "''");
        writeln!(file, "port = {}\nunix_socket_directories = '{socket}'\n{settings}", self.port)
    }

    /// Runs `pg_ctl`, as in `["restart", "--mode=immediate"]`.
    pub fn control(&self, arguments: &[&str]) -> Result<(), ThrowawayError> {
        let log = self.directory.join("log");
        let result = run(self
            .program("pg_ctl")
            .args(arguments)
            .arg("--pgdata")
            .arg(self.data())
            .arg("--log")
            .arg(&log));
        result.map_err(|error| ThrowawayError::Failed {
            program: error.to_string(),
            output: std::fs::read_to_string(log).unwrap_or_default(),
        })
    }

    /// One of PostgreSQL's programs, set to run as the server's user.
    pub fn program(&self, name: &str) -> Command {
        self.as_owner(&self.programs.join(name))
    }

    /// Any program, set to run as the server's user.
    pub fn as_owner(&self, program: &Path) -> Command {
        as_user(program, self.user.as_ref())
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn data(&self) -> PathBuf {
        self.directory.join("data")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The superuser's URL for a database, through the socket.
    pub fn url(&self, database: &str) -> String {
        let socket: String =
            url::form_urlencoded::byte_serialize(self.directory.as_os_str().as_encoded_bytes())
                .collect();
        format!(
            "postgres://postgres@/{database}?host={}&port={}",
            socket.replace('+', "%20").replace("%2F", "/"),
            self.port
        )
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.janitor.wait().ok();
        // The server's user may lack the right to remove the emptied directory itself.
        std::fs::remove_dir(&self.directory).ok();
    }
}

/// A port that is free now, from below the range that the system gives to outgoing connections.
pub fn free_port() -> io::Result<u16> {
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let candidates = std::iter::repeat_with(|| rand::random_range(10_000..32_000));
    candidates.take(1000).find(is_free).ok_or_else(|| io::Error::other("no free port"))
}

fn as_user(program: &Path, user: Option<&User>) -> Command {
    let mut command = Command::new(program);
    // PG* variables are meant for the user's real database.
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("LC_ALL", "C")
        .current_dir("/");
    if let Some(user) = user {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

fn run(command: &mut Command) -> Result<(), ThrowawayError> {
    let output = command.output()?;
    let program = command.get_program().display().to_string();
    let failed = || ThrowawayError::Failed {
        program,
        output: String::from_utf8_lossy(&output.stderr).into(),
    };
    output.status.success().then_some(()).ok_or_else(failed)
}
