//! These pages reveal and rotate an endpoint's secret.

use std::time::Duration;

use graphpg_events_admin::EndpointSummary;
use maud::{Markup, html};

use super::endpoint::tab;
use super::verifying::how_to_verify;
use crate::parts::form::submit;
use crate::parts::frame::{Outcome, Page};
use crate::parts::grace;
use crate::parts::text::{code, copyable};
use crate::portal::visit::Visit;
use crate::public::Error;

/// For how many seconds the old secret may go on signing.
const GRACES: [(&str, &str); 4] = [
    ("86400", "For 24 hours"),
    ("604800", "For 7 days"),
    ("3600", "For 1 hour"),
    ("0", "Not at all, because it has leaked"),
];

pub(in crate::portal) async fn show(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
    is_revealed: bool,
) -> Result<Page, Error> {
    let end_at = visit.forms.is_some().then(|| visit.endpoint_path(&endpoint.id, "/end-grace"));
    let content = html! {
        div.narrow { (grace::notice(visit.admin, &endpoint.id, end_at).await?) }
        section.card.stack.narrow {
            h2 { "Signing secret" }
            p { "Every request is signed with this secret, so that your server can tell that it comes from us." }
            @if endpoint.fetches() { p { "It is also the token with which your program fetches." } }
            @if visit.forms.is_some() {
                (secret(visit, endpoint, is_revealed).await?)
            } @else {
                p.muted { "A read-only session cannot see it." }
            }
        }
        (how_to_verify(visit.admin.config(), endpoint))
    };
    Ok(tab(visit, endpoint, "Signing", content))
}

/// The secret is not in the page until it is asked for.
async fn secret(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
    is_revealed: bool,
) -> Result<Markup, Error> {
    let path = |rest| visit.endpoint_path(&endpoint.id, rest);
    let rotate = html! { a.button href=(path("/rotate")) { "Rotate" } };
    if !is_revealed {
        return Ok(html! {
            (code(&"•".repeat(24)))
            div.actions { a.button.primary href=(path("/secret?reveal=true")) { "Reveal" } (rotate) }
        });
    }
    let secret = visit.admin.reveal_secret(&endpoint.id).await?;
    Ok(html! {
        (copyable("secret", &secret))
        // Only the libraries of Standard Webhooks decode a secret.
        @if endpoint.signature.is_none() && !secret.starts_with("whsec_") {
            p.note { "This secret is the key itself. A library needs it encoded as base64." }
        }
        div.actions { a.button href=(path("/secret")) { "Hide" } (rotate) }
    })
}

pub(in crate::portal) fn confirm_rotating(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Page, Error> {
    let form = visit.forms()?.post(html! {
        h2 { "Rotate the secret?" }
        p {
            "The endpoint gets a new secret. While the old one signs too, "
            // Most schemes have room for one signature, which the old secret then makes.
            @if endpoint.signature.is_some() { "have your server accept both." } @else { "your server may verify with either." }
        }
        (visit.inputs(None).select("The old secret goes on signing", "grace", &GRACES))
        (submit("Rotate secret", false, &visit.endpoint_path(&endpoint.id, "/secret")))
    });
    Ok(tab(visit, endpoint, "Signing", form))
}

pub(in crate::portal) async fn rotate(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    let Some(seconds) = visit.fields.get("grace").and_then(|seconds| seconds.parse::<u32>().ok())
    else {
        return Err(Error::invalid("grace", "is not one of the choices"));
    };
    visit
        .admin
        .rotate_endpoint_secret(&endpoint.id, Duration::from_secs(seconds.into()), None)
        .await?;
    Ok(Outcome::Done {
        go_to: visit.endpoint_path(&endpoint.id, "/secret?reveal=true"),
        receipt: "This is the new secret. Give it to your server.".into(),
    })
}

pub(in crate::portal) fn confirm_ending_grace(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Page, Error> {
    let form = grace::question(visit.forms()?, &visit.endpoint_path(&endpoint.id, "/secret"));
    Ok(tab(visit, endpoint, "Signing", form))
}

pub(in crate::portal) async fn end_grace(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Outcome, Error> {
    Ok(grace::end(visit.admin, &endpoint.id, visit.endpoint_path(&endpoint.id, "/secret")).await?)
}
