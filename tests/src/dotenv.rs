//! `.env` is often the application's own file, and its values arrive whole.

use crate::support::*;

#[test]
fn a_value_is_not_cut_at_a_dollar_sign() {
    let world = World::new();
    let cases = [
        ("pa$word", "pa$word"),
        ("\"pa$word\"", "pa$word"),
        ("pa$$w0rd$", "pa$$w0rd$"),
        ("$2b$10$N9qo8uLO/x.y", "$2b$10$N9qo8uLO/x.y"),
        ("'$DB_HOST \"a\" \\ b'", "$DB_HOST \"a\" \\ b"),
        ("$DB_HOST:1", "db:1"),
        ("pa$V0_x", "pa$V0_x"),
        ("\"${DB_HOST}/$FROM_OUTSIDE\"", "db/outside"),
        ("${MISSING:-fallback}", "fallback"),
        ("\"one\ntwo\" # comment", "one\ntwo"),
    ];
    let (mut file, mut payload) = ("DB_HOST=db\nFROM_OUTSIDE=inside\n".to_owned(), String::new());
    for (index, (written, _)) in cases.iter().enumerate() {
        file += &format!("V{index}={written}\n");
        payload += &format!("'${{V{index}}}',");
    }
    world.write(".env", file);
    world.configure(&format!("schedules: {{ s: {{ TO, payload: [{payload}] }} }}"));
    let once = || Finished::run(world.command("run --once").env("FROM_OUTSIDE", "outside")).ok();
    once();
    world.sql("SELECT ge.schedule('s', now())");
    once();
    assert_eq!(world.bodies()[0]["payload"], json!(cases.map(|(_, read)| read)));
}

#[test]
fn a_file_that_would_take_long_or_fill_the_memory_is_refused() {
    let world = World::new();
    let variables = |count| (0..count).map(|n| format!("V{n}=x\n")).collect::<String>();
    world.write(".env", variables(10_000));
    world.run("secret").ok();
    world.write(".env", variables(10_001));
    world.run("secret").fails(2, &["line 10001", "limit of 10000 variables"]);

    let doubling: String = (1..=25).map(|n| format!("V{n}=${{V{0}}}${{V{0}}}\n", n - 1)).collect();
    world.write(".env", format!("V0=x\n{doubling}"));
    world.run("secret").fails(2, &["V24", "limit of 16 MiB"]);
}
