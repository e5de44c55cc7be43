//! libpq's options are gathered here from three sources. The connection string wins over the
//! service file, which wins over the `PG*` variables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{User, geteuid};

use super::choices::Choice;
use super::error::TargetError;
use super::{files, parse};

/// Every option that is known, with its environment variable if it has one.
const OPTIONS: &[(&str, Option<&str>)] = &[
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("dbname", Some("PGDATABASE")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("passfile", Some("PGPASSFILE")),
    ("service", Some("PGSERVICE")),
    ("options", Some("PGOPTIONS")),
    ("application_name", Some("PGAPPNAME")),
    ("fallback_application_name", None),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_count", None),
    ("tcp_user_timeout", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslsni", Some("PGSSLSNI")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslpassword", None),
    // libpq lacks this one. It is how `orm` passes on the schema that a URL names.
    ("search_path", None),
    // These tune features that are never negotiated, or that do not change a result.
    ("client_encoding", None),
    ("sslcompression", None),
    ("krbsrvname", None),
    ("gsslib", None),
    ("gssdelegation", None),
    ("min_protocol_version", None),
    ("max_protocol_version", None),
];

/// These options are safeguards that we cannot apply, so they are refused rather than ignored.
const UNSUPPORTED: &[&str] = &["require_auth", "requirepeer", "sslcrldir", "sslpassword"];

/// Lists every variable that [`Options::read`] asks for.
pub(super) fn variable_names() -> impl Iterator<Item = &'static str> {
    let others = ["HOME", "PGSERVICEFILE", "PGSYSCONFDIR", "PGREQUIRESSL"];
    OPTIONS.iter().filter_map(|(_, name)| *name).chain(others)
}

/// The account that runs this process, if the system knows one.
pub(super) fn account() -> Option<User> {
    User::from_uid(geteuid()).ok().flatten()
}

/// The value of each option that is set. An empty value counts as unset.
pub(super) struct Options {
    values: HashMap<&'static str, String>,
    home: Option<PathBuf>,
}

impl Options {
    pub(super) fn read(
        text: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, TargetError> {
        let home = match variable("HOME") {
            Some(home) => Some(home.into()),
            None => account().map(|account| account.dir),
        };
        let mut options = Self { values: HashMap::new(), home };
        options.add(parse::pairs(text)?)?;
        options.add_service(variable)?;
        options.add_variables(variable)?;
        options.refuse_unsupported()?;
        Ok(options)
    }

    /// Points at another server, with all else the same.
    pub(super) fn move_to(&mut self, host: &str, port: i32) {
        self.values.remove("hostaddr");
        self.values.extend([("host", host.into()), ("port", port.to_string())]);
    }

    fn add_service(
        &mut self,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<(), TargetError> {
        let service = self.get("service").map(String::from).or_else(|| variable("PGSERVICE"));
        let Some(service) = service else { return Ok(()) };
        let own = match variable("PGSERVICEFILE") {
            Some(path) => Some(PathBuf::from(path)),
            None => self.in_home(".pg_service.conf"),
        };
        let shared = variable("PGSYSCONFDIR").map(|path| Path::new(&path).join("pg_service.conf"));
        for path in own.into_iter().chain(shared) {
            if let Some(pairs) = files::service(&path, &service)? {
                return self.add(pairs);
            }
        }
        Err(TargetError::UnknownService(service))
    }

    fn add_variables(
        &mut self,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<(), TargetError> {
        let mut pairs = Vec::new();
        // This comes first so that PGSSLMODE wins over it.
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            pairs.push(("sslmode".into(), "require".into()));
        }
        for &(option, name) in OPTIONS {
            if let Some(value) = name.and_then(variable) {
                pairs.push((option.into(), value));
            }
        }
        self.add(pairs)
    }

    fn refuse_unsupported(&self) -> Result<(), TargetError> {
        for option in UNSUPPORTED {
            if self.get(option).is_some() {
                return Err(TargetError::Unsupported(option));
            }
        }
        if self.get("gssencmode") == Some("require") {
            return Err(TargetError::Unsupported("gssencmode=require"));
        }
        Ok(())
    }

    /// Adds the options of one source. An earlier source wins, and within one source the last
    /// mention does.
    fn add(&mut self, pairs: Vec<(String, String)>) -> Result<(), TargetError> {
        for (mut key, mut value) in pairs.into_iter().rev() {
            if key == "requiressl" {
                key = "sslmode".into();
                value = if value.starts_with('1') { "require" } else { "prefer" }.into();
            }
            let Some((known, _)) = OPTIONS.iter().find(|(known, _)| *known == key) else {
                // A key that does not look like an option could be a piece of a password.
                let is_word = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
                return Err(TargetError::UnknownOption(is_word.then_some(key)));
            };
            if !value.is_empty() {
                self.values.entry(known).or_insert(value);
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// Reads an option whose items are separated by commas.
    pub(super) fn list(&self, key: &str) -> Vec<&str> {
        let Some(list) = self.get(key) else { return Vec::new() };
        list.split(',').map(str::trim).collect()
    }

    /// Reads a whole number. Zero or less counts as unset.
    pub(super) fn positive(&self, option: &'static str) -> Result<Option<u32>, TargetError> {
        let Some(text) = self.get(option) else { return Ok(None) };
        match text.trim().parse::<i64>() {
            Ok(..=0) => Ok(None),
            Ok(number) => Ok(Some(number.try_into().unwrap_or(u32::MAX))),
            Err(_) => Err(TargetError::Invalid { option, expected: "a whole number" }),
        }
    }

    /// Reads a whole number of seconds. Zero or less counts as unset.
    pub(super) fn seconds(&self, option: &'static str) -> Result<Option<Duration>, TargetError> {
        Ok(self.positive(option)?.map(|seconds| Duration::from_secs(seconds.into())))
    }

    /// Whether an option that is on by default has not been turned off with `0`.
    pub(super) fn is_on(&self, option: &str) -> bool {
        self.get(option) != Some("0")
    }

    /// Reads an option that takes one of a few words.
    pub(super) fn choice<T: Choice>(&self, option: &'static str) -> Result<Option<T>, TargetError> {
        let Some(value) = self.get(option) else { return Ok(None) };
        let is_meant =
            |word: &str| word == value || (T::IGNORES_CASE && word.eq_ignore_ascii_case(value));
        match T::WORDS.iter().find(|(word, _)| is_meant(word)) {
            Some(&(_, choice)) => Ok(Some(choice)),
            None => Err(TargetError::Invalid { option, expected: T::EXPECTED }),
        }
    }

    /// The file that an option names, or else its default under the home directory if that exists.
    pub(super) fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        if let Some(path) = self.get(key) {
            return Some(path.into());
        }
        self.in_home(default)
    }

    fn in_home(&self, name: &str) -> Option<PathBuf> {
        let path = self.home.as_ref()?.join(name);
        if path.exists() { Some(path) } else { None }
    }
}
