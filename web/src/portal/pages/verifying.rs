//! This shows a tenant how to verify a request, by its endpoint's signature scheme, or else with the Standard Webhooks
//! library of each language.

use graphpg_events_admin::EndpointSummary;
use graphpg_events_config::Config;
use graphpg_events_signer::Scheme;
use maud::{Markup, html};

use super::scheme_examples::examples;
use crate::parts::text::copyable;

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

const WITHOUT_A_LIBRARY: (&str, &str) = (
    "Any other language",
    "key      = base64_decode(the secret without whsec_)
signed   = webhook-id + \".\" + webhook-timestamp + \".\" + raw_body
expected = \"v1,\" + base64_encode(hmac_sha256(key, signed))

Accept the request if one of the space-separated entries of webhook-signature equals expected, compared in \
    constant time, and webhook-timestamp is within five minutes of now.",
);

pub(super) fn how_to_verify(config: &Config, endpoint: &EndpointSummary) -> Markup {
    let webhooks = config.dispatcher.webhooks.as_ref();
    let scheme = endpoint.signature.as_ref().and_then(|name| webhooks?.schemes.get(name));
    html! {
        section.card.stack.narrow {
            h2 { "How to verify a request" }
            @match scheme {
                Some(scheme) => (by_scheme(scheme)),
                None => (by_standard()),
            }
            p {
                "Answer with a 2xx status, or the message is tried again. It can also arrive twice, with the same "
                code { "webhook-id" } "."
            }
        }
    }
}

fn by_standard() -> Markup {
    html! {
        p {
            "Requests follow Standard Webhooks, which has a library for each of these languages. Give it the body "
            "exactly as it arrived, before any parsing. It fails if the request is forged or stale."
        }
        (by_language(EXAMPLES.into_iter().chain([WITHOUT_A_LIBRARY])))
    }
}

fn by_scheme(scheme: &Scheme) -> Markup {
    html! {
        p {
            "The signature is in the header " code { (scheme.header()) } ". Its key is the whole secret, as it is "
            "shown. Pass the body exactly as it arrived, before any parsing."
        }
        (by_language(examples(scheme)))
        @if scheme.entry_prefix().is_none() {
            p {
                "This header has room for one signature. After a rotation, the old secret makes it for as long as "
                "that still signs, so have your server accept both secrets."
            }
        }
    }
}

fn by_language(examples: impl IntoIterator<Item = (&'static str, impl AsRef<str>)>) -> Markup {
    html! {
        div {
            @for (index, (language, example)) in examples.into_iter().enumerate() {
                details name="language" open[index == 0] { summary { (language) } (copyable("code", example.as_ref())) }
            }
        }
    }
}
