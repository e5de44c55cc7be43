//! These are the parts that pages are built from. None knows the site that shows it: not its
//! addresses, its sessions or its scope.

pub(crate) mod badge;
pub(crate) mod chart;
pub(crate) mod curl;
pub(crate) mod endpoint;
pub(crate) mod endpoint_form;
pub(crate) mod event;
pub(crate) mod event_types;
pub(crate) mod filter;
pub(crate) mod form;
pub(crate) mod frame;
pub(crate) mod grace;
pub(crate) mod json;
pub(crate) mod message;
pub(crate) mod recovery;
pub(crate) mod table;
pub(crate) mod text;
