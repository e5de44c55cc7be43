//! The kinds of single value in the file: how each is read, and its JSON Schema.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use graphpg_events_dispatcher::Route;
use graphpg_events_shape::QualifiedName;
use ipnet::IpNet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::SecretString;
use serde::de::{self, Deserialize, Deserializer, Visitor};

use super::reader::AS_JSON;

const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Reads text through `parse`, inside the reader's call so that an error gets its line.
fn read_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    deserializer.deserialize_string(Parse(parse))
}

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

/// Declares a type with its schema, and the function that reads it from text.
macro_rules! value {
    ($name:ident $(<$(const $bound:ident),*>)? ($inner:ty), $schema:tt, $parse:expr) => {
        #[derive(Debug, Clone)]
        pub(crate) struct $name $(<$(const $bound: usize),*>)? (pub $inner);

        impl<'de $($(, const $bound: usize)*)?> Deserialize<'de> for $name $(<$($bound),*>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                read_text(deserializer, $parse).map(Self)
            }
        }

        impl $(<$(const $bound: usize),*>)? JsonSchema for $name $(<$($bound),*>)? {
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

value!(Count<const MOST>(usize), { "type": ["integer", "string"], "minimum": 1, "maximum": MOST, "pattern": r"^\d+$|\$\{" }, |text| {
    let count = text.trim().parse().ok().filter(|count| (1..=MOST).contains(count));
    count.ok_or_else(|| format!("expected a whole number from 1 to the limit of {MOST}"))
});

value!(Rate(f64), { "type": ["number", "string"], "minimum": 0.001, "maximum": 1_000_000 }, |text| {
    let rate = text.trim().parse().ok().filter(|rate| (0.001..=1e6).contains(rate));
    rate.ok_or_else(|| "expected requests per second, from 0.001 to 1000000".into())
});

value!(Span<const SHORTEST_MS>(Duration), { "type": "string", "examples": ["250ms", "10s", "1h 30m", "7d"] }, |text| {
    match duration(text)? {
        short if short.as_millis() < SHORTEST_MS as u128 => Err(format!("it must be at least {SHORTEST_MS}ms")),
        long_enough => Ok(long_enough),
    }
});

value!(SpanOrNever(Option<Duration>), { "type": "string", "examples": ["5d", "never"] }, |text| {
    (text != "never").then(|| duration(text)).transpose()
});

value!(Size(usize), { "type": ["string", "integer"], "examples": ["512KiB", "10MiB"] }, |text| {
    let size = text.trim().parse::<bytesize::ByteSize>().ok().filter(|size| (1..=256 << 20).contains(&size.0));
    size.map(|size| size.0 as usize).ok_or_else(|| "expected a size such as 10MiB, up to the limit of 256MiB".into())
});

value!(Address(SocketAddr), { "type": "string", "examples": ["127.0.0.1:9464"] }, address);

value!(Network(IpNet), { "type": "string", "examples": ["10.0.0.0/8"] }, |text| {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.or(Err("expected an address or a range, such as 10.0.0.0/8".into()))
});

value!(Zone(chrono_tz::Tz), { "type": "string", "examples": ["Europe/Berlin"] }, |text| {
    text.parse().map_err(|_| format!("`{text}` is not a time zone: use an IANA name such as Europe/Berlin"))
});

value!(TableName(QualifiedName), { "type": "string" }, |text| text.parse().map_err(|error| format!("{error}")));

value!(Text(String), { "type": "string", "minLength": 1 }, |text| match text {
    _ if text.trim().is_empty() => Err("it is empty: give it a value, or remove it".into()),
    _ if text.contains('\0') => Err("it holds a NUL character: remove that".into()),
    _ => Ok(text.into()),
});

value!(Hidden(SecretString), { "type": ["string", "number", "boolean"] }, |text| Ok(text.into()));

value!(Url(SecretString), { "type": "string", "examples": ["https://hooks.example.com/orders"] }, |text| {
    Route::check_url(text).map(|_| text.into()).map_err(|error| error.to_string())
});

value!(Switch(bool), { "type": ["boolean", "string"], "pattern": r"^(true|false)$|\$\{" }, |text| {
    text.to_lowercase().parse().or(Err("expected true or false".into()))
});

fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        _ if text.trim().parse::<f64>().is_ok() => Err(format!("a duration needs a unit: write {}s for seconds, or use ms, m, h or d", text.trim())),
        Ok(duration) if duration <= LONGEST => Ok(duration),
        _ => Err("expected a duration such as 250ms, 10s, 5m, 1h 30m or 7d, up to the limit of 100 years".into()),
    }
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    let address =
        text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    address.ok_or_else(|| "expected an address and a port, such as 127.0.0.1:9464".into())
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
        match Vec::deserialize(deserializer)? {
            items if items.is_empty() => {
                Err(de::Error::custom("the list is empty: add an item, or remove the key"))
            }
            items => Ok(Self(items)),
        }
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

/// For a key whose mere presence counts, so that an empty value is not taken for its absence.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    #[derive(serde::Deserialize)]
    struct Located<T>(T);
    Located::deserialize(deserializer).map(|Located(value)| Some(value))
}
