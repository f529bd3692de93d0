//! libpq's `sslmode` and `sslrootcert`, on a server whose certificate is from a private authority. `psql` gets the same
//! connection strings, so it shows where Flock differs.

use std::process::Command;

use flock::stores::Postgres;

use super::{SERVER, admin, certificate, port, restart_server, url_of};
use crate::stores::crashes::DONE;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Encrypted,
    Clear,
    /// With an error that says this.
    Refused(&'static str),
}

use self::Outcome::{Clear, Encrypted, Refused};

/// Both forms of a connection string. The server's address is given, so that no host is looked up.
fn spellings(options: &str) -> [String; 2] {
    let mut all = vec![("user", "flock"), ("host", "db.test"), ("hostaddr", "127.0.0.1")];
    for (key, value) in options.split_whitespace().map(|option| option.split_once('=').unwrap()) {
        all.retain(|(earlier, _)| *earlier != key);
        all.extend((!value.is_empty()).then_some((key, value)));
    }
    let (mut query, mut keywords) = (String::new(), String::new());
    for (key, value) in all {
        let value = if value.ends_with(".crt") { certificate(value) } else { value.to_owned() };
        keywords += &format!(" {key} = '{value}'");
        query += &format!("&{key}={}", value.replace(' ', "%20").replace('/', "%2F"));
    }
    [
        format!("postgres://?dbname=postgres&port={}&options=-csearch_path%3Dtls{query}", port()),
        format!("dbname=postgres port={} options=-csearch_path=tls{keywords}", port()),
    ]
}

async fn outcome_of_flock(text: &str) -> Result<bool, String> {
    let name = format!("tls-{}", fastrand::u64(..));
    let separator = if text.contains("://") { '&' } else { ' ' };
    let store = Postgres::connect(&format!("{text}{separator}application_name={name}")).await;
    let _store = store.map_err(|error| error.to_string())?;
    let is_encrypted = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1";
    Ok(admin().await.0.query_one(is_encrypted, &[&name]).await.unwrap().get(0))
}

/// Whether the connection is encrypted, or `None` if there is none.
fn outcome_of_psql(text: &str) -> Option<bool> {
    let home = tempfile::tempdir().unwrap();
    let mut psql = Command::new(std::env::var("FLOCK_TEST_PSQL").unwrap());
    psql.args(["--no-password", "--tuples-only", "--dbname", text]).env_clear().env("HOME", home.path());
    let output = psql.args(["--command", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"]).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim() == "t")
}

async fn check(options: &str, expected: Outcome, is_like_libpq: bool) {
    for text in spellings(options) {
        let outcome = outcome_of_flock(&text).await;
        match expected {
            Refused(cause) => assert!(outcome.as_ref().is_err_and(|it| it.contains(cause)), "{text}: {outcome:?}"),
            _ => assert_eq!(outcome, Ok(expected == Encrypted), "{text}"),
        }
        assert_eq!(outcome_of_psql(&text) == outcome.ok(), is_like_libpq, "psql with {text}");
    }
}

/// An empty list restores the settings.
async fn restart_with(settings: &[(&str, &str)]) {
    let (client, _) = admin().await;
    client.batch_execute("ALTER SYSTEM RESET ALL").await.unwrap();
    for (name, value) in settings {
        client.batch_execute(&format!("ALTER SYSTEM SET {name} = '{value}'")).await.unwrap();
    }
    restart_server();
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn each_mode_does_what_it_does_in_libpq() {
    let _turn = SERVER.read().await;
    url_of("tls").await;
    // The server lets each of these in one way only.
    let roles = "CREATE ROLE tls_only SUPERUSER LOGIN PASSWORD 'secret'; CREATE ROLE clear_only SUPERUSER LOGIN";
    admin().await.0.batch_execute(roles).await.unwrap();
    for (options, expected) in [
        ("", Encrypted),
        ("host=", Encrypted),
        ("sslmode=disable", Clear),
        ("sslmode=disable user=tls_only password=secret", Refused("pg_hba.conf rejects")),
        ("sslmode=allow", Clear),
        ("sslmode=allow user=tls_only password=secret", Encrypted),
        ("sslmode=prefer", Encrypted),
        ("sslmode=prefer user=clear_only", Clear),
        ("sslmode=prefer user=tls_only password=wrong", Refused("password authentication failed")),
        ("sslmode=require sslrootcert=authority.crt host=other.test", Encrypted),
        ("sslmode=require sslrootcert=authority.crt user=clear_only", Refused("pg_hba.conf rejects")),
        ("sslmode=require sslrootcert=self-signed.crt", Refused("UnknownIssuer")),
        ("sslmode=verify-ca sslrootcert=authority.crt host=other.test", Encrypted),
        ("sslmode=verify-ca sslrootcert=self-signed.crt", Refused("UnknownIssuer")),
        ("sslmode=verify-full sslrootcert=authority.crt", Encrypted),
        ("sslmode=verify-full sslrootcert=authority.crt host=127.0.0.1", Encrypted),
        ("sslmode=verify-full sslrootcert=authority.crt host=other.test", Refused("not valid for name")),
        ("sslmode=verify-full sslrootcert=self-signed.crt", Refused("UnknownIssuer")),
        ("sslmode=verify-full", Refused("UnknownIssuer")),
        ("sslrootcert=system", Refused("UnknownIssuer")),
        ("sslrootcert=authority.crt user=tls_only password=secret channel_binding=require", Encrypted),
    ] {
        check(options, expected, true).await;
    }
    // Here libpq would trust the server.
    check("sslmode=require", Refused("UnknownIssuer"), false).await;
    check("sslmode=prefer sslrootcert=self-signed.crt", Refused("UnknownIssuer"), false).await;
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
async fn a_server_may_have_a_self_signed_certificate_or_none() {
    let _turn = SERVER.write().await;
    url_of("tls").await;
    let (file, key) = (certificate("self-signed.crt"), certificate("self-signed.key"));
    restart_with(&[("ssl_cert_file", &file), ("ssl_key_file", &key)]).await;
    check("", Encrypted, true).await;
    check("sslmode=verify-full sslrootcert=self-signed.crt", Encrypted, true).await;
    check("sslmode=verify-full sslrootcert=self-signed.crt host=other.test", Refused("not valid for name"), true).await;
    check("sslmode=verify-ca sslrootcert=authority.crt", Refused("invalid peer certificate"), true).await;

    restart_with(&[("ssl", "off")]).await;
    check("", Clear, true).await;
    check("sslmode=verify-full sslrootcert=authority.crt", Refused("does not support TLS"), true).await;

    // rustls has no cipher of this kind, so the handshake fails.
    restart_with(&[("ssl_max_protocol_version", "TLSv1.2"), ("ssl_ciphers", "ECDHE-ECDSA-AES128-SHA256")]).await;
    check("", Clear, false).await;
    restart_with(&[]).await;
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server that scripts/test-services starts"]
#[cfg(target_os = "linux")]
async fn require_trusts_the_certificates_of_the_platform() {
    let _turn = SERVER.read().await;
    let mut example = Command::new(env!("CARGO_BIN_EXE_crash-safe"));
    example.args([&format!("{}&sslmode=require", url_of("platform").await), "5"]);
    let output = example.env("SSL_CERT_FILE", certificate("authority.crt")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(DONE), "{output:?}");
}

#[tokio::test]
async fn options_that_cannot_work_are_refused_before_connecting() {
    for (text, cause) in [
        ("postgres://me:hunter2?@/db?sslmode=hunter2", "`sslmode` is not one of"),
        ("postgres://me:hunter2@/db?sslmode=verify-ca", "needs `sslrootcert`"),
        ("postgres://me:hunter2@/db?sslmode=prefer&sslrootcert=system", "use `sslmode=verify-full`"),
        ("postgres://me:hunter2@/db?sslrootcert=no%20such.crt", "cannot read the `sslrootcert` no such.crt"),
        (r"password='hunter2 \' sslmode=x' sslrootcert = no\ such.crt", "cannot read the `sslrootcert` no such.crt"),
        ("password=hunter2 sslrootcert=Cargo.toml", "has no certificate"),
        ("password=hunter2 sslcert=me.crt", "`sslcert` is not supported"),
        ("password='hunter2", "is not of the form"),
        ("password=my hunter2", "is not of the form"),
    ] {
        let error = Postgres::connect(text).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{text}: {error}");
    }
}
