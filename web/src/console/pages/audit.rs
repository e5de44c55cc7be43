//! This page searches the audit trail.

use graphpg_events_admin::{AuditEntry, AuditSearch};
use maud::{Markup, html};

use crate::console::addresses::{self, tenant_name};
use crate::console::error::Error;
use crate::console::layout;
use crate::console::visit::Visit;
use crate::fields::link;
use crate::parts::form;
use crate::parts::frame::Page;
use crate::parts::table::{Pager, table};
use crate::parts::text::time;

const WAYS_IN: [(&str, &str); 6] = [
    ("", "Any"),
    ("console", "console"),
    ("portal", "portal"),
    ("api", "api"),
    ("command", "command"),
    ("sql", "sql"),
];

pub(in crate::console) async fn search(visit: &Visit<'_>) -> Result<Page, Error> {
    let (results, mistake) = match results(visit).await {
        Ok(results) => (results, None),
        Err(error) => (html! {}, Some(error.into_mistake()?)),
    };
    let inputs = visit.inputs(mistake.as_ref());
    let fields = html! {
        (inputs.text("Actor", "actor", "", ""))
        (inputs.select("Via", "via", &WAYS_IN))
        (inputs.text("Action", "action", "secret.reveal", ""))
        (inputs.text("Target", "target", "ep_…", ""))
        (inputs.text("Tenant", "tenant", "", ""))
        (inputs.period())
    };
    let content = html! { (form::search(fields, "Search")) (results) };
    Ok(Page::new(layout::AUDIT, "Audit trail", content).refusing(mistake.is_some()))
}

async fn results(visit: &Visit<'_>) -> Result<Markup, Error> {
    let (fields, paging) = (&visit.fields, visit.fields.paging());
    let text = |name| fields.get(name).map(String::from);
    let search = AuditSearch {
        actor: text("actor"),
        via: text("via"),
        action: text("action"),
        target: text("target"),
        // The trail outlasts a tenant, so the id is not looked up.
        tenant: fields.exact("tenant").map(Into::into),
        since: fields.time("since")?,
        until: fields.time("until")?,
    };
    let page = visit.admin.audit(&search, &paging).await?;
    let pager = Pager {
        fields,
        total: page.total(&paging, None, "row"),
        next: page.next.as_deref(),
        is_short: false,
    };
    Ok(html! {
        (table(["When", "Actor", "Action", "Tenant", "Details"], page.items.iter().map(row), "No rows match."))
        (pager.at(addresses::AUDIT))
    })
}

fn row(entry: &AuditEntry) -> [Markup; 5] {
    let only = |name, value: &str, label: &str| html! { a href=(link(addresses::AUDIT, &[(name, value)])) { (label) } };
    [
        time(entry.at),
        html! { span.wrap { (only("actor", &entry.actor, &entry.actor)) } small.wrap { "via " (entry.via) ", as the role " (entry.login) } },
        html! {
            span.wrap { (entry.action) }
            @if let Some(target) = &entry.target { small.id { (only("target", target, target)) } }
        },
        html! { @if let Some(id) = &entry.tenant_id { span.wrap { (only("tenant", id.as_str(), &tenant_name(id))) } } },
        html! {
            @let details = entry.detail_in_words();
            @if !details.is_empty() { span.muted.wrap { (details) } }
            @if let Some(shard) = &entry.shard { small { "on the shard " (shard) } }
        },
    ]
}
