//! Bodies other than the default one.

mod batches;
mod formats;
mod import;
mod row_security;
mod transforms;
mod troubles;
