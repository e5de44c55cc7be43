//! These pages show how to fetch: from an endpoint that does, and with `listen --from` on the customer's own computer.

use graphpg_events_admin::EndpointSummary;
use graphpg_events_admin::text::span;
use maud::{Markup, html};

use super::endpoint::tab;
use crate::parts::frame::Page;
use crate::parts::json::json;
use crate::parts::text::{copyable, shell_word};
use crate::portal::layout::ENDPOINTS;
use crate::portal::visit::Visit;
use crate::public::Error;

const ANSWER: &str = r#"{"data": [{"receipt": "rct_…", "headers": {"webhook-id": "msg_…", "webhook-timestamp": "…", "webhook-signature": "v1,…"}, "body": "{…}"}]}"#;

pub(in crate::portal) fn how_to_fetch(
    visit: &Visit<'_>,
    endpoint: &EndpointSummary,
) -> Result<Page, Error> {
    let Some(webhooks) =
        visit.admin.config().dispatcher.webhooks.as_ref().filter(|_| endpoint.fetches())
    else {
        return Err(Error::NotFound);
    };
    let url = shell_word(&format!("{}/api/v1/poll/{}", visit.origin, endpoint.id));
    let call = |body: &str| {
        format!(
            "curl {url} \\\n  -H \"authorization: Bearer $WEBHOOK_SECRET\" \\\n  -H 'content-type: application/json' \\\n  -d '{body}'"
        )
    };
    let content = html! {
        section.card.stack.narrow {
            h2 { "1. Fetch" }
            p {
                "Your program asks for its messages, so it needs no open port. Its token is the endpoint’s "
                a href=(visit.endpoint_path(&endpoint.id, "/secret")) { "signing secret" }
                ". The call answers as soon as there is a message, or with none after the wait."
            }
            (copyable("command", &call(r#"{"limit": 50, "waitSeconds": 20}"#)))
            p { "Each entry is a signed request, as a URL would have got it." }
            (json(ANSWER))
        }
        section.card.stack.narrow {
            h2 { "2. Report, and fetch again" }
            p { "In your next call, give each receipt the status that a server would have answered with." }
            (copyable("command", &call(r#"{"results": [{"receipt": "rct_…", "status": 200}]}"#)))
            p {
                "A message comes again if its status is not 2xx, or if it has no result within "
                (span(webhooks.fetch_timeout.as_secs().max(1)))
                ". So a crash loses nothing, and several programs can share the work."
            }
        }
        // The command has the session's token, which must not be on the screen unasked.
        @if visit.forms.is_some() { details { summary { "Test locally, with no code" } (listen_command(visit)) } }
    };
    Ok(tab(visit, endpoint, "Fetching", content))
}

pub(in crate::portal) fn listen(visit: &Visit<'_>) -> Result<Page, Error> {
    visit.forms()?;
    Ok(Page::new(ENDPOINTS, "Test locally", listen_command(visit)))
}

fn listen_command(visit: &Visit<'_>) -> Markup {
    let (from, token) = (shell_word(&visit.origin), shell_word(visit.token));
    html! {
        section.card.stack.narrow {
            h2 { "Get webhooks on your own computer" }
            p {
                "This command adds a temporary endpoint, and passes each of its webhooks on to your program. "
                "Put your program’s address at the end. It needs no open port, and nothing but the program graphpg-events."
            }
            (copyable("command", &format!("graphpg-events listen --from {from} --token {token} --forward-to http://localhost:3000/webhooks")))
            p.note { "The token in it acts as you for as long as this session lasts, so keep it as you would a password." }
            p {
                "It prints the secret to verify with, and then each webhook. To get one now, go to your "
                a href=(visit.root) { "endpoints" } ", open the temporary one, and send it a test."
            }
            dl.help {
                dt { code { "--type 'invoice.*'" } } dd { "Gets only some event types." }
                dt { code { "--secret whsec_…" } } dd { "Keeps the same secret from one run to the next." }
            }
        }
    }
}
