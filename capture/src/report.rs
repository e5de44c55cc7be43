//! Reporting the triggers that capture nothing or no longer fit, and a database that is a copy, in the metrics and in the log.

use std::collections::BTreeSet;

use graphpg_events_outbox::metric;

use crate::environment::CopiedEndpoints;
use crate::plan::{Health, Missing, Plan};
use crate::settings::CaptureSettings;
use crate::state::State;

#[derive(Default)]
pub(crate) struct Reporter {
    /// The troubles that the last report found. Each is logged only when it is new.
    logged: BTreeSet<String>,
    pub copied_endpoints: CopiedEndpoints,
}

impl Reporter {
    pub(crate) fn report(&mut self, settings: &CaptureSettings, state: &State, plan: &Plan) {
        let mut troubles = BTreeSet::new();
        for Missing { name, health } in &plan.missing {
            troubles.insert(if *health == Health::Disabled {
                format!("trigger {name} is disabled, so changes are not captured: run ALTER TABLE … ENABLE TRIGGER")
            } else {
                format!("trigger {name} was dropped, so changes are not captured until it is installed again")
            });
        }
        let mut broken = 0;
        for installed in &state.installed {
            let name = &installed.version.name;
            if let Some(problem) = &installed.broken
                && settings.triggers.iter().any(|trigger| trigger.name == *name)
            {
                broken += 1;
                troubles.insert(format!("trigger {name} is broken: {problem}"));
            }
        }
        if state.schema.as_ref().is_some_and(|schema| schema.has_loose_rights) {
            troubles.insert("the schema has loose rights, so every role may call its functions: apply the DDL that `graphpg-events sql` prints".into());
        }

        troubles.extend(self.copied_endpoints.warning());

        metrics::gauge!(metric::ENDPOINTS_COPIED, metric::of_outbox())
            .set(self.copied_endpoints.0 as f64);
        metrics::gauge!(metric::TRIGGERS_MISSING, metric::of_outbox())
            .set(plan.missing.len() as f64);
        metrics::gauge!(metric::TRIGGERS_BROKEN, metric::of_outbox()).set(broken);
        for trouble in troubles.difference(&self.logged) {
            tracing::error!("{trouble}");
        }
        self.logged = troubles;
    }
}
