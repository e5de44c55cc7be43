//! libpq's options, from the string, then the service file, then the `PG*` variables.

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;

use super::{TargetError, files, parse};

/// Each option with its variable.
const OPTIONS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("fallback_application_name", ""),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslpassword", ""),
    // These tune features that are never negotiated, or that do not change a result.
    ("client_encoding", ""),
    ("sslcompression", ""),
    ("krbsrvname", ""),
    ("gsslib", ""),
    ("gssdelegation", ""),
    ("min_protocol_version", ""),
    ("max_protocol_version", ""),
];

/// Safeguards that we cannot apply, and so must not drop in silence.
const UNSUPPORTED: &[&str] = &["require_auth", "requirepeer", "sslcrldir", "sslpassword"];

pub(super) struct Options {
    values: HashMap<&'static str, String>,
    home: PathBuf,
}

impl Options {
    pub(super) fn read(
        text: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, TargetError> {
        let mut options =
            Self { values: HashMap::new(), home: variable("HOME").unwrap_or_default().into() };
        options.add(parse::pairs(text)?)?;
        if let Some(service) =
            options.get("service").map(String::from).or_else(|| variable("PGSERVICE"))
        {
            let path = variable("PGSERVICEFILE")
                .map_or_else(|| options.home.join(".pg_service.conf"), PathBuf::from);
            options.add(files::service(&path, &service)?)?;
        }
        let variables = OPTIONS.iter().filter(|(_, name)| !name.is_empty());
        options.add(
            variables.filter_map(|(key, name)| Some((key.to_string(), variable(name)?))).collect(),
        )?;

        let needs_gss =
            (options.get("gssencmode") == Some("require")).then_some("gssencmode=require");
        match UNSUPPORTED.iter().copied().find(|key| options.get(key).is_some()).or(needs_gss) {
            Some(option) => Err(TargetError::Unsupported(option)),
            None => Ok(options),
        }
    }

    /// Earlier sources win, and within one source the last mention.
    fn add(&mut self, pairs: Vec<(String, String)>) -> Result<(), TargetError> {
        for (key, value) in pairs.into_iter().rev() {
            let Some((known, _)) = OPTIONS.iter().find(|(known, _)| *known == key) else {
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

    pub(super) fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).map(|list| list.split(',').map(str::trim).collect()).unwrap_or_default()
    }

    pub(super) fn number<T: FromStr>(
        &self,
        option: &'static str,
    ) -> Result<Option<T>, TargetError> {
        let parsed = self.get(option).map(|text| text.trim().parse()).transpose();
        parsed.or(Err(TargetError::Invalid { option, expected: "a whole number" }))
    }

    /// The value, which must be one of the words in `expected`.
    pub(super) fn choice(
        &self,
        option: &'static str,
        expected: &'static str,
    ) -> Result<Option<&str>, TargetError> {
        match self.get(option) {
            Some(value)
                if value == "or" || !expected.split([',', ' ']).any(|word| word == value) =>
            {
                Err(TargetError::Invalid { option, expected })
            }
            value => Ok(value),
        }
    }

    /// The file that an option names, or else its default under the home directory if that exists.
    pub(super) fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        self.get(key)
            .map(PathBuf::from)
            .or_else(|| Some(self.home.join(default)).filter(|path| path.exists()))
    }
}
