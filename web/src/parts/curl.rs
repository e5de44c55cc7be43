//! This part shows a request as a shell command. The command signs it with a secret from the user's own environment, so
//! the page holds neither a secret nor a signature, and a copy never expires.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use graphpg_events_admin::{BodyRequest, is_invisible};
use maud::{Markup, html};

use crate::parts::json::LONGEST_JSON;
use crate::parts::text::{copyable, shell_word};

/// Without a `url`, or with one that cannot be called as it is shown, the command takes that from the environment too.
pub(crate) fn curl(request: &BodyRequest, url: Option<&str>) -> Markup {
    let url = url.filter(|url| url.starts_with("http") && !url.contains("//***@") && is_plain(url));
    html! {
        @if request.text.len() <= LONGEST_JSON {
            details {
                summary { "As a curl command" }
                div.stack {
                    p.note {
                        "Set " code { "WEBHOOK_SECRET" } " to the whsec_ secret"
                        @if url.is_none() { ", and " code { "WEBHOOK_URL" } " to where it should go" }
                        ". The command signs the body by Standard Webhooks, and sends no other headers."
                    }
                    (copyable("command", &command(request, url)))
                }
            }
        }
    }
}

/// A terminal would act on a control character that is pasted, even between quotes.
fn is_plain(text: &str) -> bool {
    !text.contains(|character: char| character.is_control() || is_invisible(character))
}

fn command(
    BodyRequest { method, content_type, webhook_id, text }: &BodyRequest,
    url: Option<&str>,
) -> String {
    let print_body = if is_plain(text) {
        format!("printf %s {}", shell_word(text))
    } else {
        format!("echo {} | openssl base64 -d -A", STANDARD.encode(text))
    };
    let url = url.map_or(r#""${WEBHOOK_URL:?}""#.into(), shell_word);
    let (method, id) = (shell_word(method), shell_word(webhook_id));
    let content_type =
        shell_word(&format!("content-type: {}", content_type.replace(char::is_control, "")));
    format!(
        r#"(
  body() {{ {print_body}; }}
  id={id} now=$(date +%s) secret=${{WEBHOOK_SECRET:?}}
  key=$(echo "${{secret#whsec_}}" | openssl base64 -d -A | od -An -v -tx1 | tr -d ' \n')
  signature=$({{ printf %s "$id.$now."; body; }} |
    openssl dgst -sha256 -mac HMAC -macopt "hexkey:$key" -binary | openssl base64 -A)
  body | curl --globoff -i -X {method} {url} -H {content_type} \
    -H "webhook-id: $id" -H "webhook-timestamp: $now" -H "webhook-signature: v1,$signature" --data-binary @-
)"#
    )
}
