//! One destination's trouble stays its own.

mod limits;
mod locks;
mod neighbours;
mod waiting;

const DELIVERED: &str = "SELECT count(*) FROM ge.event WHERE status = 'delivered'";
