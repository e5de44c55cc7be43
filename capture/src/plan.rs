//! Deciding which triggers to install or drop, given what is there and who else is running. No I/O.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::definition::Version;

/// A trigger of the file.
pub(crate) struct Wanted {
    pub version: Version,
    /// The oid of the table that its `table` names now, if there is one.
    pub relation: Option<u32>,
}

/// A trigger in the database.
#[derive(Debug, Deserialize)]
pub(crate) struct Installed {
    #[serde(flatten)]
    pub version: Version,
    pub relation: Option<u32>,
    pub health: Health,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Health {
    Sound,
    Dropped,
    /// Someone disabled it on purpose, so it is reported and left as it is.
    Disabled,
}

/// A trigger of the file that captures nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Missing {
    pub name: String,
    pub health: Health,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    pub install: Vec<String>,
    pub drop: Vec<String>,
    /// The tables that installing and dropping will lock.
    pub tables: Vec<u32>,
    /// The triggers that we would change or drop, but that another instance uses.
    pub deferred: BTreeSet<Version>,
    pub missing: Vec<Missing>,
}

/// `in_use` is what other live instances configure, and none of that is dropped or redefined. The
/// rest is only if `may_replace` says so.
pub(crate) fn plan(
    wanted: &[Wanted],
    installed: &[Installed],
    in_use: &BTreeSet<Version>,
    may_replace: impl Fn(&Version) -> bool,
) -> Plan {
    let mut plan = Plan::default();
    for found in installed {
        if wanted.iter().any(|ours| ours.version == found.version) {
            continue;
        }
        let is_unwanted = !wanted.iter().any(|ours| ours.version.name == found.version.name);
        if in_use.contains(&found.version) {
            plan.deferred.insert(found.version.clone());
        } else if is_unwanted && may_replace(&found.version) {
            plan.drop.push(found.version.name.clone());
            plan.tables.extend(found.relation);
        }
    }
    for ours in wanted {
        let name = &ours.version.name;
        let found = installed.iter().find(|found| found.version.name == *name);
        let health = health(ours, found);
        let is_due = match found {
            Some(found) if in_use.contains(&found.version) && found.version != ours.version => {
                false
            }
            Some(found) if found.version != ours.version => {
                health == Health::Dropped || may_replace(&found.version)
            }
            _ => health == Health::Dropped,
        };
        if health != Health::Sound {
            plan.missing.push(Missing { name: name.clone(), health });
        }
        if is_due && let Some(relation) = ours.relation {
            plan.install.push(name.clone());
            plan.tables.push(relation);
            plan.tables.extend(found.and_then(|found| found.relation));
        }
    }
    plan
}

fn health(ours: &Wanted, found: Option<&Installed>) -> Health {
    let Some(found) = found else { return Health::Dropped };
    // After a rename the trigger has gone along with its table. That is the right place for it,
    // until another table takes the name.
    let name_was_taken = ours.relation.is_some() && ours.relation != found.relation;
    if found.version == ours.version && name_was_taken { Health::Dropped } else { found.health }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        Version { name: text[..1].into(), fingerprint: text[1..].into() }
    }

    fn wanted(text: &str, relation: Option<u32>) -> Wanted {
        Wanted { version: version(text), relation }
    }

    fn installed(text: &str, health: Health) -> Installed {
        Installed { version: version(text), relation: Some(1), health }
    }

    #[test]
    fn what_another_instance_uses_is_deferred() {
        let (ours, found) = (
            [wanted("a2", Some(1))],
            [installed("a1", Health::Sound), installed("b1", Health::Sound)],
        );
        let in_use = BTreeSet::from([version("a1"), version("b1")]);
        assert_eq!(
            plan(&ours, &found, &in_use, |_| true),
            Plan { deferred: in_use, ..Plan::default() }
        );

        let alone = plan(&ours, &found, &BTreeSet::new(), |_| true);
        assert_eq!((alone.install, alone.drop), (vec!["a".to_owned()], vec!["b".to_owned()]));
        assert_eq!(plan(&ours, &found, &BTreeSet::new(), |_| false), Plan::default());
    }

    #[test]
    fn a_dropped_trigger_is_put_back_and_a_disabled_one_reported() {
        let ours = [wanted("a1", Some(1)), wanted("b1", Some(1))];
        let found = [installed("a1", Health::Dropped), installed("b1", Health::Disabled)];
        let plan = plan(&ours, &found, &BTreeSet::new(), |_| false);
        assert_eq!(plan.install, ["a"]);
        assert_eq!(
            plan.missing,
            [("a", Health::Dropped), ("b", Health::Disabled)]
                .map(|(name, health)| Missing { name: name.into(), health })
        );
    }

    #[test]
    fn a_trigger_follows_its_table_until_the_name_is_taken() {
        let found = [installed("a1", Health::Sound)];
        assert_eq!(
            plan(&[wanted("a1", None)], &found, &BTreeSet::new(), |_| false),
            Plan::default()
        );
        assert_eq!(
            plan(&[wanted("a1", Some(2))], &found, &BTreeSet::new(), |_| false).install,
            ["a"]
        );
    }
}
