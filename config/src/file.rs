//! The keys of `graphpg.yaml`. The doc comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, IgnoredAny, IntoDeserializer, MapAccess, Visitor};

use super::values::*;

pub(crate) const SECTIONS: &[&str] = &["events", "entities", "types"];

type Slots = Count<10_000>;

/// The configuration of graphpg-events.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "graphpg.yaml")]
pub(crate) struct File {
    pub events: Option<Events>,
    /// How tables are shaped, by table or schema.table.
    pub entities: Option<BTreeMap<String, Entity>>,
    /// How enums and composite types are shaped.
    pub types: Option<BTreeMap<String, Entity>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Events {
    /// With false, nothing is installed or delivered. Default: true.
    pub enabled: Option<Switch>,
    /// The PostgreSQL schema of the outbox. Default: graphpg_events.
    pub schema: Option<Text>,
    /// Whether the engine installs the schema and triggers, or only checks them. Default: auto.
    pub install: Option<Install>,
    /// Where /metrics, /live, /ready, /openapi.json and /console are served. Default: 127.0.0.1:9464.
    pub listen: Option<Address>,
    /// How columns and enum labels are named in bodies. Default: api.
    pub naming: Option<Naming>,
    /// Tables whose changes are sent, by a name of your choice.
    pub triggers: Option<BTreeMap<String, Trigger>>,
    /// Cron and one-off events, by a name of your choice.
    pub schedules: Option<BTreeMap<String, Schedule>>,
    /// Turns on delivery to tenants' endpoints, even when empty.
    #[serde(default, deserialize_with = "present")]
    pub webhooks: Option<Webhooks>,
    pub delivery: Option<Delivery>,
    pub actors: Option<Actors>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Install {
    Auto,
    Manual,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Naming {
    Api,
    Database,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notify {
    Auto,
    Always,
    Off,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CatchUp {
    Latest,
    None,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    Insert,
    Update,
    Delete,
}

/// Declares the keys that triggers and schedules share, in both and on their own. Flattening
/// would lose the lines of errors.
macro_rules! with_destination {
    (@declare $name:ident { $($own:tt)* } { $($shared:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name { $($own)* $($shared)* }
    };
    (@alone { $($(#[$meta:meta])* pub $key:ident: $type:ty,)* }) => {
        pub(crate) struct Destination { $(pub $key: $type,)* }

        impl Destination {
            pub(crate) fn first_key(&self) -> Option<&'static str> {
                None$(.or(self.$key.as_ref().map(|_| stringify!($key))))*
            }
        }
    };
    (@take $name:ident { $($(#[$meta:meta])* pub $key:ident: $type:ty,)* }) => {
        impl $name {
            pub(crate) fn take_destination(&mut self) -> Destination {
                Destination { $($key: self.$key.take()),* }
            }
        }
    };
    ($shared:tt $($name:ident { $($own:tt)* })*) => {
        with_destination!(@alone $shared);
        $(with_destination!(@declare $name { $($own)* } $shared); with_destination!(@take $name $shared);)*
    };
}

with_destination! {
    {
        /// Where to POST.
        pub url: Option<Url>,
        /// Sent with every request.
        pub headers: Option<BTreeMap<String, Hidden>>,
        /// Signs requests. A list signs with each, for rotation.
        #[serde(default, deserialize_with = "present")]
        pub secret: Option<List<Hidden>>,
        /// How long the receiver has to answer. Default: 10s.
        pub timeout: Option<Span<1>>,
        /// Default: 10 attempts, from 10s to 1h apart.
        pub retry: Option<Retry>,
        /// This destination's requests in flight, per instance.
        pub concurrency: Option<Slots>,
        /// Requests per second, across all instances.
        pub rate_limit: Option<Rate>,
    }
    Trigger {
        /// A table or schema.table, quoted as in SQL where needed.
        pub table: TableName,
        /// Default: all three.
        pub operations: Option<List<Operation>>,
        /// An update raises an event only if one of these changed.
        pub columns: Option<List<Text>>,
        /// A SQL condition on `old` and `new`, for all operations or for each.
        pub when: Option<When>,
        /// Only these columns are stored.
        #[serde(default, deserialize_with = "present")]
        pub include: Option<List<Text>>,
        /// These columns are never stored.
        pub exclude: Option<List<Text>>,
        /// Events with the same values in these columns go out one at a time, in order.
        pub ordered_by: Option<List<Text>>,
        /// Sends each change to its tenant's endpoints, in place of `url`.
        pub send: Option<Send>,
        /// Whether `SET LOCAL graphpg_events.skip = on` is honoured. Default: false.
        pub skippable: Option<Switch>,
    }
    Schedule {
        /// Five standard fields, or an alias such as @daily. Without it, only schedule() raises events.
        pub cron: Option<Text>,
        /// The zone that `cron` is in. Default: UTC.
        pub timezone: Option<Zone>,
        /// Goes out as `payload`.
        pub payload: Option<Json>,
        /// Whether the latest slot missed is sent late. Default: latest.
        pub catch_up: Option<CatchUp>,
    }
}

#[derive(JsonSchema)]
#[serde(untagged)]
pub(crate) enum When {
    All(Text),
    Each(Conditions),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Conditions {
    pub insert: Option<Text>,
    pub update: Option<Text>,
    pub delete: Option<Text>,
}

impl<'de> Deserialize<'de> for When {
    /// By hand, as an untagged enum would lose the errors inside it.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = When;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a condition, or one under each of insert, update and delete")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<When, E> {
                Text::deserialize(text.into_deserializer()).map(When::All)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<When, A::Error> {
                Conditions::deserialize(MapAccessDeserializer::new(map)).map(When::Each)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Send {
    /// The column that holds the tenant's id.
    pub tenant_column: Text,
    /// The message's type, in which {op} stands for the operation.
    pub event_type: Text,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retry {
    /// After this many the event is dead.
    pub max_attempts: Option<Count<1_000_000>>,
    /// The first wait, which doubles after each failure.
    pub backoff: Option<Span<0>>,
    /// The longest wait.
    pub max_backoff: Option<Span<0>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Webhooks {
    /// How long an endpoint has to answer. Default: 15s.
    pub timeout: Option<Span<1>>,
    /// Default: 15 attempts, from 10s to 10h apart.
    pub retry: Option<Retry>,
    /// Requests in flight per instance, all endpoints together. Default: 64.
    pub max_in_flight: Option<Slots>,
    /// Requests in flight per endpoint and instance.
    pub concurrency: Option<Slots>,
    /// Private ranges that endpoints may reach.
    pub allow_networks: Option<Vec<Network>>,
    /// An endpoint that has only failed for this long is disabled. Default: 5d.
    pub disable_after: Option<SpanOrNever>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Delivery {
    /// Requests in flight per instance, all triggers and schedules together. Default: 4.
    pub concurrency: Option<Slots>,
    /// Events per claim. Default: 50.
    pub batch: Option<Count<10_000>>,
    /// The longest time between two looks for work. Default: 5s.
    pub poll: Option<Span<1>>,
    /// How long a dead instance's events stay claimed. Default: 60s.
    pub lease: Option<Span<100>>,
    /// How long delivered events and messages are kept. Default: 7d.
    pub retention: Option<Span<0>>,
    /// How long dead events are kept. Default: 30d.
    pub dead_retention: Option<Span<0>>,
    /// When writers send NOTIFY. Default: auto, which is only while an instance sleeps.
    pub notify: Option<Notify>,
    /// A direct connection for LISTEN, beside a pooler.
    pub listen_url: Option<Hidden>,
    /// PEM certificates trusted in addition to the system's, relative to this file.
    pub ca_file: Option<Text>,
    /// A larger body is not sent. Default: 10MiB.
    pub max_body: Option<Size>,
    /// How long requests in flight get to finish at shutdown. Default: 25s.
    pub shutdown_grace: Option<Span<0>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Actors {
    /// Claim statements that may run at once. Default: 1.
    pub claimers: Option<Count<64>>,
    /// Threads that send requests. Default: the number of cores, at most 8.
    pub dispatcher_threads: Option<Count<256>>,
}

/// Declares a struct that also accepts the keys which only a graphpg API server uses.
macro_rules! with_api_keys {
    ($name:ident { $($own:tt)* }) => {
        with_api_keys!($name { $($own)* } type_name description omit_operations events list_field single_field connection_field foreign_keys primary_key);
    };
    ($name:ident { $($own:tt)* } $($key:ident)+) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[expect(dead_code, reason = "one file serves both programs")]
        pub(crate) struct $name {
            $($own)*
            $(
                /// For a graphpg API server.
                #[schemars(with = "Option<serde_json::Value>")]
                $key: Option<IgnoredAny>,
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
