//! An application's `DATABASE_URL` is often written for its ORM, with a scheme or parameters that
//! libpq does not know. They are turned into libpq's options here.
//!
//! Only known parameters are dropped, so that a mistyped `sslmode` is still refused.

use std::path::Path;

use super::error::TargetError;
use super::pairs::Pairs;

/// libpq knows the first two, and Django's `dj-database-url` adds the others.
const SCHEMES: &[&str] =
    &["postgresql", "postgres", "pgsql", "postgis", "timescale", "timescalegis"];

/// Only Prisma has these. Most tune its own pool, and say nothing about the database.
const PRISMA: &[&str] = &[
    "connection_limit",
    "max_connection_lifetime",
    "max_idle_connection_lifetime",
    "pgbouncer",
    "pool_timeout",
    "schema",
    "socket_timeout",
    "sslaccept",
    "statement_cache_size",
];

/// These tune the drivers of SQLAlchemy and Node.js, or mark a URL as that of Supabase's pooler.
const IGNORED: &[&str] =
    &["async_fallback", "prepared_statement_cache_size", "uselibpqcompat", "supa", "workaround"];

/// Whether a URL's scheme means PostgreSQL. SQLAlchemy adds its driver, as in `postgresql+psycopg`.
pub(super) fn is_postgres(scheme: &str) -> bool {
    SCHEMES.contains(&scheme.split_once('+').map_or(scheme, |(database, _)| database))
}

/// Turns the parameters of a URL into options. Of two that set the same option, the later wins.
pub(super) fn translate(parameters: &Pairs, names_driver: bool) -> Result<Pairs, TargetError> {
    let mut options = Pairs::new();
    for (key, value) in parameters {
        match (key.as_str(), value.as_str()) {
            ("ssl", "true" | "1") | ("ssl" | "sslmode", "no-verify") => {
                options.push(pair("sslmode", "require"));
            }
            ("ssl", "false" | "0") => options.insert(0, pair("sslmode", "disable")),
            ("ssl", mode) => options.insert(0, pair("sslmode", mode)),
            ("currentSchema", path) => options.push(pair("search_path", path)),
            ("sslidentity", _) => return Err(TargetError::Unsupported("sslidentity")),
            (key, _) if PRISMA.contains(&key) || IGNORED.contains(&key) => {}
            (key, value) => options.push(pair(key, value)),
        }
    }
    if parameters.iter().any(|(key, _)| PRISMA.contains(&key.as_str())) {
        add_prisma_schema(parameters, &mut options);
        add_prisma_verification(parameters, &mut options);
    }
    add_sqlalchemy_hosts(&mut options, names_driver);
    Ok(options)
}

/// A pooler refuses a connection that sets the search path. So it is not set for `public`, which
/// the default path has, nor where the URL says that there is a pooler.
fn add_prisma_schema(parameters: &Pairs, options: &mut Pairs) {
    if let Some(schema) = last(parameters, "schema")
        && !matches!(schema, "public" | "")
        && last(parameters, "pgbouncer") != Some("true")
    {
        options.push(pair("search_path", &crate::sql::identifier(schema)));
    }
}

/// Prisma verifies the server unless `sslaccept` is absent or `accept_invalid_certs`. Its `sslcert`
/// is the root to trust, whereas libpq's is the client's own certificate and comes with a key.
fn add_prisma_verification(parameters: &Pairs, options: &mut Pairs) {
    let is_strict = last(parameters, "sslaccept").is_some_and(|how| how != "accept_invalid_certs");
    if is_strict && last(options, "sslmode") != Some("disable") {
        options.push(pair("sslmode", "verify-full"));
    }
    if let Some(root) = last(parameters, "sslcert")
        && last(parameters, "sslkey").is_none()
    {
        options.retain(|(key, _)| key != "sslcert");
        if is_strict {
            // Prisma starts a relative path at its own directory.
            let in_prisma = Path::new("prisma").join(root);
            let root = if in_prisma.exists() { &in_prisma } else { Path::new(root) };
            options.push(pair("sslrootcert", &root.to_string_lossy()));
        }
    }
}

/// SQLAlchemy lists several hosts as `host=a:5432&host=b:5433`, of which libpq would keep the last.
fn add_sqlalchemy_hosts(options: &mut Pairs, names_driver: bool) {
    let written = options.iter().filter(|(key, _)| key == "host");
    let (hosts, ports): (Vec<_>, Vec<_>) = written.map(|(_, host)| split_port(host)).unzip();
    let has_ports = ports.iter().any(|port| !port.is_empty());
    let (count, hosts, ports) = (hosts.len(), hosts.join(","), ports.join(","));
    if has_ports {
        options.push(pair("port", &ports));
    }
    if has_ports || (names_driver && count > 1) {
        options.push(pair("host", &hosts));
    }
}

/// An IPv6 address or a socket's directory can have colons too, but never has a port here.
fn split_port(host: &str) -> (&str, &str) {
    match host.split_once(':') {
        Some((name, port)) if !name.starts_with('/') && port.parse::<u16>().is_ok() => (name, port),
        _ => (host, ""),
    }
}

fn last<'a>(pairs: &'a Pairs, wanted: &str) -> Option<&'a str> {
    pairs.iter().rfind(|(key, _)| key == wanted).map(|(_, value)| value.as_str())
}

fn pair(key: &str, value: &str) -> (String, String) {
    (key.into(), value.into())
}
