//! A raw payload is a text to send as it is. Svix's Java and Kotlin SDKs give every payload in this way.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use crate::api::input::{UNSUPPORTED, check_length};
use crate::api::numbers::check_numbers;
use crate::public::Error;

const TEXT: &str = "transformationsParams.rawPayload";
const HEADERS: &str = "transformationsParams.headers";

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RawPayloadIn {
    /// It takes the place of `payload`. Under `format: bare` it is the request's body, byte for byte.
    raw_payload: Option<String>,
    /// Only `content-type` is supported, for a raw payload under `format: bare`.
    headers: Option<BTreeMap<String, String>>,
}

impl RawPayloadIn {
    /// The text and its content type, if there is a text.
    pub(super) fn checked(&self) -> Result<Option<(&str, Option<&str>)>, Error> {
        let mut content_type = None;
        for (name, value) in self.headers.iter().flatten() {
            let field = format!("{HEADERS}.{name}");
            if self.raw_payload.is_none() || !name.eq_ignore_ascii_case("content-type") {
                return Err(Error::invalid(&field, UNSUPPORTED));
            }
            if value.is_empty() || !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                return Err(Error::invalid(&field, "is no content type: write it as text/plain"));
            }
            check_length(&field, value.len(), 512)?;
            content_type = Some(value.as_str());
        }
        let Some(text) = &self.raw_payload else { return Ok(None) };
        check_length(TEXT, text.len(), 8 << 20)?;
        if serde_json::from_str::<&RawValue>(text).is_ok() {
            check_numbers(TEXT, text)?;
        }
        Ok(Some((text, content_type)))
    }
}

/// A raw payload as an answer shows it, which is as a string unless it is JSON.
pub(super) fn as_json(text: &str) -> Option<Box<RawValue>> {
    serde_json::from_str(text).or_else(|_| to_raw_value(text)).ok()
}
