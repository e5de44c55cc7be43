//! `serde_json` refuses an object with the key that it uses for raw values, and anybody can put that into a document. So
//! such a key is disguised while the library reads it.

use std::borrow::Cow;

const RESERVED: &str = "$serde_json::private::";
const DISGUISED: &str = "$serde_json::private::~";

pub fn disguise_reserved_keys(json: &str) -> Cow<'_, str> {
    if json.contains(RESERVED) { json.replace(RESERVED, DISGUISED).into() } else { json.into() }
}

pub fn restore_reserved_keys(json: &str) -> String {
    json.replace(DISGUISED, RESERVED)
}
