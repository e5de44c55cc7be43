//! Parameters that know their PostgreSQL type, so that a statement needs no name and no round
//! trip to prepare it. Named statements break behind a transaction pooler.

use chrono::{DateTime, Utc};
use postgres_types::{ToSql, Type};
use uuid::Uuid;

pub trait Param: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

macro_rules! params {
    ($($rust:ty => $single:ident, $array:ident;)*) => {$(
        params!(@one $rust => $single);
        params!(@one Option<$rust> => $single);
        params!(@one Vec<$rust> => $array);
        params!(@one Vec<Option<$rust>> => $array);
        params!(@one Option<Vec<$rust>> => $array);
    )*};
    (@one $rust:ty => $sql:ident) => {
        impl Param for $rust {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        }
    };
}

params! {
    bool => BOOL, BOOL_ARRAY;
    i32 => INT4, INT4_ARRAY;
    i64 => INT8, INT8_ARRAY;
    u32 => OID, OID_ARRAY;
    f64 => FLOAT8, FLOAT8_ARRAY;
    &str => TEXT, TEXT_ARRAY;
    String => TEXT, TEXT_ARRAY;
    Uuid => UUID, UUID_ARRAY;
    DateTime<Utc> => TIMESTAMPTZ, TIMESTAMPTZ_ARRAY;
    serde_json::Value => JSONB, JSONB_ARRAY;
}
