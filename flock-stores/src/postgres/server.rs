//! Connects to the server, and sets up its tables.

use std::error::Error as _;
use std::time::Duration;

use flock_core::BoxError;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{TAKE_TURN, boards};
use crate::{format, sql};

const PATIENCE: Duration = Duration::from_secs(10);

/// The server drops the session of a machine that has vanished after about 15 s, which frees its board, and that
/// of a process that has frozen in mid-commit after 30 s. The planner overrates the test of a row's board, and would
/// compile a query that takes a millisecond.
const SESSION: &str = "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5; \
                       SET tcp_user_timeout = 15000; SET idle_in_transaction_session_timeout = 30000; \
                       SET jit = off";

pub(super) struct Server {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Server {
    pub(super) fn new(url: &str) -> Result<Self, BoxError> {
        // The parser's own error may quote a part of the password.
        let malformed = "its URL is not of the form postgres://user:password@host/database, or has an unknown option";
        let mut config: Config = url.parse().or(Err(malformed))?;
        let uses_tls = config.get_ssl_mode() == SslMode::Require;
        config.ssl_mode(if uses_tls { SslMode::Require } else { SslMode::Disable });
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(PATIENCE));
        config.keepalives_idle(PATIENCE).keepalives_interval(PATIENCE / 4).tcp_user_timeout(3 * PATIENCE);
        Ok(Self { config, tls: MakeRustlsConnect::new(flock_net::tls_config(uses_tls)?) })
    }

    pub(super) async fn connect(&self) -> Result<Client, BoxError> {
        let (client, connection) = self.config.connect(self.tls.clone()).await.map_err(explained)?;
        tokio::spawn(connection);
        client.batch_execute(SESSION).await.map_err(explained)?;
        Ok(client)
    }

    pub(super) async fn prepare(&self) -> Result<Client, BoxError> {
        let mut client = self.connect().await?;
        let version = async {
            let transaction = client.transaction().await?;
            transaction.batch_execute("SELECT pg_advisory_xact_lock(hashtextextended('flock tables', 0))").await?;
            let exists = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'flock_format'";
            if transaction.query_opt(exists, &[]).await?.is_none() {
                let tables = format!(
                    "{}
                     CREATE TABLE flock_work (board TEXT, key TEXT, data TEXT NOT NULL, PRIMARY KEY (board, key));
                     CREATE TABLE flock_boards (name TEXT PRIMARY KEY, epoch BIGINT NOT NULL, batch BIGINT NOT NULL);
                     {}
                     {}
                     CREATE TABLE flock_format AS SELECT {} AS version;",
                    sql::schema("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", ", position"),
                    super::shared::schema(),
                    boards::ADD_COLUMNS,
                    format::VERSION
                );
                transaction.batch_execute(&tables).await?;
            }
            let version = transaction.query_one("SELECT version FROM flock_format", &[]).await?.try_get(0)?;
            transaction.commit().await.map(|()| version)
        };
        format::check(version.await.map_err(explained)?)?;
        Ok(client)
    }
}

/// Raises the format of older tables.
pub(super) async fn migrate(client: &Client) -> Result<(), BoxError> {
    let (columns, with_boards, current) = (boards::ADD_COLUMNS, boards::FIRST_FORMAT, format::VERSION);
    // One batch is one transaction, unless it is sent inside another.
    let migration = format!(
        "{TAKE_TURN};
         DO $$ BEGIN IF (SELECT version FROM flock_format) < {with_boards} THEN {columns} END IF; END $$;
         UPDATE flock_format SET version = {current} WHERE version < {current}"
    );
    client.batch_execute(&migration).await.map_err(explained)
}

/// The driver's own text is only "db error", and the server's details may quote a row.
pub(super) fn explained(error: tokio_postgres::Error) -> BoxError {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}").into(),
        (None, None) => error.into(),
    }
}
