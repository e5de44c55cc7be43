//! These pages replay and discard events. They count first, and ask.

use chrono::{SecondsFormat, Utc};
use graphpg_events_admin::text::{count, number};
use graphpg_events_admin::{Batch, Change, Filter, Operator, Preview};
use maud::html;

use crate::console::addresses::EVENTS;
use crate::console::error::Error;
use crate::console::filter::{filter, typed_filter};
use crate::console::layout;
use crate::console::visit::Visit;
use crate::console::visit::back;
use crate::parts::form::{hidden, submit};
use crate::parts::frame::{Outcome, Page};
use crate::parts::table::table;
use crate::parts::text::sentence;

const MOST_GROUPS: usize = 30;

async fn select<'a>(visit: &Visit<'a>, filter: &Filter) -> Result<Batch<Operator>, Error> {
    let ids = Vec::from_iter(visit.fields.get("id").map(String::from));
    visit.admin.check_filter(filter).await?;
    Ok(visit.admin.select(&ids, filter, |_| ()).await?)
}

pub(in crate::console) async fn ask(visit: &Visit<'_>, change: Change) -> Result<Page, Error> {
    let (filter, now) = (filter(&visit.fields)?, Utc::now());
    let batch = select(visit, &filter).await?;
    let preview = batch.preview(change).await?;
    let is_discard = change == Change::Discard;
    let superseded = if is_discard { 0 } else { batch.superseded().await?.len() as u64 };

    // The form names the exact times, so that it does not reach events that come after this count.
    let times = [
        ("since", filter.since),
        ("until", Some(filter.until.map_or(now, |until| until.min(now)))),
    ]
    .map(|(name, time)| {
        (
            name,
            time.map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, true)).unwrap_or_default(),
        )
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
    let counted = batch.size().to_string();
    fields.extend([("back", back), ("counted", &counted)]);

    let action = format!(
        "{} {}",
        if is_discard { "Discard" } else { "Replay" },
        count(preview.events, "event")
    );
    let groups = preview.groups.iter().take(MOST_GROUPS);
    let rows = groups.map(|group| {
        [html! { (group.destination) }, html! { (group.status) }, html! { (number(group.events)) }]
    });
    let form = visit.forms.post(html! {
        (hidden(&fields))
        @if !preview.groups.is_empty() { (table(["Destination", "Status", "Events"], rows, "")) }
        @if preview.groups.len() > MOST_GROUPS { p.muted { "And " (preview.groups.len() - MOST_GROUPS) " more rows." } }
        @for note in notes(&preview) { p { (note) } }
        @if is_discard { p { "A discarded event is gone for good, with its attempts." } }
        @if superseded > 0 {
            div.choices {
                label {
                    input type="checkbox" name="skip_superseded" value="true" checked;
                    "Leave out " (count(superseded, "event")) " whose key has delivered a later one"
                }
            }
        }
        @if preview.events == 0 { div.actions { a.button href=(back) { "Go back" } } } @else { (submit(&action, is_discard, back)) }
    });
    Ok(Page::new(
        layout::EVENTS,
        if preview.events == 0 {
            "There is nothing to change".into()
        } else {
            format!("{action}?")
        },
        form,
    ))
}

pub(in crate::console) async fn apply(visit: &Visit<'_>, change: Change) -> Result<Outcome, Error> {
    let mut batch = select(visit, &filter(&visit.fields)?).await?;
    let superseded =
        if change == Change::Discard { Default::default() } else { batch.superseded().await? };
    // More may match than were counted, as when retries have died since.
    let must_ask = match visit.fields.get("counted").and_then(|counted| counted.parse().ok()) {
        Some(counted) => batch.size() > counted,
        None => !superseded.is_empty(),
    };
    if must_ask {
        return Ok(ask(visit, change).await?.into());
    }
    if visit.fields.get("skip_superseded").is_some() {
        batch.leave_out(&superseded);
    }
    let preview = batch.preview(change).await?;
    let changed = batch.apply(change, |_| ()).await?;
    let verb = if change == Change::Discard { "Discarded" } else { "Replayed" };
    let done = match (changed, preview.groups.as_slice()) {
        (0, _) => format!("{verb} nothing."),
        (_, [only]) => format!("{verb} {} of {}.", count(changed, "event"), only.destination),
        _ => format!("{verb} {}.", count(changed, "event")),
    };
    Ok(visit.done([vec![done], notes(&preview)].concat().join(" ")))
}

/// What the count alone would hide.
fn notes(preview: &Preview) -> Vec<String> {
    let left_out = preview.left_out.iter();
    let mut notes = Vec::from_iter(left_out.map(|(obstacle, events)| {
        sentence(&format!("this leaves out {}", obstacle.describe(*events)))
    }));
    if preview.paused > 0 {
        notes.push(format!(
            "{} will wait, as the destination is paused.",
            count(preview.paused, "event")
        ));
    }
    notes
}
