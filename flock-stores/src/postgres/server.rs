//! Connects to the server, and sets up its tables.

use std::time::Duration;

use flock_core::BoxError;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config};

use super::address::Address;
use super::failure::{depends_on_tls, explained, explained_both};
use super::tls::Tls;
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
    tls: Tls,
}

impl Server {
    pub(super) fn new(url: &str) -> Result<Self, BoxError> {
        let Address { mut config, sslmode, sslrootcert } = Address::parse(url)?;
        let mut tls = Tls::new(sslmode.as_deref(), sslrootcert.as_deref())?;
        if config.get_hosts().is_empty() {
            // A handshake needs a name.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        let is_tcp = |host: &Host| matches!(host, Host::Tcp(_));
        if config.get_hostaddrs().is_empty() && !config.get_hosts().iter().any(is_tcp) {
            // A Unix socket has no TLS, and libpq asks for none there.
            (tls.mode, tls.fallback) = (SslMode::Disable, None);
        }
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(PATIENCE));
        config.keepalives_idle(PATIENCE).keepalives_interval(PATIENCE / 4).tcp_user_timeout(3 * PATIENCE);
        Ok(Self { config, tls })
    }

    pub(super) async fn connect(&self) -> Result<Client, BoxError> {
        let client = match (self.log_in(self.tls.mode).await, self.tls.fallback) {
            (Err(first), Some(mode)) if depends_on_tls(&first) => {
                self.log_in(mode).await.map_err(|second| explained_both(&first, &second))?
            }
            (outcome, _) => outcome.map_err(explained)?,
        };
        client.batch_execute(SESSION).await.map_err(explained)?;
        Ok(client)
    }

    async fn log_in(&self, mode: SslMode) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = self.config.clone().ssl_mode(mode).connect(self.tls.connector.clone()).await?;
        tokio::spawn(connection);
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
                     {}
                     CREATE TABLE flock_format AS SELECT {} AS version;",
                    sql::schema("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", ", position"),
                    super::shared::schema(),
                    boards::ADD_COLUMNS,
                    sql::index_of_record_ids(", position"),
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

/// Raises the format of older tables. It refuses newer ones, which another process may have made since `prepare`.
pub(super) async fn migrate(client: &Client) -> Result<(), BoxError> {
    let (columns, with_boards, current) = (boards::ADD_COLUMNS, boards::FIRST_FORMAT, format::VERSION);
    // It is looked for first, because even `IF NOT EXISTS` locks the table and needs its owner.
    let index = sql::index_of_record_ids(", position");
    // One batch is one transaction, unless it is sent inside another.
    let migration = format!(
        "{TAKE_TURN};
         DO $$ BEGIN IF (SELECT version FROM flock_format) < {with_boards} THEN {columns} END IF; END $$;
         DO $$ BEGIN IF to_regclass('flock_records_by_id') IS NULL THEN {index} END IF; END $$;
         UPDATE flock_format SET version = {current} WHERE version < {current}"
    );
    client.batch_execute(&migration).await.map_err(explained)?;
    let version = client.query_one("SELECT version FROM flock_format", &[]).await.map_err(explained)?;
    Ok(format::check(version.try_get(0)?)?)
}
