//! This finds the pool of a database, so that everything in an instance uses the same one, even across a reload.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::place::Pool;
use crate::connect::Target;

/// The pools of one instance. Each is closed when nothing uses it any more.
#[derive(Clone)]
pub struct Pools(Arc<Mutex<Registry>>);

struct Registry {
    limit: usize,
    runtime: Option<Handle>,
    by_place: HashMap<String, Weak<Pool>>,
}

impl Pools {
    /// Each pool holds up to `limit` connections. The caller's runtime drives them all, if it is in one.
    pub fn new(limit: usize) -> Self {
        let runtime = Handle::try_current().ok();
        Self(Arc::new(Mutex::new(Registry { limit, runtime, by_place: HashMap::new() })))
    }

    /// The connections over a lower limit are closed as they fall idle.
    pub fn set_limit(&self, limit: usize) {
        let mut registry = self.0.lock();
        registry.limit = limit;
        for pool in registry.by_place.values().filter_map(Weak::upgrade) {
            pool.set_limit(limit);
        }
    }

    pub(crate) fn of(&self, target: &Target) -> Arc<Pool> {
        let mut registry = self.0.lock();
        if let Some(pool) = registry.by_place.get(target.place()).and_then(Weak::upgrade) {
            return pool;
        }
        let pool = Arc::new(Pool::new(registry.limit, registry.runtime.clone()));
        registry.by_place.insert(target.place().into(), Arc::downgrade(&pool));
        pool
    }
}
