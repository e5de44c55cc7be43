//! These are the keys of a signature scheme.
//!
//! A doc comment on a struct or a key becomes its description in the JSON Schema, which users read.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, IntoDeserializer, MapAccess, Visitor};

use crate::values::Text;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scheme {
    /// The name of the header that holds the signature.
    pub header: Text,
    /// The text that is signed, with {body}, and perhaps {id} and {timestamp}.
    pub signed: Text,
    /// The header's value, with {hex} or {base64}, and perhaps {id} and {timestamp}.
    pub value: Text,
    /// The hash function of the HMAC. Default: sha256.
    pub algorithm: Option<Algorithm>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Algorithm {
    Sha256,
    Sha512,
    Sha1,
}

#[derive(JsonSchema)]
#[serde(untagged)]
pub(crate) enum Signature {
    BuiltIn(Text),
    Own(Scheme),
}

impl<'de> Deserialize<'de> for Signature {
    /// This is written by hand, because an untagged enum would lose the errors inside it.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Signature;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the name of a built-in scheme, or header, signed and value")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Signature, E> {
                Text::deserialize(text.into_deserializer()).map(Signature::BuiltIn)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Signature, A::Error> {
                Scheme::deserialize(MapAccessDeserializer::new(map)).map(Signature::Own)
            }
        }
        deserializer.deserialize_any(Either)
    }
}
