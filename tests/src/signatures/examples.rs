//! The portal's examples verify real requests, by the endpoint's own scheme.

use super::*;

const KEY: &str = "whsec_it's é";
/// Its text needs escapes in every language.
const SCHEMES: &str = r##"signatures: {
    odd: { header: Odd, signed: "{id}\n\"é\\ #{{x}} $y <header>\t{body}!", value: "{timestamp} {base64} {hex}", algorithm: sha1 },
    long: { header: Long, signed: "{timestamp}{body}", value: "{base64}", algorithm: sha512 } }"##;

/// Runs after an example, and prints its verdict on each request.
const IN_PYTHON: &str = r#"
import json, sys
for request in json.loads(sys.argv[2]):
    print(str(verify(sys.argv[1], request["headers"], request["body"].encode())).lower())"#;
const IN_JAVASCRIPT: &str = "
for (const request of JSON.parse(process.argv[2]))
  console.log(String(verify(process.argv[1], request.headers, Buffer.from(request.body))));";

fn example(page: &str, language: &str) -> String {
    let (_, rest) = page.split_once(&format!("{language}</summary>")).expect(page);
    let html = rest.split_once("<pre>").unwrap().1.split("</pre>").next().unwrap();
    html.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[test]
fn they_accept_a_request_and_reject_a_changed_or_unsigned_one() {
    let world = World::new();
    let engine = world.webhooks(&format!("listen: '127.0.0.1:0', portal: {{}}, {SCHEMES}")).start();
    let (visitor, home) = crate::portal::enter(&world, &engine, "'acme'");
    for scheme in ["stripe", "slack", "github", "shopify", "odd", "long"] {
        let id = endpoint(&world, scheme, if scheme == "stripe" { "older" } else { KEY });
        world.sql(&format!("SELECT ge.rotate_endpoint_secret('acme', '{id}', '1h', $${KEY}$$)"));
        let real = as_json(&send(&world)[0]);
        let changed = json!({ "headers": real["headers"], "body": "{}" });
        let unsigned = json!({ "headers": {}, "body": real["body"] });
        let requests = json!([real, changed, unsigned]).to_string();

        let page = visitor.get(&format!("{home}/endpoints/{id}/secret")).text;
        let mut in_python = python();
        in_python.arg("-c").arg(example(&page, "Python") + IN_PYTHON);
        let mut in_node = Command::new(project_path("scripts/with-node"));
        in_node.args(["node", "--input-type=module", "--eval"]);
        in_node.arg(example(&page, "JavaScript") + IN_JAVASCRIPT);
        for mut script in [in_python, in_node] {
            let verdicts = Finished::run(script.args([KEY, &requests])).ok();
            assert_eq!(verdicts, "true\nfalse\nfalse\n", "{script:?}");
        }
        world.sql(&format!("SELECT ge.delete_endpoint('acme', '{id}')"));
    }
}
