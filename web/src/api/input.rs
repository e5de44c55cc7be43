//! This reads a request's JSON and its query, and names the field that is wrong.

use std::collections::BTreeMap;
use std::fmt::Display;

use chrono::{DateTime, Utc};
use graphpg_events_admin::{parse_later_time, parse_time};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use url::form_urlencoded;
use utoipa::ToSchema;

use super::numbers::check_numbers;
use crate::public::{Error, Place};

pub(super) const UNSUPPORTED: &str = "is not supported by this server: leave it out";
const NO_TIME: &str = "expected a time such as 2026-12-01T09:00:00Z";
const HAS_NUL: &str = "has a NUL character, which cannot be stored";
const RESERVED: &str = "$serde_json::private::";

/// A field of a PATCH, which is `None` if it is absent, and `Some(None)` if it is null.
pub(super) type Change<T> = Option<Option<T>>;

/// A [`Change`] must be read with this, since serde would take null for absent.
pub(super) fn change<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Change<T>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// A time in RFC 3339. One with no zone is in UTC.
#[derive(Clone, Copy, ToSchema)]
pub(super) struct Time(pub DateTime<Utc>);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let time = parse_time(&text).or_else(|_| parse_time(&format!("{text}Z")));
        time.map(Self).map_err(|_| de::Error::custom(NO_TIME))
    }
}

/// A time in RFC 3339. One with no zone is in UTC, and one that has passed means now.
#[derive(Clone, Copy, ToSchema)]
pub(super) struct LaterTime(pub DateTime<Utc>);

impl<'de> Deserialize<'de> for LaterTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        parse_later_time(&text).map(Self).map_err(|_| de::Error::custom(NO_TIME))
    }
}

/// A field that holds [`Value`]s and is stored. `serde_json` takes an object with one of its reserved keys for the JSON in that
/// key's string, which would change the field and get it past the checks of [`from_json`]. So such keys are refused.
pub(super) struct Verbatim<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Verbatim<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        // A key may be spelt with escapes.
        let unescaped = |text: &str| serde_json::from_str::<String>(&format!("\"{text}\""));
        if json.get().split('"').flat_map(unescaped).any(|text| text.starts_with(RESERVED)) {
            return Err(de::Error::custom(format!("`{RESERVED}` is reserved, so rename that key")));
        }
        serde_json::from_str(json.get()).map(Self).map_err(de::Error::custom)
    }
}

pub(super) fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let text =
        str::from_utf8(body).map_err(|_| Error::invalid("", "has a body that is not UTF-8"))?;
    let text = if text.trim().is_empty() { "{}" } else { text };
    // Serde would also fill a struct from an array.
    if !text.trim_start().starts_with('{') {
        return Err(Error::invalid("", "has a body that is not a JSON object"));
    }
    // Few bodies fail these quick tests, and only those are read field by field.
    if (text.contains(r"\u0000") || check_numbers("", text).is_err())
        && let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text)
    {
        for (field, value) in fields {
            check_numbers(&field, value.get())?;
            if value.get().replace(r"\\", "").contains(r"\u0000") {
                return Err(Error::invalid(&field, HAS_NUL));
            }
        }
    }
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut deserializer)
        .map_err(|error| invalid(Place::Body, &error))?;
    deserializer
        .end()
        .map_err(|_| Error::invalid("", "has more in its body after the JSON object"))?;
    Ok(value)
}

/// An empty value counts as none, and the values of a repeated key are joined by commas.
pub(super) fn from_query<T: DeserializeOwned>(query: &str) -> Result<T, Error> {
    let mut values: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (key, value) in
        form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty())
    {
        if value.contains('\0') {
            return Err(Error::invalid_in_query(&key, HAS_NUL));
        }
        values.entry(key).or_default().push(value);
    }
    let pairs = values.iter().map(|(key, values)| (key, values.join(",")));
    let merged = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let deserializer =
        serde_urlencoded::Deserializer::new(form_urlencoded::parse(merged.as_bytes()));
    serde_path_to_error::deserialize(deserializer).map_err(|error| invalid(Place::Query, &error))
}

fn invalid(place: Place, error: &serde_path_to_error::Error<impl Display>) -> Error {
    let mut path =
        Vec::from_iter(error.path().iter().map(ToString::to_string).filter(|part| part != "?"));
    let cause = error.inner().to_string();
    // Serde blames a missing field on the object that lacks it.
    let problem = match cause.strip_prefix("missing field `").and_then(|rest| rest.split_once('`'))
    {
        Some((missing, _)) => {
            path.push(missing.into());
            "is missing".into()
        }
        None => format!("cannot be read: {cause}"),
    };
    Error::Invalid { place, field: path.join("."), problem }
}

/// Refuses a field that would change what happens, and that we have no way to honour.
pub(super) fn refuse_unsupported(field: &str, value: Option<&Value>) -> Result<(), Error> {
    match value {
        None => Ok(()),
        Some(Value::Array(items)) if items.is_empty() => Ok(()),
        Some(Value::Object(fields)) if fields.is_empty() => Ok(()),
        Some(_) => Err(Error::invalid(field, UNSUPPORTED)),
    }
}

/// Refuses a new name that a path would not carry whole. Several SDKs put names into paths with no escaping, so
/// a call for `shop#eu` would act on `shop`.
pub(super) fn check_fits_path(field: &str, name: &str) -> Result<(), Error> {
    let is_special = |character: char| character.is_control() || r"/\?#%".contains(character);
    if name.contains(is_special) || name != name.trim() || matches!(name, "." | "..") {
        return Err(Error::invalid(
            field,
            r"cannot be part of a path: leave out / \ ? # %, control characters and spaces at its ends, and give more than dots",
        ));
    }
    Ok(())
}

pub(super) fn check_length(field: &str, bytes: usize, limit: usize) -> Result<(), Error> {
    if bytes > limit {
        Err(Error::invalid(field, &format!("has {bytes} bytes, and the limit is {limit}")))
    } else {
        Ok(())
    }
}

pub(super) fn is_object(value: &RawValue) -> bool {
    value.get().starts_with('{')
}
