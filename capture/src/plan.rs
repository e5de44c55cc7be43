//! Which triggers to install or drop, given what is there and who else is running.

use std::collections::BTreeSet;

/// A trigger's name and fingerprint.
pub(crate) type Version = (String, String);

pub(crate) struct Wanted {
    pub version: Version,
    /// The table that its `table` names now, if any.
    pub relation: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Installed {
    pub version: Version,
    pub relation: Option<u32>,
    pub health: Health,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Health {
    Sound,
    Dropped,
    /// Someone meant that, so it is reported and left.
    Disabled,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    pub install: Vec<String>,
    pub drop: Vec<String>,
    /// The tables that installing and dropping will lock.
    pub tables: Vec<u32>,
    /// Not as we want them, but in use.
    pub deferred: BTreeSet<Version>,
    /// Ours, and capturing nothing.
    pub missing: Vec<(String, Health)>,
}

/// `in_use` is what other live instances configure. Nothing else is dropped or redefined unless
/// `may_replace` says so.
pub(crate) fn plan(
    wanted: &[Wanted],
    installed: &[Installed],
    in_use: &BTreeSet<Version>,
    may_replace: impl Fn(&Version) -> bool,
) -> Plan {
    let mut plan = Plan::default();
    let mut replaceable = |found: &Installed| {
        let is_in_use = in_use.contains(&found.version);
        if is_in_use {
            plan.deferred.insert(found.version.clone());
        }
        !is_in_use && may_replace(&found.version)
    };
    let (mut install, mut drop, mut missing) = (Vec::new(), Vec::new(), Vec::new());
    let mut tables = Vec::new();

    for found in installed {
        if !wanted.iter().any(|ours| ours.version.0 == found.version.0) && replaceable(found) {
            drop.push(found.version.0.clone());
            tables.extend(found.relation);
        }
    }
    for ours in wanted {
        let name = &ours.version.0;
        let found = installed.iter().find(|found| found.version.0 == *name);
        // After a rename the trigger has gone with its table, and is right there until another takes the name.
        let was_replaced =
            |found: &Installed| ours.relation.is_some() && ours.relation != found.relation;
        let (health, is_due) = match found {
            None => (Health::Dropped, true),
            Some(found) if found.version != ours.version => (
                found.health,
                replaceable(found)
                    || (found.health == Health::Dropped && !in_use.contains(&found.version)),
            ),
            Some(found) if found.health == Health::Dropped || was_replaced(found) => {
                (Health::Dropped, true)
            }
            Some(found) => (found.health, false),
        };
        if health != Health::Sound {
            missing.push((name.clone(), health));
        }
        if is_due && ours.relation.is_some() {
            install.push(name.clone());
            tables.extend(ours.relation.into_iter().chain(found.and_then(|found| found.relation)));
        }
    }
    Plan { install, drop, tables, missing, ..plan }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        (text[..1].into(), text[1..].into())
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
        assert_eq!(plan.missing, [("a".into(), Health::Dropped), ("b".into(), Health::Disabled)]);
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
