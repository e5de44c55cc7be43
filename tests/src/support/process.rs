use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::{PATIENCE, eventually, found};

/// A program from a package, which `make test` installs.
pub(crate) fn tool(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let mut places = std::env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|directory| directory.join(name));
    places
        .find(|place| place.exists())
        .unwrap_or_else(|| panic!("{name} is not installed: run `make test`"))
}

/// A program of the Python packages that `make test` installs.
pub(crate) fn python_tool(name: &str) -> PathBuf {
    let directory =
        Finished::run(&mut Command::new(super::project_path("scripts/python-tools"))).ok();
    Path::new(directory.trim()).join(name)
}

/// A program of the workspace, by its path under `target/debug`. Cargo cannot make one package's
/// tests depend on another's binary, so this builds it. `TESTED_BINARY` names a `graphpg-events` to
/// test in its place, such as a packaged one or an earlier release.
pub(crate) fn built(program: &str) -> Command {
    if let ("graphpg-events", Some(binary)) = (program, std::env::var_os("TESTED_BINARY")) {
        return Command::new(binary);
    }
    static DIRECTORY: std::sync::LazyLock<PathBuf> = std::sync::LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--workspace", "--bins", "--examples"])
            .args((!cfg!(debug_assertions)).then_some("--release"));
        // Build scripts would take this package's variables for a change.
        for (name, _) in std::env::vars().filter(|(name, _)| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
        Finished::run(cargo.current_dir(super::project_path(""))).ok();
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().into()
    });
    Command::new(DIRECTORY.join(program))
}

/// A client that keeps no connection.
pub(crate) fn http() -> &'static reqwest::blocking::Client {
    static CLIENT: std::sync::LazyLock<reqwest::blocking::Client> =
        std::sync::LazyLock::new(|| {
            reqwest::blocking::Client::builder()
                .no_proxy()
                .timeout(PATIENCE)
                .pool_max_idle_per_host(0)
                .build()
                .unwrap()
        });
    &CLIENT
}

/// The status and body at a URL, or 0 if nothing answers.
pub(crate) fn get(url: &str) -> (u16, String) {
    http().get(url).send().map_or((0, String::new()), |response| {
        (response.status().as_u16(), response.text().unwrap())
    })
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub(crate) fn run(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub(crate) fn fails(self, code: i32, says: &[&str]) -> String {
        assert_eq!(self.code, Some(code), "{self:?}");
        super::assert_has(&self.stderr, says);
        self.stderr
    }
}

/// A process in the background, killed when dropped.
pub(crate) struct Daemon {
    child: Child,
    log: NamedTempFile,
}

impl Daemon {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(&log).unwrap();
        Self {
            child: command.stdin(Stdio::null()).stdout(append()).stderr(append()).spawn().unwrap(),
            log,
        }
    }

    /// All that it has printed.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into()
    }

    #[track_caller]
    pub(crate) fn says(&self, text: &str) {
        eventually(text, || self.log().contains(text));
    }

    /// The URL that it says it listens on.
    #[track_caller]
    pub(crate) fn address(&mut self) -> String {
        found("an address", || {
            assert!(self.child.try_wait().unwrap().is_none(), "it exited: {}", self.log());
            let log = self.log();
            let rest = log.split_once("listening on ")?.1;
            Some(rest[..rest.find(['\n', ',', '"'])?].to_owned())
        })
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        found("the process to exit", || self.child.try_wait().unwrap()).code()
    }

    /// Its directory under /proc.
    pub(crate) fn proc(&self) -> PathBuf {
        Path::new("/proc").join(self.child.id().to_string())
    }

    /// `VmRSS` for now, `VmHWM` for the peak.
    pub(crate) fn megabytes(&self, field: &str) -> u64 {
        let status = std::fs::read_to_string(self.proc().join("status")).unwrap();
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1))
            .unwrap();
        kilobytes.parse::<u64>().unwrap() * 1024 / 1_000_000
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- the end of a process's log:\n{}",
                &log[log.ceil_char_boundary(log.len().saturating_sub(2000))..]
            );
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub(crate) struct Engine {
    pub process: Daemon,
    pub url: String,
}

impl Engine {
    /// Returns once it serves HTTP, ready or not.
    #[track_caller]
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut process = Daemon::spawn(command);
        Self { url: process.address(), process }
    }

    #[track_caller]
    pub(crate) fn ready(mut self) -> Self {
        eventually("the engine to be ready", || {
            self.process.address() == self.url && self.get("/ready").0 == 200
        });
        self
    }

    /// Checks that it is ready now. The probe gives the database two seconds, so a refusal that
    /// takes as long may show only that the machine has stalled, and is no answer yet.
    #[track_caller]
    pub(crate) fn assert_ready(&self) {
        let (status, text) = found("an answer from /ready", || {
            let (asked, answer) = (Instant::now(), self.get("/ready"));
            (answer.0 == 200 || asked.elapsed() < Duration::from_secs(2)).then_some(answer)
        });
        assert_eq!(status, 200, "{text}");
    }

    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        get(&format!("{}{path}", self.url))
    }

    /// Where it serves the API and the portal.
    pub(crate) fn public_url(&self) -> String {
        let log = self.process.log();
        let (_, rest) = log.split_once("the portal are at ").unwrap();
        rest.lines().next().unwrap().into()
    }

    pub(crate) fn scrape(&self) -> Scrape {
        Scrape(self.get("/metrics").1)
    }

    /// Scrapes anew at each call. Values that are compared must come from one [`Self::scrape`].
    pub(crate) fn metric(&self, name: &str, label: &str) -> f64 {
        self.scrape().metric(name, label)
    }

    /// Ends it gracefully, and returns its log.
    #[track_caller]
    pub(crate) fn stop(mut self) -> String {
        self.process.signal(Signal::SIGTERM);
        assert_eq!(self.process.exit_code(), Some(0));
        self.process.log()
    }
}

/// An engine's metrics at one moment.
pub(crate) struct Scrape(String);

impl Scrape {
    /// The sum of a metric's series that have this text in their labels.
    pub(crate) fn metric(&self, name: &str, label: &str) -> f64 {
        let series = self.0.lines().filter_map(|line| {
            line.strip_prefix("graphpg_event_")?.strip_prefix(name)?.rsplit_once(' ')
        });
        series
            .filter(|(labels, _)| !labels.starts_with('_') && labels.contains(label))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }
}
