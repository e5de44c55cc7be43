//! The ids of things in the outbox. Each has a type of its own, so that none can be passed for another.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use bytes::BytesMut;
use graphpg_events_pg::SqlType;
use postgres_types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

type ConversionError = Box<dyn Error + Sync + Send>;

/// Declares an id that prints, serializes and goes to PostgreSQL as its `$plain` value does.
macro_rules! id {
    ($(#[$attribute:meta])* $name:ident($inner:ty) as $plain:ty, $to_plain:expr) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl From<$plain> for $name {
            fn from(plain: $plain) -> Self {
                Self(plain.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl SqlType for $name {
            const SINGLE: Type = <$plain>::SINGLE;
            const ARRAY: Type = <$plain>::ARRAY;
        }

        impl ToSql for $name {
            fn to_sql(&self, r#type: &Type, out: &mut BytesMut) -> Result<IsNull, ConversionError> {
                $to_plain(&self.0).to_sql(r#type, out)
            }

            fn accepts(r#type: &Type) -> bool {
                <$plain as ToSql>::accepts(r#type)
            }

            to_sql_checked!();
        }

        impl FromSql<'_> for $name {
            fn from_sql(r#type: &Type, raw: &[u8]) -> Result<Self, ConversionError> {
                <$plain>::from_sql(r#type, raw).map(Self::from)
            }

            fn accepts(r#type: &Type) -> bool {
                <$plain as FromSql>::accepts(r#type)
            }
        }
    };
}

/// Declares an id that is text. It is cheap to clone.
macro_rules! text_id {
    ($(#[$attribute:meta])* $name:ident) => {
        id!($(#[$attribute])* $name(Arc<str>) as &str, <Arc<str> as AsRef<str>>::as_ref);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }
    };
}

id! {
    /// A UUID of version 7, so ids sort by the time at which their events were made.
    #[derive(Copy, Default)]
    EventId(Uuid) as Uuid, Uuid::clone
}

id! {
    /// The random number by which a lease is known.
    #[derive(Copy)]
    LeaseToken(i64) as i64, i64::clone
}

text_id! {
    /// `msg_` and 32 hexadecimal digits.
    MessageId
}

text_id! {
    /// `ep_` and 32 hexadecimal digits.
    EndpointId
}

text_id! {
    /// The application's own name for one of its customers.
    TenantId
}
