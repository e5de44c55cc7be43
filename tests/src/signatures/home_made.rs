//! The page on leaving a home-made sender, run as it is printed.

use super::*;
use crate::manual::{blocks, page};

/// What each Python example takes for granted.
const SET_UPS: [&str; 2] = [
    r#"
import os, django, django.conf, django.db.models as models
django.conf.settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}})
django.setup()
class Invoice(models.Model):
    id, paid = models.TextField(primary_key=True), models.BooleanField()
    class Meta:
        app_label, db_table = "shop", "invoices"
"#,
    r#"
from sqlalchemy import create_engine, orm
Session = orm.sessionmaker(create_engine("postgresql+psycopg://"))
class Invoice(orm.declarative_base()):
    __tablename__ = "invoices"
    id: orm.Mapped[str] = orm.mapped_column(primary_key=True)
    paid: orm.Mapped[bool]
"#,
];

#[test]
fn a_customer_gets_the_old_request_after_the_cut_over() {
    let (world, text) = (World::new(), page("docs/home-made.md"));
    let url = &world.receiver.url;
    let text = text.replace("https://recorder.example", &format!("{url}/recorder"));
    let [table, copy, cut_over] = blocks(&text, "sql")[..] else { panic!("the steps changed") };
    let file = blocks(&text, "yaml")[0];
    world.write("graphpg.yaml", format!("{file}    allow_networks: [127.0.0.1]\n"));
    world.once().sql(table);
    world.sql(&format!(
        "INSERT INTO old_webhooks VALUES (7, 'acme', '{url}/customer', 's3cret', '{{invoice.paid}}', true)"
    ));
    for (step, path) in [(copy, "/recorder/7"), (cut_over, "/customer")] {
        world.sql(step);
        world.sql(r#"SELECT ge.send('acme', 'invoice.paid', '{"id": 9}')"#);
        let [request] = &world.once().receiver.take()[..] else { panic!("not one request") };
        assert_eq!((&*request.path, request.header("acme-event")), (path, "invoice.paid"));
        assert_eq!(request.json(), json!({"event": "invoice.paid", "object": {"id": 9}}));
        let signed = format!("{}.{}", request.header("acme-timestamp"), request.body());
        let expected = hex::encode(digest(hmac::HMAC_SHA256, "s3cret", &signed));
        assert_eq!(request.header("acme-signature"), format!("sha256={expected}"));
    }
}

#[test]
fn django_and_sqlalchemy_send_in_the_transaction_of_their_change() {
    let (world, text) = (World::new(), page("docs/home-made.md"));
    world.webhooks("").once().sql("CREATE TABLE invoices (id text PRIMARY KEY, paid boolean)");
    let examples = blocks(&text, "python");
    assert_eq!(examples.len(), SET_UPS.len());
    for (set_up, example) in SET_UPS.iter().zip(examples) {
        world.sql("DELETE FROM invoices; INSERT INTO invoices VALUES ('in_9', false)");
        let mut script = python();
        script.env("PGHOST", "127.0.0.1").env("PGPORT", world.port.to_string());
        script.env("PGUSER", "postgres").env("PGDATABASE", &world.name);
        Finished::run(script.arg("-c").arg(format!("{set_up}{example}"))).ok();
        assert_eq!(
            world.sql("SELECT paid, payload FROM invoices i JOIN ge.message m ON m.xmin = i.xmin"),
            r#"t|{"invoiceId": "in_9"}"#
        );
    }
}
