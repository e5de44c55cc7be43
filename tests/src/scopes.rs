//! A tenant's scope reaches that tenant's events, messages and endpoints, and nothing else. These
//! tests call the `admin` crate directly.

use std::sync::Arc;
use std::time::Duration;

use graphpg_events_admin::{
    Admin, Change, EndpointSearch, Error, Filter, NewMessage, Operator, Recovery, Tenant,
};
use graphpg_events_client::{EndpointPatch, NewEndpoint};
use graphpg_events_config::{Config, Secrets};
use graphpg_events_outbox::{EndpointId, Status, WEBHOOKS};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;

use crate::support::*;

/// This name needs quoting in SQL, and holds the placeholder for the schema.
const ACME: &str = r"o'acme \ @schema@";

/// The ids of a tenant's one endpoint, one message and one event.
struct Owned {
    endpoint: String,
    message: String,
    event: String,
}

/// Two tenants and the trigger `t` each have one dead event.
struct Outbox {
    world: World,
    operator: Admin<Operator>,
    acme: Admin<Tenant>,
    own: Owned,
    rivals: Owned,
    row_change: String,
}

impl Outbox {
    fn new() -> Self {
        let world = World::new();
        world.configure("triggers: { t: { table: t, TO } }, webhooks: { max_endpoints: 2 }").once();
        let file = world.directory.path().join("graphpg.yaml");
        let config = Config::load(&file, Secrets::Unneeded).unwrap();
        let target = Target::parse(&world.url, &|_| None).unwrap();
        let operator = Admin::operator(Database::new(target, &config.schema, 2), Arc::new(config));

        let acme = operator.for_tenant(ACME.into());
        let own = populate(&world, &acme);
        let rivals = populate(&world, &operator.for_tenant("rival".into()));
        world.insert(1);
        world.sql("UPDATE ge.event SET status = 'dead', attempts = 1");
        let row_change = world.sql("SELECT id FROM ge.event WHERE trigger_name = 't'");
        Self { world, operator, acme, own, rivals, row_change }
    }

    /// The ids of the events that acme is shown.
    fn listed(&self, filter: &Filter) -> Vec<String> {
        let events = block_on(self.acme.events(filter, None, 100, |_| ())).unwrap().items;
        events.iter().map(|event| event.id.to_string()).collect()
    }

    fn change(&self, change: Change, ids: &[String], filter: &Filter) -> Result<u64, Error> {
        block_on(async { self.acme.select(ids, filter, |_| ()).await?.apply(change, |_| ()).await })
    }

    /// Every row that is not acme's, as text.
    fn rows_of_others(&self) -> String {
        let Owned { endpoint, message, event } = &self.own;
        self.world.sql(&format!(
            "SELECT e::text FROM ge.event e WHERE id <> '{event}'
             UNION ALL SELECT m::text FROM ge.message m WHERE id <> '{message}'
             UNION ALL SELECT p::text FROM ge.endpoint p WHERE id <> '{endpoint}' ORDER BY 1"
        ))
    }

    /// The errors of every call with which acme can name one of these ids.
    fn refusals(&self, Owned { endpoint, message, event }: &Owned) -> Vec<String> {
        let (acme, all) = (&self.acme, Filter::default());
        let mut errors = Vec::new();
        for id in [event, message, &self.row_change] {
            errors.push(block_on(acme.detail(&id.parse().unwrap())).unwrap_err());
            for change in [Change::Replay, Change::Discard] {
                errors.push(self.change(change, std::slice::from_ref(id), &all).unwrap_err());
            }
        }
        for filter in [of_endpoint(endpoint), of_message(message)] {
            errors.push(block_on(acme.check_filter(&filter)).unwrap_err());
        }
        let id = EndpointId::from(endpoint.as_str());
        let disable = EndpointPatch::default().enabled(false);
        errors.extend([
            block_on(acme.update_endpoint(&id, &disable)).unwrap_err(),
            block_on(acme.enable_endpoint(&id)).unwrap_err(),
            block_on(acme.rotate_endpoint_secret(&id, Duration::ZERO, None)).unwrap_err(),
            block_on(acme.recover(&id, Recovery::default())).unwrap_err(),
            block_on(acme.delete_endpoint(&id)).unwrap_err(),
        ]);
        errors.iter().map(|error| format!("{error} {error:?}")).collect()
    }
}

fn populate(world: &World, tenant: &Admin<Tenant>) -> Owned {
    let new = NewEndpoint::new(&world.receiver.url);
    let endpoint = block_on(tenant.create_endpoint(&new)).unwrap().id;
    let payload = serde_json::value::to_raw_value(&1).unwrap();
    let message = block_on(tenant.send(&NewMessage {
        traceparent: None,
        event_type: "e",
        payload: &payload,
        idempotency_key: None,
        channels: Vec::new(),
        ordering_key: None,
        debounce: None,
        deliver_at: None,
        tags: Vec::new(),
    }))
    .unwrap()
    .message_id;
    let event = world.sql(&format!("SELECT id FROM ge.event WHERE message_id = '{message}'"));
    Owned { endpoint, message, event }
}

fn of_endpoint(id: &str) -> Filter {
    Filter { endpoint: Some(id.into()), ..Filter::default() }
}

fn of_message(id: &str) -> Filter {
    Filter { message: Some(id.into()), ..Filter::default() }
}

fn of_trigger(name: &str) -> Filter {
    Filter { trigger: Some(name.into()), ..Filter::default() }
}

fn dead() -> Filter {
    Filter { status: Some(Status::Dead), ..Filter::default() }
}

#[test]
fn a_tenant_lists_and_sees_only_its_own() {
    let outbox = Outbox::new();
    let Outbox { operator, acme, own, rivals, .. } = &outbox;
    assert_eq!(block_on(operator.events(&dead(), None, 100, |_| ())).unwrap().items.len(), 3);
    for filter in [
        Filter::default(),
        dead(),
        of_trigger(WEBHOOKS),
        of_endpoint(&own.endpoint),
        of_message(&own.message),
    ] {
        block_on(acme.check_filter(&filter)).unwrap();
        assert_eq!(outbox.listed(&filter), [own.event.as_str()], "{filter:?}");
    }
    for id in [&own.event, &own.message] {
        let detail = block_on(acme.detail(&id.parse().unwrap())).unwrap();
        assert_eq!(serde_json::to_value(detail).unwrap()["tenant_id"], ACME);
    }

    let messages =
        block_on(acme.messages(&Filter::default(), &graphpg_events_admin::Paging::first(100)))
            .unwrap()
            .items;
    assert_eq!(Vec::from_iter(messages.iter().map(|message| message.id.as_str())), [&own.message]);
    let endpoints = block_on(acme.endpoints(&EndpointSearch::default())).unwrap();
    assert_eq!(Vec::from_iter(endpoints.iter().map(|found| found.id.as_str())), [&own.endpoint]);
    let search = EndpointSearch { id: Some(rivals.endpoint.as_str().into()), ..Default::default() };
    assert!(block_on(acme.endpoints(&search)).unwrap().is_empty());
}

#[test]
fn a_filter_cannot_widen_a_scope() {
    let outbox = Outbox::new();
    let before = outbox.rows_of_others();
    for filter in [
        Filter { tenant: Some("rival".into()), ..Filter::default() },
        of_endpoint(&outbox.rivals.endpoint),
        of_message(&outbox.rivals.message),
        of_trigger("t"),
    ] {
        assert_eq!(
            block_on(outbox.operator.events(&filter, None, 100, |_| ())).unwrap().items.len(),
            1,
            "{filter:?}"
        );
        assert!(outbox.listed(&filter).is_empty(), "{filter:?}");
        for change in [Change::Replay, Change::Discard] {
            assert_eq!(outbox.change(change, &[], &filter).unwrap(), 0, "{filter:?}");
        }
    }
    assert_eq!(outbox.rows_of_others(), before);

    // The names of the operator's triggers are not a tenant's to learn.
    let error = block_on(outbox.acme.check_filter(&of_trigger("t"))).unwrap_err();
    assert_eq!(error.to_string(), "no trigger or schedule is named `t`: there are _webhooks");
}

#[test]
fn a_tenant_replays_and_discards_only_its_own() {
    let outbox = Outbox::new();
    let before = outbox.rows_of_others();
    assert_eq!(outbox.change(Change::Replay, &[], &dead()).unwrap(), 1);
    let pending = outbox.world.sql("SELECT id FROM ge.event WHERE status = 'pending'");
    assert_eq!(pending, outbox.own.event);
    for id in [&outbox.own.event, &outbox.own.message] {
        let replayed = outbox.change(Change::Replay, std::slice::from_ref(id), &Filter::default());
        assert_eq!(replayed.unwrap(), 1);
    }
    assert_eq!(outbox.change(Change::Discard, &[], &of_trigger(WEBHOOKS)).unwrap(), 1);
    assert_eq!(outbox.rows_of_others(), before);
}

#[test]
fn the_id_of_another_gets_the_error_of_one_that_does_not_exist() {
    let outbox = Outbox::new();
    let before = outbox.rows_of_others();
    let while_they_exist = outbox.refusals(&outbox.rivals);
    assert_eq!(outbox.rows_of_others(), before);

    outbox.world.sql(
        "DELETE FROM ge.endpoint WHERE tenant_id = 'rival'; DELETE FROM ge.message WHERE tenant_id = 'rival';
         DELETE FROM ge.event WHERE trigger_name = 't'",
    );
    assert_eq!(outbox.rows_of_others(), "");
    assert_eq!(outbox.refusals(&outbox.rivals), while_they_exist);
}

#[test]
fn the_events_of_a_deleted_endpoint_stay_its_tenants() {
    let outbox = Outbox::new();
    let (id, filter) = (outbox.own.endpoint.as_str(), of_endpoint(&outbox.own.endpoint));
    block_on(outbox.acme.delete_endpoint(&id.into())).unwrap();
    block_on(outbox.acme.check_filter(&filter)).unwrap();
    assert_eq!(outbox.listed(&Filter::default()), [outbox.own.event.as_str()]);

    let rival = outbox.operator.for_tenant("rival".into());
    assert!(matches!(block_on(rival.check_filter(&filter)), Err(Error::UnknownEndpoint(_))));
}

#[test]
fn the_limits_of_a_portal_token_come_with_its_scope() {
    let Outbox { world, operator, acme, own, .. } = &Outbox::new();
    let (itself, id) = (operator.self_service(ACME.into()), own.endpoint.as_str().into());
    let message = own.message.as_str().into();

    // The count starts again each minute, so no fixed number of calls is sure to pass the limit.
    eventually("the limit on actions", || {
        matches!(block_on(itself.resend(&id, &message)), Err(Error::TooManyActions(30)))
    });
    for _ in 0..40 {
        block_on(acme.on_its_behalf().recover(&id, Recovery::default())).unwrap();
    }

    let new = NewEndpoint::new(&world.receiver.url);
    assert!(matches!(block_on(itself.create_endpoint(&new)), Err(Error::TokensRevoked)));
    block_on(acme.portal_token(Duration::from_secs(3600), false, None)).unwrap();
    block_on(itself.create_endpoint(&new)).unwrap();
    assert!(matches!(block_on(itself.create_endpoint(&new)), Err(Error::TooManyEndpoints(2))));
    block_on(acme.create_endpoint(&new)).unwrap();
    block_on(acme.on_its_behalf().create_endpoint(&new)).unwrap();
}

#[test]
fn only_the_operator_reads_errors_as_they_are_stored() {
    let Outbox { world, operator, acme, own, .. } = &Outbox::new();
    world.sql(
        "UPDATE ge.endpoint SET enabled = false, disabled_reason = 'salaries';
         UPDATE ge.event SET attempted_at = now(), last_error = 'the transform failed: salaries'",
    );
    let tells = |read: &dyn std::fmt::Debug| format!("{read:?}").contains("salaries");
    assert!(tells(&block_on(acme.endpoint(&own.endpoint)).unwrap()));
    assert!(tells(&block_on(acme.detail(&own.message.parse().unwrap())).unwrap()));

    for itself in [operator.self_service(ACME.into()), acme.on_its_behalf()] {
        let message = block_on(itself.message(&own.message)).unwrap();
        assert!(!tells(&block_on(itself.endpoint(&own.endpoint)).unwrap()));
        assert!(!tells(&block_on(itself.message_detail(&message)).unwrap()));
    }
}

#[test]
fn the_stored_code_decides_what_a_tenant_reads_of_an_error() {
    let Outbox { world, operator, own, .. } = &Outbox::new();
    let itself = operator.self_service(ACME.into());
    let message = block_on(itself.message(&own.message)).unwrap();
    let reads_the_text =
        || format!("{:?}", block_on(itself.message_detail(&message)).unwrap()).contains("reworded");
    for (code, is_shown) in [("timeout", true), ("internal", false), ("unknown", false)] {
        world.sql(&format!(
            "DELETE FROM ge.earlier_attempt;
             UPDATE ge.event SET attempted_at = now(), last_error = 'reworded', error_code = '{code}'"
        ));
        assert_eq!(reads_the_text(), is_shown, "{code}");
        // This moves the attempt into the history, and its code must go with it.
        world.sql("SELECT ge.end_events(ARRAY(SELECT id FROM ge.event), 'the endpoint was deleted', 'endpoint_deleted')");
        assert_eq!(reads_the_text(), is_shown, "{code}");
    }
}
