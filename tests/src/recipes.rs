//! Each recipe of the manual, run exactly as it is printed there.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::destinations::Moto;
use crate::manual::{blocks, page};
use crate::support::*;

/// A world with the recipes' tables, and the file of the recipe under this heading.
fn recipe(heading: &str) -> (World, String) {
    let (world, text) = (World::new(), page("docs/recipes.md"));
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    world.write("graphpg.yaml", blocks(section, "yaml")[0]);
    world.sql("CREATE TABLE customers (id bigint PRIMARY KEY, name text); INSERT INTO customers VALUES (1, 'Acme');
        CREATE TABLE orders (id bigint PRIMARY KEY, customer_id bigint, status text, total numeric(12, 2));
        CREATE TABLE order_lines (order_id bigint, sku text, quantity integer)");
    (world, section.into())
}

#[track_caller]
fn assert_sends_what_it_says(world: &World, section: &str) {
    let requests = world.once().receiver.requests();
    assert_eq!(requests.len(), 1);
    assert_has(section, &[&format!("The receiver gets `{}`", requests[0].body())]);
}

#[test]
fn a_chat_message_when_a_large_order_is_paid() {
    let (world, section) = recipe("A chat message");
    world.write(".env", format!("CHAT_URL={}", world.receiver.url));
    world.once().sql("INSERT INTO orders VALUES (7, 1, 'new', 1200), (8, 1, 'new', 5); UPDATE orders SET status = 'paid'");
    assert_sends_what_it_says(&world, &section);
}

#[test]
fn a_customers_name_stays_text_in_the_chat() {
    let (world, _) = recipe("A chat message");
    world.write(".env", format!("CHAT_URL={}", world.receiver.url));
    world.once().sql(
        "UPDATE customers SET name = '<!channel> & @all [a](b)';
        INSERT INTO orders VALUES (7, 1, 'new', 1200); UPDATE orders SET status = 'paid'",
    );
    assert_eq!(
        world.once().bodies()[0]["text"],
        "&lt;!channel&gt; &amp; @\u{200b}all [a]\u{200b}(b) paid 1200.00 for order 7"
    );
}

#[test]
fn an_order_with_its_lines_for_a_search_index() {
    let (world, section) = recipe("An order with its lines");
    world.write(".env", format!("SEARCH_URL={}\nSEARCH_APP=a\nSEARCH_KEY=k", world.receiver.url));
    world.once().sql(
        "INSERT INTO orders VALUES (7, 1, 'new', 1); INSERT INTO order_lines VALUES (7, 'A-1', 2)",
    );
    assert_sends_what_it_says(&world, &section);

    let actions_after = |change: &str| {
        world.receiver.take();
        world.sql(change);
        let bodies = world.once().bodies();
        let actions = bodies.iter().flat_map(|body| body["requests"].as_array().unwrap());
        let mut actions =
            Vec::from_iter(actions.map(|one| {
                format!("{} {}", one["action"], one["body"]["objectID"]).replace('"', "")
            }));
        actions.sort();
        actions
    };
    assert_eq!(actions_after("UPDATE orders SET id = 8"), ["deleteObject 7", "updateObject 8"]);
    assert_eq!(actions_after("DELETE FROM orders"), ["deleteObject 8"]);
}

#[test]
fn a_search_index_with_its_deletes() {
    let (world, _) = recipe("A search index");
    let index = Arc::<Mutex<BTreeMap<String, Value>>>::default();
    let documents = index.clone();
    // The first request fails inside a 200, as it does when a shard of the index is busy.
    let server = Receiver::new(move |request| {
        let is_busy = request.number == 0;
        let mut lines =
            request.body().lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        while let Some(action) = lines.next().filter(|_| !is_busy) {
            let mut documents = documents.lock().unwrap();
            match action["index"]["_id"].as_str() {
                Some(id) => documents.insert(id.into(), lines.next().unwrap()),
                None => documents.remove(action["delete"]["_id"].as_str().unwrap()),
            };
        }
        Reply::with(200, "", json!({ "errors": is_busy }).to_string().as_bytes())
    });
    world.write(".env", format!("BULK_URL={}/customers/_bulk", server.url));
    world.once().sql(r"INSERT INTO customers VALUES (2, E'two\nlines'), (3, 'c'), (4, 'd')");
    world.once().sql("UPDATE ge.event SET deliver_at = now() WHERE status = 'pending'");
    world
        .once()
        .sql("UPDATE customers SET id = 5 WHERE id = 4; DELETE FROM customers WHERE id = 3");
    world.once();
    assert_eq!(
        json!(*index.lock().unwrap()),
        json!({ "2": { "id": 2, "name": "two\nlines" }, "5": { "id": 5, "name": "d" } })
    );
    for request in server.requests() {
        assert_eq!(request.header("content-type"), "application/x-ndjson");
        assert!(request.body().ends_with("}\n"));
    }
}

#[test]
fn a_fifo_queue() {
    let ((world, _), moto) = (recipe("A FIFO queue"), Moto::start());
    let variables = "AWS_REGION=eu-west-1\nAWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=key";
    world.write(".env", format!("QUEUE_URL={}\n{variables}", moto.create_queue("orders.fifo")));
    world.once().sql(
        "INSERT INTO orders VALUES (7, 1, 'new', 1); UPDATE orders SET status = 'paid'; DELETE FROM orders",
    );
    world.once();
    let described = |message: &Value| {
        let body: Value = serde_json::from_str(message["Body"].as_str().unwrap()).unwrap();
        json!([message["Attributes"]["MessageGroupId"], body["op"]])
    };
    assert_eq!(
        Value::from_iter(moto.receive("orders.fifo").iter().map(described)),
        json!([["7", "insert"], ["7", "update"], ["7", "delete"]])
    );
}

#[test]
fn an_internal_api_behind_oauth2_and_mutual_tls() {
    let (world, _) = recipe("An internal API");
    let (authority, tokens) = (Authority::new(), TokenEndpoint::start(3600));
    let (nginx, (certificate, key)) =
        (Nginx::start(&authority, &world.receiver), authority.issue("shop"));
    world.write("internal-ca.pem", authority.pem());
    world.write("shop.pem", certificate);
    world.write("shop.key", key);
    world.write(
        ".env",
        format!(
            "BILLING_URL={}\nTOKEN_URL={}\nCLIENT_SECRET='{}'",
            nginx.url,
            tokens.0.url,
            TokenEndpoint::SECRET
        ),
    );
    world.once().sql("INSERT INTO orders VALUES (7, 1, 'new', 1)");
    let request = &world.once().receiver.wait(1)[0];
    assert_eq!(
        (request.header("x-client"), request.header("authorization")),
        ("CN=shop", &*format!("Bearer {}", TokenEndpoint::token(1)))
    );
}
