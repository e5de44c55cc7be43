//! Bodies other than the default one.

mod batches;
mod formats;
mod import;
mod transforms;
