//! What a server answers with can be replaced while it runs. A request keeps what it started with.

use std::rc::Rc;
use std::sync::Arc;

use actix_web::dev::{Extensions, ServiceRequest};
use actix_web::web::Data;
use parking_lot::RwLock;

pub struct Replaceable<T>(Arc<RwLock<Option<Arc<T>>>>);

impl<T> Clone for Replaceable<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Replaceable<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: 'static> Replaceable<T> {
    pub fn set(&self, value: Option<T>) {
        *self.0.write() = value.map(Arc::new);
    }

    pub fn get(&self) -> Option<Arc<T>> {
        self.0.read().clone()
    }

    /// Lets the request's handler take the value as its `Data`, if there is one.
    pub(crate) fn attach(&self, request: &mut ServiceRequest) {
        if let Some(value) = self.get() {
            let mut extensions = Extensions::new();
            extensions.insert(Data::from(value));
            request.add_data_container(Rc::new(extensions));
        }
    }
}
