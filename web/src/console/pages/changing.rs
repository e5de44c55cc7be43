//! These pages replay and discard events. They count first, and ask.

use chrono::{SecondsFormat, Utc};
use graphpg_events_admin::text::{count, number};
use graphpg_events_admin::{Batch, Change, Filter, Obstacle, Operator, Preview, Subject};
use graphpg_events_outbox::Status;
use maud::{Markup, html};

use crate::console::addresses::EVENTS;
use crate::console::error::Error;
use crate::console::filter::typed_filter;
use crate::console::layout;
use crate::console::visit::{Visit, back};
use crate::fields::link;
use crate::parts::form::{hidden, submit};
use crate::parts::frame::{Outcome, Page};
use crate::parts::table::table;
use crate::parts::text::sentence;

const MAX_GROUPS: usize = 30;

async fn select(
    visit: &Visit<'_>,
    filter: &Filter,
    change: Change,
) -> Result<Batch<Operator>, Error> {
    let ids = Vec::from_iter(visit.fields.get("id").map(String::from));
    let mut batch = visit.admin.select(&ids, filter, |_| ()).await?;
    if change != Change::Discard && ids.is_empty() && visit.fields.get("superseded").is_none() {
        batch.leave_out_superseded().await?;
    }
    Ok(batch)
}

pub(in crate::console) async fn ask(visit: &Visit<'_>, change: Change) -> Result<Page, Error> {
    let (filter, now) = (visit.filter().await?, Utc::now());
    let batch = select(visit, &filter, change).await?;
    let preview = batch.preview(change).await?;
    let is_discard = change == Change::Discard;
    let was_checked = is_discard || batch.left_out_as(Obstacle::Superseded) > 0;
    let superseded = if was_checked { 0 } else { batch.superseded().await? };

    // The form names the exact times, so that it does not reach events that come after this count.
    let until = filter.until.map_or(now, |until| until.min(now));
    let times = [("since", filter.since), ("until", Some(until))].map(|(name, time)| {
        let time = time.map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, true));
        (name, time.unwrap_or_default())
    });
    let back = back(&visit.fields).unwrap_or(EVENTS);
    let mut fields = typed_filter(&visit.fields);
    match visit.fields.get("id") {
        Some(id) => fields.push(("id", id)),
        None => {
            fields.retain(|(name, _)| !["since", "until"].contains(name));
            fields.extend(times.iter().map(|(name, time)| (*name, time.as_str())));
        }
    }
    fields.extend(visit.fields.get("superseded").map(|value| ("superseded", value)));
    fields.push(("back", back));

    let (verb, path) =
        if is_discard { ("Discard", "/console/discard") } else { ("Replay", "/console/replay") };
    let action = format!("{verb} {}", count(preview.events, "event"));
    let form = visit.forms.post(html! {
        (hidden(&fields))
        (hidden(&[("counted", &preview.events.to_string())]))
        @if let Some(news) = status_change(visit).await? { p { (news) } }
        (groups(&preview))
        @if !preview.left_out.is_empty() { p { "The search finds " (count(batch.matched(), "event")) "." } }
        @for note in notes(&preview) { p { (note) } }
        (links_to_include(&batch, path, &fields))
        @if superseded > 0 {
            p.notice.warning {
                "This includes " (count(superseded, "superseded event")) ", and so puts an old state of a row over a newer one."
            }
        }
        @if preview.events == 0 {
            div.actions { a.button href=(back) { "Go back" } }
        } @else {
            @if is_discard { p { "A discarded event is gone for good, with its attempts." } }
            (submit(&action, is_discard, back))
        }
    });
    let title = if preview.events == 0 {
        "There is nothing to change".into()
    } else {
        format!("{action}?")
    };
    Ok(Page::new(layout::EVENTS, title, form))
}

fn groups(preview: &Preview) -> Markup {
    let rows = preview.groups.iter().take(MAX_GROUPS).map(|group| {
        [html! { (group.destination) }, html! { (group.status) }, html! { (number(group.events)) }]
    });
    html! {
        @if !preview.groups.is_empty() { (table(["Destination", "Status", "Events"], rows, "")) }
        @if preview.groups.len() > MAX_GROUPS { p.muted { "And " (preview.groups.len() - MAX_GROUPS) " more rows." } }
    }
}

/// Each asks the question anew, so that its count is always that of what the button does.
fn links_to_include(batch: &Batch<Operator>, path: &str, fields: &[(&str, &str)]) -> Markup {
    let choices = [
        (Obstacle::Delivered, ("status", "any"), "Include the delivered events"),
        (Obstacle::Superseded, ("superseded", "true"), "Include the superseded events"),
    ];
    html! {
        @for (obstacle, field, label) in choices {
            @if batch.left_out_as(obstacle) > 0 {
                p { a href=(link(path, &[fields, &[field]].concat())) { (label) } }
            }
        }
    }
}

pub(in crate::console) async fn apply(visit: &Visit<'_>, change: Change) -> Result<Outcome, Error> {
    let batch = select(visit, &visit.filter().await?, change).await?;
    let preview = batch.preview(change).await?;
    let counted = visit.fields.number("counted");
    // More may match than were counted, as when retries have died since.
    let must_ask = match counted {
        Some(counted) => preview.events > counted,
        None => change != Change::Discard && batch.superseded().await? > 0,
    };
    if must_ask {
        return Ok(ask(visit, change).await?.into());
    }
    let changed = batch.apply(change, |_| ()).await?;
    let verb = if change == Change::Discard { "Discarded" } else { "Replayed" };
    let mut receipt = vec![match (changed, preview.groups.as_slice()) {
        (0, _) => format!("{verb} nothing."),
        (_, [only]) => format!("{verb} {} of {}.", count(changed, "event"), only.destination),
        _ => format!("{verb} {}.", count(changed, "event")),
    }];
    let fewer = counted.unwrap_or(preview.events).saturating_sub(changed);
    if changed == 0
        && let Some(news) = status_change(visit).await?
    {
        receipt.push(news.into());
    } else if fewer > 0 {
        receipt.push(format!("{} had changed since the count.", count(fewer, "event")));
    }
    Ok(visit.done([receipt, notes(&preview)].concat().join(" ")))
}

/// The buttons of one event name the status that its page showed. This says what has become of it since.
async fn status_change(visit: &Visit<'_>) -> Result<Option<&'static str>, Error> {
    let (Some(id), Some(shown)) = (visit.fields.get("id"), visit.fields.get("status")) else {
        return Ok(None);
    };
    let Subject::Event(detail) = visit.admin.detail(&id.parse()?).await?.subject else {
        return Ok(None);
    };
    Ok(match detail.event.status {
        status if status.as_str() == shown => None,
        Status::Delivered if detail.event.skip_reason.is_some() => {
            Some("It was skipped meanwhile.")
        }
        Status::Delivered => Some("It was sent meanwhile, and has been delivered."),
        Status::Dead => Some("It has failed for good meanwhile."),
        Status::Pending => Some("It was replayed meanwhile."),
    })
}

fn notes(preview: &Preview) -> Vec<String> {
    preview.notes("this leaves out").iter().map(|note| sentence(note)).collect()
}
