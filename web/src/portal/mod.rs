//! The portal is the web site on which a tenant looks after its own endpoints. A page gets only a
//! `Visit`, whose handle reaches nothing of another tenant's.

mod layout;
mod pages;
mod routes;
mod session;
mod theme;
mod visit;

pub(crate) use routes::routes;
