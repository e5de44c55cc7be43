//! These are the portal's pages, and the actions of their forms.

pub(super) mod activity;
pub(super) mod catalogue;
pub(super) mod endpoint;
pub(super) mod endpoints;
pub(super) mod fetching;
pub(super) mod filter;
pub(super) mod message;
pub(super) mod messages;
mod scheme_examples;
pub(super) mod secret;
pub(super) mod sending;
pub(super) mod settings;
mod verifying;
