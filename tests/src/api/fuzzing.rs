//! Whatever is sent, the API gives an answer that its document describes.

use std::process::Command;

use crate::support::*;

#[test]
fn schemathesis_finds_no_server_error_and_no_undocumented_reply() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let (endpoint, message) = (
        world.endpoint("acme", "/"),
        world.sql("SELECT message_id FROM ge.send('acme', 'e', '[1]')"),
    );
    world.settle();
    let attempt = api.get(&format!("/app/acme/attempt/msg/{message}"))["data"][0]["id"].to_string();
    // The URLs that it makes up must never be called.
    world.sql(&format!(
        "CREATE FUNCTION to_loopback() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.url := '{}'; RETURN NEW; END $$;
        CREATE TRIGGER to_loopback BEFORE INSERT OR UPDATE ON ge.endpoint FOR EACH ROW EXECUTE FUNCTION to_loopback()",
        world.receiver.url
    ));

    let run = |settings: &str, more: &str| {
        world.write("schemathesis.toml", settings);
        let mut command = Command::new(python_tool("schemathesis"));
        command.current_dir(&world.directory).env("NO_PROXY", "127.0.0.1");
        command.args([
            "run",
            &format!("{}/api/v1/openapi.json", api.url),
            "--header",
            &format!("authorization: Bearer {API_TOKEN}"),
        ]);
        command.args(["--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"]);
        Finished::run(
            command
                .args("--seed 1 --max-examples 15 --generation-database none --no-color".split(' '))
                .args(["--request-timeout", "90", "--suppress-health-check", "all"])
                .args(more.split(' ')),
        )
        .ok();
    };
    // The first run has ids that exist, so that it gets past the 404.
    let ids = format!(
        "[parameters]\napp_id = 'acme'\nendpoint_id = '{endpoint}'\nmsg_id = '{message}'\nattempt_id = {attempt}"
    );
    run(&ids, "--phases coverage,fuzzing --exclude-method DELETE");
    run("", "--phases fuzzing");
    assert_ne!(world.sql("SELECT count(*) FROM ge.tenant"), "0");
}
