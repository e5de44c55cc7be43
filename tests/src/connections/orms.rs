//! `DATABASE_URL` works as an application's ORM or hosting service writes it.

use graphpg_events_pg::throwaway::free_port;

use super::turn_on_tls;
use crate::support::*;

#[test]
fn an_applications_own_url_works_and_keeps_its_protection() {
    let (server, authority) = (own_server(""), Authority::new());
    let world = World::on(&server, "", Receiver::ok());
    let rules = "hostssl all postgres 127.0.0.1/32 trust";
    turn_on_tls(&server, &authority.issue("localhost"), &authority, rules);
    world.trigger("", "");
    std::fs::create_dir(world.directory.path().join("prisma")).unwrap();
    world.write("prisma/ca.pem", authority.pem());
    world.write("other.pem", Authority::new().pem());

    let (port, closed, database) = (server.port(), free_port().unwrap(), &world.name);
    let mut wrong = Vec::new();
    for (scheme, query, refusal) in [
        ("postgresql", "schema=public&connection_limit=5&pool_timeout=0&socket_timeout=3", None),
        ("postgres", "pgbouncer=true&connect_timeout=15&statement_cache_size=0", None),
        ("postgres", "sslmode=require&supa=base-pooler.x", None),
        ("postgres", "workaround=supabase-pooler.vercel", None),
        ("postgresql", "sslaccept=strict&sslcert=ca.pem", None),
        ("postgresql", "sslaccept=strict&sslcert=other.pem", Some("UnknownIssuer")),
        ("postgresql", "sslaccept=strict&sslmode=require", Some("UnknownIssuer")),
        ("postgresql", "sslaccept=accept_invalid_certs&sslcert=other.pem", None),
        ("postgresql", "schema=public&sslmode=require&sslcert=ca.pem", None),
        ("postgresql", "sslidentity=client.p12", Some("sslidentity is not supported")),
        ("postgresql+psycopg", "options=-c+search_path%3Dpublic", None),
        ("postgresql+psycopg2", &format!("host=localhost:{port}&host=localhost:{closed}"), None),
        ("postgresql+asyncpg", "ssl=require&prepared_statement_cache_size=0", None),
        ("postgresql+asyncpg", "ssl=verify-full", Some("UnknownIssuer")),
        ("postgis", "currentSchema=public", None),
        ("postgres", "sslmode=no-verify&uselibpqcompat=true", None),
        ("postgres", "ssl=1", None),
        ("postgres", "ssl=false", Some("no encryption")),
        ("postgres", "sslmode=require&ssl=false", None),
        ("postgres", "sslmod=require", Some("unknown option `sslmod`")),
        ("mysql+pymysql", "", Some("must start with postgres://")),
    ] {
        let url = format!("{scheme}://postgres@localhost:{port}/{database}?{query}");
        world.write(".env", format!("DATABASE_URL=\"{url}\""));
        let mut command = world.command("openapi");
        let run =
            Finished::run(command.env_remove("DATABASE_URL").env("SSL_CERT_FILE", "other.pem"));
        let is_right = match refusal {
            Some(cause) => run.code != Some(0) && run.stderr.contains(cause),
            None => run.code == Some(0),
        };
        if !is_right {
            wrong.push(format!("{url}: {}", run.stderr));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_table_is_found_in_the_schema_that_the_url_names() {
    let mut world = World::new();
    world.sql(r#"CREATE SCHEMA "My shop"; CREATE TABLE "My shop".t (own int)"#);
    world.url += "?schema=My%20shop";
    world.trigger("", "").once();
    world.sql(r#"INSERT INTO "My shop".t VALUES (1); INSERT INTO public.t DEFAULT VALUES"#);
    assert_eq!(world.once().changes(), ["insert null {own:1}"]);
}
