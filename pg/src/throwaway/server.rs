//! A throw-away server is created, configured, controlled and removed here.

use std::fs::{OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::unistd::{User, geteuid};

use super::command::{as_user, run};
use super::error::ThrowawayError;
use super::port::free_port;
use super::programs;

/// This script waits for its input to close, which happens however its parent ends. It then stops
/// the server with the programs in `$1`, and removes the directory `$2`.
const CLEANUP_SCRIPT: &str = r#"cat > /dev/null
[ -f "$2/data/postmaster.pid" ] && "$1/pg_ctl" stop --pgdata "$2/data" --mode immediate > /dev/null 2>&1
rm -rf "$2""#;

/// A running server. Dropping it stops the server and removes its directory.
pub struct Postgres {
    programs: PathBuf,
    directory: PathBuf,
    /// The server runs as this user when we are root, because PostgreSQL refuses to run as root.
    user: Option<User>,
    port: u16,
    /// The shell that runs [`CLEANUP_SCRIPT`].
    cleanup: Child,
}

impl Postgres {
    /// Starts a server, with these lines added to its configuration. Unless they say otherwise it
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

    /// Starts a streaming standby of this server.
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

    /// Makes the directory for a server that has no data yet.
    fn empty() -> Result<Self, ThrowawayError> {
        let programs = programs::find().ok_or(ThrowawayError::NoPrograms)?;
        let user = if geteuid().is_root() {
            User::from_name("nobody").map_err(io::Error::from)?
        } else {
            None
        };
        let directory = tempfile::Builder::new()
            .prefix("graphpg-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        if let Some(user) = &user {
            chown(&directory, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        let cleanup = spawn_cleanup(&programs, directory.path(), user.as_ref())?;
        Ok(Self { programs, directory: directory.keep(), user, port: free_port()?, cleanup })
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
        let mut pg_ctl = self.program("pg_ctl");
        pg_ctl.args(arguments).arg("--pgdata").arg(self.data()).arg("--log").arg(&log);
        run(&mut pg_ctl).map_err(|error| ThrowawayError::Failed {
            program: error.to_string(),
            output: std::fs::read_to_string(log).unwrap_or_default(),
        })
    }

    /// Prepares one of PostgreSQL's programs to run as the server's user.
    pub fn program(&self, name: &str) -> Command {
        self.as_owner(&self.programs.join(name))
    }

    /// Prepares any program to run as the server's user.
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
        let directory = self.directory.as_os_str().as_encoded_bytes();
        let encoded: String = url::form_urlencoded::byte_serialize(directory).collect();
        // A connection string does not read `+` as a space, and its slashes need no encoding.
        let socket = encoded.replace('+', "%20").replace("%2F", "/");
        format!("postgres://postgres@/{database}?host={socket}&port={}", self.port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes the script's input, which makes it clean up.
        self.cleanup.wait().ok();
        // The server's user may lack the right to remove the emptied directory itself.
        std::fs::remove_dir(&self.directory).ok();
    }
}

/// Starts [`CLEANUP_SCRIPT`] in a process group of its own, so that Ctrl-C does not reach it.
fn spawn_cleanup(programs: &Path, directory: &Path, user: Option<&User>) -> io::Result<Child> {
    let mut shell = as_user(Path::new("/bin/sh"), user);
    shell.args(["-c", CLEANUP_SCRIPT, "janitor"]).arg(programs).arg(directory);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0).spawn()
}
