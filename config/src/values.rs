//! Each kind of value in the file, such as a count or a duration, has a type here. The type reads
//! and checks the value, and describes it in the JSON Schema.
//!
//! Every single value is read from text, because any of them may be written as `${NAME}`.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use graphpg_events_dispatcher::Route;
use graphpg_events_http::NoProxy;
use graphpg_events_shape::QualifiedName;
use ipnet::IpNet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::SecretString;
use serde::de::{self, Deserialize, Deserializer, Visitor};

use crate::reader::AS_JSON;

/// This is 100 years as a duration is read, where a year has 365.25 days.
const LONGEST: Duration = Duration::from_secs(36_525 * 86_400);

/// Reads text with a function. The function runs inside the reader's call, so that its error is
/// given the value's line.
struct Parse<T>(fn(&str) -> Result<T, String>);

impl<T> Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

/// Declares a type that wraps one value, with the function that parses it and its JSON Schema. The
/// type may have one `usize` parameter, which both of those can use.
///
/// `value!(Rate(f64), parse: rate, schema: { "type": "number" })` expands to:
///
/// ```text
/// struct Rate(pub f64);
/// impl Deserialize for Rate { /* passes the text to `rate` */ }
/// impl JsonSchema for Rate { /* returns { "type": "number" } */ }
/// ```
macro_rules! value {
    (
        $(#[$doc:meta])*
        $name:ident $(<const $bound:ident>)? ($inner:ty),
        parse: $parse:expr,
        schema: $schema:tt
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub(crate) struct $name $(<const $bound: usize>)? (pub $inner);

        impl<'de $(, const $bound: usize)?> Deserialize<'de> for $name $(<$bound>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_string(Parse($parse)).map(Self)
            }
        }

        impl $(<const $bound: usize>)? JsonSchema for $name $(<$bound>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

value!(
    /// A whole number from 1 to `MAX`.
    Count<const MAX>(usize),
    parse: count::<MAX>,
    schema: { "type": ["integer", "string"], "minimum": 1, "maximum": MAX, "pattern": r"^\d+$|\$\{" }
);

/// A number of requests in flight.
pub(crate) type Slots = Count<10_000>;

fn count<const MAX: usize>(text: &str) -> Result<usize, String> {
    match text.trim().parse() {
        Ok(count) if (1..=MAX).contains(&count) => Ok(count),
        _ => Err(format!("expected a whole number from 1 to the limit of {MAX}")),
    }
}

value!(
    /// A number of connections to a database.
    Connections(usize),
    parse: connections,
    schema: { "type": ["integer", "string"], "minimum": 3, "maximum": 1000, "pattern": r"^\d+$|\$\{" }
);

/// The Listener needs one connection, delivery another, and everything else a third.
fn connections(text: &str) -> Result<usize, String> {
    match text.trim().parse() {
        Ok(count @ 3..=1000) => Ok(count),
        _ => Err("expected a whole number from 3 to the limit of 1000".into()),
    }
}

value!(
    /// A number of requests per second.
    Rate(f64),
    parse: rate,
    schema: { "type": ["number", "string"], "minimum": 0.001, "maximum": 1_000_000 }
);

fn rate(text: &str) -> Result<f64, String> {
    match text.trim().parse() {
        Ok(rate) if (0.001..=1e6).contains(&rate) => Ok(rate),
        _ => Err("expected requests per second, from 0.001 to 1000000".into()),
    }
}

value!(
    /// A duration of at least `SHORTEST_MS` milliseconds.
    Span<const SHORTEST_MS>(Duration),
    parse: span::<SHORTEST_MS>,
    schema: { "type": "string", "examples": ["250ms", "10s", "1h 30m", "7d"] }
);

fn span<const SHORTEST_MS: usize>(text: &str) -> Result<Duration, String> {
    let duration = duration(text)?;
    if duration.as_millis() < SHORTEST_MS as u128 {
        return Err(format!("it must be at least {SHORTEST_MS}ms"));
    }
    Ok(duration)
}

value!(
    SpanOrNever(Option<Duration>),
    parse: span_or_never,
    schema: { "type": "string", "examples": ["5d", "never"] }
);

fn span_or_never(text: &str) -> Result<Option<Duration>, String> {
    if text == "never" { Ok(None) } else { Ok(Some(duration(text)?)) }
}

fn duration(text: &str) -> Result<Duration, String> {
    let trimmed = text.trim();
    if trimmed.parse::<f64>().is_ok() {
        return Err(format!(
            "a duration needs a unit: write {trimmed}s for seconds, or use ms, m, h or d"
        ));
    }
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        _ => Err("expected a duration such as 250ms, 10s, 5m, 1h 30m or 7d, up to the limit of 100 years".into()),
    }
}

value!(
    /// A number of bytes.
    Size(usize),
    parse: size,
    schema: { "type": ["string", "integer"], "examples": ["512KiB", "10MiB"] }
);

fn size(text: &str) -> Result<usize, String> {
    match text.trim().parse() {
        Ok(bytesize::ByteSize(bytes)) if (1..=256 << 20).contains(&bytes) => Ok(bytes as usize),
        _ => Err("expected a size such as 10MiB, up to the limit of 256MiB".into()),
    }
}

value!(Address(SocketAddr), parse: address, schema: { "type": "string", "examples": ["127.0.0.1:9464"] });

/// Reads `host:port`. If the host has several addresses, one of IPv4 is preferred.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(addresses) = text.to_socket_addrs()
        && let Some(address) = addresses.min_by_key(SocketAddr::is_ipv6)
    {
        return Ok(address);
    }
    Err("expected an address and a port, such as 127.0.0.1:9464".into())
}

value!(Network(IpNet), parse: network, schema: { "type": "string", "examples": ["10.0.0.0/8"] });

fn network(text: &str) -> Result<IpNet, String> {
    if let Ok(address) = text.parse::<IpAddr>() {
        return Ok(address.into());
    }
    text.parse().map_err(|_| "expected an address or a range, such as 10.0.0.0/8".into())
}

value!(
    DirectHosts(NoProxy),
    parse: |text| text.parse::<NoProxy>().map_err(|error| error.to_string()),
    schema: { "type": "string", "examples": [".internal", "10.0.0.0/8"] }
);

value!(Zone(chrono_tz::Tz), parse: zone, schema: { "type": "string", "examples": ["Europe/Berlin"] });

fn zone(text: &str) -> Result<chrono_tz::Tz, String> {
    text.parse()
        .map_err(|_| format!("`{text}` is not a time zone: use an IANA name such as Europe/Berlin"))
}

value!(TableName(QualifiedName), parse: table_name, schema: { "type": "string" });

fn table_name(text: &str) -> Result<QualifiedName, String> {
    text.parse::<QualifiedName>().map_err(|error| error.to_string())
}

value!(Text(String), parse: nonempty_text, schema: { "type": "string", "minLength": 1 });

fn nonempty_text(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("it is empty: give it a value, or remove it".into());
    }
    if text.contains('\0') {
        return Err("it holds a NUL character: remove that".into());
    }
    Ok(text.into())
}

value!(
    /// Any text that may be a secret, and so is never shown.
    Hidden(SecretString),
    parse: |text| Ok(text.into()),
    schema: { "type": ["string", "number", "boolean"] }
);

value!(
    /// A destination's URL. It may hold a token, so it is never shown.
    Url(SecretString),
    parse: url,
    schema: { "type": "string", "examples": ["https://hooks.example.com/orders"] }
);

fn url(text: &str) -> Result<SecretString, String> {
    Route::check_url(text).map_err(|error| error.to_string())?;
    Ok(text.into())
}

value!(
    Switch(bool),
    parse: switch,
    schema: { "type": ["boolean", "string"], "pattern": r"^(true|false)$|\$\{" }
);

fn switch(text: &str) -> Result<bool, String> {
    text.to_lowercase().parse().map_err(|_| "expected true or false".into())
}

/// Any value, as JSON text.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(inline, description = "")]
pub(crate) struct Json(#[schemars(with = "serde_json::Value")] pub String);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(AS_JSON, Parse(|json| Ok(Self(json.into()))))
    }
}

/// A list that may be written as its only item, and that may not be empty.
#[derive(Debug, Clone)]
pub(crate) struct List<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = Vec::deserialize(deserializer)?;
        if items.is_empty() {
            return Err(de::Error::custom(
                "the list is empty: add an item, set its variable, or remove the key",
            ));
        }
        Ok(Self(items))
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("List_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [{ "type": "array", "items": item, "minItems": 1 }, item] })
    }
}

/// Reads a key whose mere presence counts, so that an empty value is not taken for its absence.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    // The reader gives a line to any error from inside a newtype.
    #[derive(serde::Deserialize)]
    struct Located<T>(T);
    Located::deserialize(deserializer).map(|Located(value)| Some(value))
}

/// Reads a URL that has only a scheme, a host and perhaps a port.
pub(crate) fn origin(text: &str) -> Result<String, &'static str> {
    match Route::check_url(text.trim()) {
        Ok(url) if url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization()) => {
            Ok(url.origin().ascii_serialization())
        }
        _ => Err("expected a scheme and a host with no path, such as https://app.example.com"),
    }
}
