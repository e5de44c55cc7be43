//! Messages with an `ordering_key`, and the checks of a message's options.

use super::*;

#[test]
fn a_key_waits_for_its_failing_message_whatever_the_types_and_holds_up_no_other() {
    let gate = Gate::default();
    let is_mended = gate.clone();
    let receiver = Receiver::new(move |request| {
        let fails = request.path == "/" && request.json()["data"] == 1 && !is_mended.is_open();
        Reply::Status(if fails { 500 } else { 200 })
    });
    let (world, _) = with_endpoint(receiver, "retry: { backoff: 1h }");
    world.endpoint("acme", "/other");
    world.sql(
        "SELECT ge.send('acme', 'type ' || n % 3, to_jsonb(n), ordering_key => 'in_1') FROM generate_series(1, 200) n;
        SELECT ge.send('acme', 'e', '\"apart\"', ordering_key => 'in_2')",
    );
    let all = Vec::from_iter((1..=200).map(|n| n.to_string())).join(" ");
    let requests = world.once().receiver.take();
    let of_key = |path: &str| {
        data_of(
            requests
                .iter()
                .filter(|request| request.path == path && request.json()["data"] != "apart"),
        )
    };
    assert_eq!((of_key("/"), of_key("/other"), requests.len()), ("1".into(), all.clone(), 203));

    gate.open();
    world.sql("UPDATE ge.event SET deliver_at = now() WHERE status = 'pending' AND attempts > 0");
    assert_eq!(arrived(world.once()), all);
}

#[test]
fn a_later_message_of_a_key_supersedes_nothing() {
    let gate = Gate::default();
    let (world, id) = with_endpoint(failing_until(&gate), "retry: { max_attempts: 1 }");
    world.sql("SELECT ge.send('acme', 'e', '1', ordering_key => 'k')");
    world.once();
    gate.open();
    world.sql("SELECT ge.send('acme', 'e', '2', ordering_key => 'k')");
    world.once().sql(&format!("SELECT ge.recover_endpoint('acme', '{id}', '-infinity')"));
    assert_eq!(arrived(world.once()), "1 2 1");
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let (world, _) = with_endpoint(Receiver::ok(), "");
    for (arguments, cause) in [
        ("ordering_key => ''", "22023 ordering_key is empty"),
        ("debounce => '5s'", "22023 debounce needs ordering_key"),
        ("ordering_key => 'k', debounce => '61 minutes'", "from 0 to 1 hour"),
        ("ordering_key => 'k', debounce => '-1s'", "from 0 to 1 hour"),
        ("ordering_key => 'k', deliver_at => now()", "deliver_at does not go with ordering_key"),
        ("deliver_at => 'infinity'", "give a finite time"),
        ("tags => '{a,b,c,d,e,f}'", "54000 tags has more than 5"),
        ("tags => '{a,NULL}'", "an entry of tags is NULL"),
    ] {
        assert_has(
            &world.refusal(&format!("SELECT ge.send('acme', 'e', '1', {arguments})")),
            &[cause],
        );
    }
    world.sql(
        "SELECT ge.send('acme', 'e', '1', tags => '{}', channels => '{}');
        SELECT ge.send('acme', 'e', '2', ordering_key => 'k', debounce => '1 month -30 days 5s', tags => '{a,b}')",
    );
    assert_eq!(
        world.sql("SELECT ordering_key, debounce, tags FROM ge.message_options"),
        "k|00:00:05|{a,b}"
    );
}
