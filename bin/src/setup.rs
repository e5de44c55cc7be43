//! A setup is all that a running instance takes from the file and from its variables.

use std::sync::Arc;

use graphpg_events_config::Config;
use graphpg_events_pg::connect::Target;

use crate::error::Error;

#[derive(Clone)]
pub(crate) struct Setup {
    pub config: Arc<Config>,
    /// There is none when there is nothing to deliver.
    pub target: Option<Target>,
    /// The tokens that come from variables, and not from the file.
    pub console_token: Option<String>,
    pub api_tokens: Option<String>,
}

impl Setup {
    /// This setup, with the next one's encryption keys too.
    pub(crate) fn with_keys_of(&self, next: &Self) -> Self {
        let mut config = Config::clone(&self.config);
        if let (Some(keys), Some(next)) = (&mut config.keys, &next.config.keys) {
            keys.0.extend(next.0.iter().cloned());
        }
        Self { config: Arc::new(config), ..self.clone() }
    }

    /// Refuses a setup that only a restart can change to.
    pub(crate) fn check_successor(&self, next: &Self) -> Result<(), Error> {
        let (old, new) = (&self.config, &next.config);
        let changed = if old.schema != new.schema {
            "events.schema"
        } else if old.listen != new.listen {
            "events.listen"
        } else if old.public.is_served
            && new.public.is_served
            && old.public.listen != new.public.listen
        {
            "events.webhooks.listen"
        } else if let (Some(old), Some(new)) = (&self.target, &next.target)
            && old.place() != new.place()
        {
            "the database in DATABASE_URL"
        } else {
            return Ok(());
        };
        Err(Error::Refused(format!(
            "{changed} has changed, which a reload cannot follow: change it back, or restart"
        )))
    }
}
