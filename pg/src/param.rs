//! Each parameter knows its PostgreSQL type, so a statement needs no name and no round trip to
//! prepare it. That matters because named statements break behind a transaction pooler.

use chrono::{DateTime, Utc};
use postgres_types::{ToSql, Type};
use uuid::Uuid;

/// The PostgreSQL type that a Rust type is sent as.
pub trait SqlType {
    const SINGLE: Type;
    const ARRAY: Type;
}

impl<T: SqlType> SqlType for Option<T> {
    const SINGLE: Type = T::SINGLE;
    const ARRAY: Type = T::ARRAY;
}

impl<T: SqlType + ?Sized> SqlType for &T {
    const SINGLE: Type = T::SINGLE;
    const ARRAY: Type = T::ARRAY;
}

/// PostgreSQL has one array type for any number of dimensions.
impl<T: SqlType> SqlType for Vec<T> {
    const SINGLE: Type = T::ARRAY;
    const ARRAY: Type = T::ARRAY;
}

/// A statement's parameter.
pub trait Param: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

impl<T: SqlType + ToSql + Sync> Param for T {
    fn sql_type(&self) -> Type {
        T::SINGLE
    }
}

/// Implements [`SqlType`] for each line of the form `Rust type => single type, array type;`.
macro_rules! sql_types {
    ($($rust:ty => $single:ident, $array:ident;)*) => {$(
        impl SqlType for $rust {
            const SINGLE: Type = Type::$single;
            const ARRAY: Type = Type::$array;
        }
    )*};
}

sql_types! {
    bool => BOOL, BOOL_ARRAY;
    i32 => INT4, INT4_ARRAY;
    i64 => INT8, INT8_ARRAY;
    u32 => OID, OID_ARRAY;
    f64 => FLOAT8, FLOAT8_ARRAY;
    str => TEXT, TEXT_ARRAY;
    String => TEXT, TEXT_ARRAY;
    [u8] => BYTEA, BYTEA_ARRAY;
    Uuid => UUID, UUID_ARRAY;
    DateTime<Utc> => TIMESTAMPTZ, TIMESTAMPTZ_ARRAY;
    serde_json::Value => JSONB, JSONB_ARRAY;
}
