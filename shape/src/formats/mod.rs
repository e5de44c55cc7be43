//! Each file here writes the bodies of one format that another product defines, and their schemas.

pub(crate) mod cloudevents;
pub(crate) mod hasura;
pub(crate) mod supabase;
