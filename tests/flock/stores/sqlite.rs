//! SQLite: files that cannot be used, a second process, and the import from Python.

use std::path::Path;
use std::time::Duration;

use flock::prelude::*;
use flock::store::Query;
use flock::stores::{PythonImport, Sqlite};
use rusqlite::Connection;

use crate::scene::*;

async fn on(path: &Path) -> flock::Result<Flock> {
    Flock::builder().store(Sqlite::open(path).await?).build().await
}

#[tokio::test]
async fn sqlite_conforms() {
    let folder = tempfile::tempdir().unwrap();
    flock::testing::check_store(async |name| Sqlite::open(folder.path().join(name)).await.unwrap()).await.unwrap();
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_named_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for name in ["newer", "truncated"] {
        on(&at(name)).await.unwrap().publish_many((0..500).map(a)).await.unwrap();
        Connection::open(at(name)).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    }
    Connection::open(at("newer")).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    std::fs::write(at("cut"), &std::fs::read(at("truncated")).unwrap()[..50_000]).unwrap();
    Connection::open(at("foreign")).unwrap().execute_batch("CREATE TABLE songs (title)").unwrap();
    std::fs::write(at("text"), "Dear diary, ".repeat(100)).unwrap();
    python_file(&at("python"));
    for (name, why) in [
        ("newer", "it has the format 99, and this version of Flock reads up to 6"),
        ("cut", "malformed"),
        ("foreign", "a database of another program"),
        ("text", "not a database"),
        ("python", "`PythonImport`"),
        ("missing/file", "its folder does not exist"),
    ] {
        let before = std::fs::read(at(name)).ok();
        let error = on(&at(name)).await.unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(why), "{error}");
        assert!(std::fs::read(at(name)).ok() == before, "{name} was changed");
    }
}

#[tokio::test]
async fn a_second_flock_may_read_but_not_drive_and_a_locked_file_is_an_error_that_passes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("board.db");
    let driver = on(&path).await.unwrap();
    assert!(on(&path).await.unwrap_err().to_string().contains("another flock drives it"));
    let reader = Flock::reader(Sqlite::open(&path).await.unwrap()).unwrap();
    assert_eq!(reader.publish(a(0)).await.unwrap_err().to_string(), "this flock only reads its store");

    let other_program = Connection::open(&path).unwrap();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(driver.publish(a(1)).await.unwrap_err().to_string().contains("database is locked"));
    drop(other_program);
    driver.publish(a(2)).await.unwrap();
    assert_eq!(reader.get_by_type::<A>().await.unwrap().iter().map(|a| a.v).collect::<Vec<_>>(), [2]);
}

/// Gives the connection, whose last rows are only in the write-ahead log while it is open.
fn python_file(path: &Path) -> Connection {
    let connection = Connection::open(path).unwrap();
    let script = r#"
        PRAGMA journal_mode = wal;
        CREATE TABLE schema_meta AS SELECT 4 AS version;
        CREATE TABLE artifact_consumptions AS SELECT 'one' AS artifact_id, 'billing' AS consumer, '2025-01-01T00:00:09+00:00' AS consumed_at;
        CREATE TABLE artifacts (artifact_id, canonical_type, produced_by, payload, visibility, tags, correlation_id, partition_key, created_at);
        INSERT INTO artifacts VALUES
          ('two', 'shop.Note', 'billing', '{"text": "Gr\u00fc\u00dfe"}', '{"kind": "After", "ttl": "P1DT0.5S", "then": null}', '[]', NULL, NULL, '2025-01-01T00:00:02+00:00'),
          ('one', '__main__.A', 'external', '{"k": 1, "v": 2}', '{"kind": "Tenant", "tenant_id": "acme"}', '["eu"]', 'w', 'p', '2025-01-01T00:00:01.250000+00:00'),
          ('odd', '__main__.A', 'external', '{}', '{"kind": "Secret"}', '[]', 'w', NULL, '2025-01-01T00:00:03+00:00');"#;
    connection.execute_batch(script).unwrap();
    connection
}

#[tokio::test]
async fn a_python_file_is_imported_once_and_triggers_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (source, store) = (folder.path().join("python.db"), Sqlite::open(folder.path().join("ours.db")).await.unwrap());
    let _open = python_file(&source);
    let scene = Scene::new(agents! { Eager(consumes(A), per_tenant) }.store(store)).await;
    let import = PythonImport::new(&source).rename("__main__.A", "A");
    let first = import.clone().run(&scene.flock).await.unwrap();
    assert!(
        first.new == 2 && first.skipped[0].starts_with("the artifact \"odd\": unknown variant `Secret`"),
        "{first:?}"
    );
    assert_eq!(import.run(&scene.flock).await.map(|again| (again.new, again.known)).unwrap(), (0, 2));
    assert_eq!(scene.fired("eager").await, [""; 0]);

    let [one, two] = scene.flock.query(Query::new()).await.unwrap().try_into().unwrap();
    assert_eq!((one.downcast::<A>().unwrap().v, one.visibility()), (2, &Visibility::tenant("acme")));
    assert_eq!((one.tags().join(" "), one.correlation_id().to_string()), ("eu partition:p".into(), "w".into()));
    assert_eq!(scene.flock.consumptions("one").await.unwrap()[0].agent(), "billing");
    assert_eq!((two.type_name(), &two.to_json().unwrap()["text"]), ("shop.Note", &"Grüße".into()));
    assert_eq!(*two.visibility(), Visibility::NotBefore(two.created_at() + Duration::from_millis(86_400_500)));

    let misspelt = PythonImport::new(&source).rename("main.A", "A").run(&scene.flock).await.unwrap_err();
    assert!(misspelt.to_string().ends_with("it has no type `main.A` to rename"), "{misspelt}");
}
