//! These are the keys under `entities` and `types`, which say how a table or a type is shaped.
//!
//! A doc comment on a struct or a key becomes its description in the JSON Schema, which users read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::values::{Switch, Text};

/// Declares a struct with the keys given, which also accepts and ignores the keys that only a
/// graphpg API server uses. The first rule lists those keys, and the second writes the struct.
///
/// `with_api_keys!(Column { pub omit: Option<Switch>, })` expands to:
///
/// ```text
/// struct Column { pub omit: Option<Switch>, type_name: Option<IgnoredAny>, description: … }
/// ```
macro_rules! with_api_keys {
    ($name:ident { $($own_keys:tt)* }) => {
        with_api_keys!($name { $($own_keys)* } ignoring
            type_name, description, omit_operations, events, list_field, single_field,
            connection_field, foreign_keys, primary_key
        );
    };
    ($name:ident { $($own_keys:tt)* } ignoring $($api_key:ident),+) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[expect(dead_code, reason = "one file serves both programs")]
        pub(crate) struct $name {
            $($own_keys)*
            $(
                /// For a graphpg API server.
                #[schemars(with = "Option<serde_json::Value>")]
                $api_key: Option<IgnoredAny>,
            )+
        }
    };
}

with_api_keys!(Entity {
    /// For a table: by column name.
    pub columns: Option<BTreeMap<String, Column>>,
    /// For a composite type: by attribute name.
    pub attributes: Option<BTreeMap<String, Column>>,
    /// For an enum: what each label is sent as.
    pub values: Option<BTreeMap<String, Text>>,
    /// For a graphpg API server. A captured table may not have it.
    pub omit: Option<Switch>,
});

with_api_keys!(Column {
    /// Its name in bodies.
    pub field_name: Option<Text>,
    /// Whether it is kept out of bodies.
    pub omit: Option<Switch>,
});
