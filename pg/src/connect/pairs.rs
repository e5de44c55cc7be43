//! A connection string, its ORM parameters and a service file are all read into the same form.

/// Keys and their values, in the order in which they were written.
pub(super) type Pairs = Vec<(String, String)>;
