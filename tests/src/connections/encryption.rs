//! A connection is never less protected than `psql`'s with the same string.

use std::process::Command;

use graphpg_events_pg::connect::Target;
use graphpg_events_pg::throwaway::Postgres;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType,
    IsCa, KeyIdMethod, KeyPair, date_time_ymd,
};

use self::Outcome::{Encrypted, Plain, Refused};
use super::{name_service, turn_on_tls};
use crate::support::*;

const ANYONE: &str = "host all all 127.0.0.1/32 trust";
const IS_ENCRYPTED: &str = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

type Variables<'a> = &'a [(&'a str, &'a str)];

/// These are in order of how much they protect.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Outcome {
    Plain,
    Encrypted,
    Refused,
}

fn outcome(is_encrypted: Option<String>) -> Outcome {
    match is_encrypted.as_deref().map(str::trim) {
        Some("t") => Encrypted,
        Some("f") => Plain,
        _ => Refused,
    }
}

/// Tries each case of options, variables and outcome. Older versions of `psql` may protect less.
#[track_caller]
fn assert_outcomes(server: &Postgres, cases: &[(&str, Variables<'_>, Outcome)]) {
    let mut wrong = Vec::new();
    for &(options, variables, expected) in cases {
        let text = format!(
            "host=localhost port={} user=postgres connect_timeout=180 {options}",
            server.port()
        );
        let variable = |name: &str| {
            variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string())
        };
        let connection =
            Target::parse(&text, &variable).ok().and_then(|target| block_on(target.connect()).ok());
        let ours = outcome(connection.map(|connection| Db(connection).sql(IS_ENCRYPTED)));

        let mut psql = Command::new(server.program("psql").get_program());
        psql.env_clear().envs(variables.iter().copied());
        let psql = Finished::run(psql.args(["-XAtw", "-c", IS_ENCRYPTED, "-d", &text]));
        let theirs = outcome(Some(psql.stdout));
        if ours != expected || ours < theirs {
            wrong.push(format!("{options} {variables:?}: {ours:?}, and with psql {theirs:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_option_or_variable_that_asks_for_tls_is_passed_over() {
    let (server, authority) = (own_server(""), Authority::new());
    let required: &[_] = &[("PGREQUIRESSL", "1")];
    assert_outcomes(
        &server,
        &[
            ("", required, Refused),
            ("", &[("PGREQUIRESSL", "0")], Plain),
            ("sslmode=prefer", required, Plain),
            ("requiressl=1", &[], Refused),
            ("requiressl=0", &[], Plain),
            ("sslnegotiation=direct", &[], Refused),
            ("sslnegotiation=direct sslmode=allow", &[], Refused),
            ("sslrootcert=system sslmode=prefer", &[], Refused),
            ("host=/tmp hostaddr=127.0.0.1 sslmode=require", &[], Refused),
        ],
    );

    let rules = format!("hostssl all asked 127.0.0.1/32 scram-sha-256\n{ANYONE}");
    turn_on_tls(&server, &authority.issue("localhost"), &authority, &rules);
    Db::connect(&server.url("postgres")).sql("CREATE ROLE asked LOGIN PASSWORD 'unknown'");
    assert_outcomes(
        &server,
        &[
            ("", required, Encrypted),
            ("requiressl=1", &[], Encrypted),
            ("sslrootcert=system", &[], Refused),
            ("sslrootcert=system sslmode=require", &[], Refused),
            ("sslrootcert=system", required, Refused),
            ("host=/tmp hostaddr=127.0.0.1 sslmode=require", &[], Encrypted),
            ("user=asked dbname=postgres", &[], Refused),
        ],
    );
}

#[test]
fn a_key_that_rustls_cannot_check_never_leads_to_plain_text() {
    let (server, files) = (own_server(""), tempfile::tempdir().unwrap());
    let trusted = format!("sslrootcert={}", files.path().join("crt").display());
    // Ed448 is left out, because Debian's server completes no handshake with it, even for `psql`.
    for key in ["ec -pkeyopt ec_paramgen_curve:P-521", "rsa-pss"] {
        let arguments =
            format!("req -x509 -nodes -subj /CN=localhost -keyout key -out crt -newkey {key}");
        let mut openssl = Command::new(tool("openssl"));
        Finished::run(openssl.args(arguments.split(' ')).current_dir(&files)).ok();
        let read = |name| std::fs::read_to_string(files.path().join(name)).unwrap();
        turn_on_tls(&server, &(read("crt"), read("key")), &Authority::new(), ANYONE);
        assert_outcomes(
            &server,
            &[
                ("", &[], Encrypted),
                ("sslmode=require", &[], Encrypted),
                (&trusted, &[], Refused),
                (&format!("{trusted} sslmode=verify-ca"), &[], Refused),
            ],
        );
    }

    let authority = Authority::new();
    server.configure("ssl_ecdh_curve = 'secp521r1'").unwrap();
    turn_on_tls(&server, &authority.issue("localhost"), &authority, ANYONE);
    assert_outcomes(&server, &[("", &[], Refused)]);
    let url = format!("postgres://postgres@localhost:{}?connect_timeout=180", server.port());
    let refusal = block_on(Target::parse(&url, &|_| None).unwrap().connect()).err().unwrap();
    assert_has(&refusal.to_string(), &["sslmode=disable"]);
}

#[test]
fn an_expired_root_or_revocation_list_vouches_for_nothing() {
    let (server, files) = (own_server(""), tempfile::tempdir().unwrap());
    let key = KeyPair::generate().unwrap().serialize_pem();
    let root_until = |year| {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "root");
        params.not_after = date_time_ymd(year, 1, 1);
        CertifiedIssuer::self_signed(params, KeyPair::from_pem(&key).unwrap()).unwrap()
    };
    let root = root_until(3000);
    let list_until = |year| {
        let params = CertificateRevocationListParams {
            this_update: date_time_ymd(2000, 1, 1),
            next_update: date_time_ymd(year, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: Vec::new(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        params.signed_by(&root).unwrap().pem().unwrap()
    };
    let own_key = KeyPair::generate().unwrap();
    let own = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&own_key, &root);
    turn_on_tls(&server, &(own.unwrap().pem(), own_key.serialize_pem()), &Authority::new(), ANYONE);

    let file = |name: &str, contents: String| {
        std::fs::write(files.path().join(name), contents).unwrap();
        files.path().join(name).display().to_string()
    };
    let current = format!("sslmode=require sslrootcert={}", file("current", root.pem()));
    let expired = format!("sslrootcert={}", file("expired", root_until(2001).pem()));
    assert_outcomes(
        &server,
        &[
            (&current, &[], Encrypted),
            (&format!("{expired} sslmode=require"), &[], Refused),
            (&expired, &[], Plain),
            (&format!("{current} sslcrl={}", file("fresh", list_until(3000))), &[], Encrypted),
            (&format!("{current} sslcrl={}", file("stale", list_until(2001))), &[], Refused),
        ],
    );
}

#[test]
fn without_home_the_roots_are_those_in_the_accounts_directory() {
    let (server, authority) = (own_server(""), Authority::new());
    let mut world = World::on(&server, "", Receiver::ok());
    turn_on_tls(&server, &authority.issue("localhost"), &authority, ANYONE);
    world.url += "?sslmode=require";
    world.trigger("", "");

    let home = tempfile::tempdir().unwrap();
    let (users, groups) = (home.path().join("passwd"), home.path().join("group"));
    let account =
        format!("app:x:{}:0::{}:/bin/sh\n", nix::unistd::geteuid(), home.path().display());
    std::fs::write(&users, account).unwrap();
    std::fs::write(&groups, "app:x:0:\n").unwrap();
    std::fs::create_dir(home.path().join(".postgresql")).unwrap();
    let run_trusting = |root: &Authority| {
        std::fs::write(home.path().join(".postgresql/root.crt"), root.pem()).unwrap();
        let mut command = world.command("openapi");
        command.envs(name_service("NSS_WRAPPER_PASSWD", &users)).env("NSS_WRAPPER_GROUP", &groups);
        Finished::run(&mut command)
    };
    run_trusting(&authority).ok();
    run_trusting(&Authority::new()).fails(1, &["UnknownIssuer"]);
}
