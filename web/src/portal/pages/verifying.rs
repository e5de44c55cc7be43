//! This shows a tenant how to verify a request, with the Standard Webhooks library of each language.

use maud::{Markup, html};

use crate::parts::text::code;

const EXAMPLES: [(&str, &str); 8] = [
    (
        "JavaScript",
        r#"// npm install standardwebhooks
import { Webhook } from "standardwebhooks";

const message = new Webhook(secret).verify(rawBody, request.headers);"#,
    ),
    (
        "Python",
        "# pip install standardwebhooks
from standardwebhooks.webhooks import Webhook

message = Webhook(secret).verify(raw_body, request.headers)",
    ),
    (
        "Go",
        r#"import webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

verifier, err := webhooks.NewWebhook(secret)
if err == nil {
    err = verifier.Verify(rawBody, request.Header)
}"#,
    ),
    (
        "Ruby",
        r#"# gem install standardwebhooks
require "standardwebhooks"

message = StandardWebhooks::Webhook.new(secret).verify(raw_body, headers)"#,
    ),
    (
        "PHP",
        r"$headers = array_change_key_case(getallheaders());
$message = (new \StandardWebhooks\Webhook($secret))->verify($rawBody, $headers);",
    ),
    ("Java", "new com.standardwebhooks.Webhook(secret).verify(rawBody, headers);"),
    ("C#", "new StandardWebhooks.Webhook(secret).Verify(rawBody, headers);"),
    (
        "Rust",
        "// cargo add standardwebhooks
standardwebhooks::Webhook::new(secret)?.verify(raw_body, request.headers())?;",
    ),
];

pub(super) fn how_to_verify() -> Markup {
    html! {
        section.card.stack.narrow {
            h2 { "How to verify a request" }
            p {
                "Requests follow Standard Webhooks, which has a library for each of these languages. Give it the body "
                "exactly as it arrived, before any parsing. It fails if the request is forged or stale."
            }
            div {
                @for (index, (language, example)) in EXAMPLES.iter().enumerate() {
                    details name="language" open[index == 0] { summary { (language) } (code(example)) }
                }
                details name="language" {
                    summary { "Any other language" }
                    (code("key      = base64_decode(the secret without whsec_)
signed   = webhook-id + \".\" + webhook-timestamp + \".\" + raw_body
expected = \"v1,\" + base64_encode(hmac_sha256(key, signed))

Accept the request if one of the space-separated entries of webhook-signature equals expected, compared in \
    constant time, and webhook-timestamp is within five minutes of now."))
                }
            }
            p {
                "Answer with a 2xx status, or the message is tried again. It can also arrive twice, with the same "
                code { "webhook-id" } "."
            }
        }
    }
}
