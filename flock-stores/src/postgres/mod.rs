//! A blackboard in PostgreSQL, which several boards may share.

mod address;
mod boards;
mod failure;
mod lead;
mod server;
mod shared;
mod tls;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use flock_core::store::{Backend, Batch, Deposed, Filter, Row, Table, Work};
use flock_core::{BoxError, Error};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Transaction};

use self::failure::explained;
use self::server::Server;
use crate::sql;

/// With its type, a statement takes one trip to the server.
type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

/// Writers take turns, so that positions appear in their order and a reader's next page misses nothing.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(hashtextextended('flock ' || current_schema(), 0))";

/// A store in PostgreSQL, in tables whose names begin with `flock_`.
///
/// All who connect to one schema read each other's artifacts and history. Ids and unfinished work belong to a
/// [board](Self::board), which one process drives at a time.
#[must_use]
pub struct Postgres {
    server: Server,
    board: String,
    is_standby: bool,
    reader: tokio::sync::Mutex<Arc<Client>>,
    /// Its session holds the board's lock. A call takes it out, so one that fails or is dropped ends the session.
    leader: parking_lot::Mutex<Option<Client>>,
    /// For writing with no leader. A turn takes it out, so one that fails or is dropped ends the session.
    writer: tokio::sync::Mutex<Option<Client>>,
    /// Whether a turn has raised the format, if it had to.
    is_migrated: AtomicBool,
    /// Whether the tables are known to have their column of boards.
    has_boards: AtomicBool,
    /// 0 unless this leads.
    epoch: AtomicI64,
}

impl Postgres {
    /// Connects to `postgres://user:password@host/database` or `host=.. user=..`, and creates the tables if they are
    /// missing.
    ///
    /// `sslmode` and `sslrootcert` are libpq's, except that `require` always checks the certificate.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the URL is malformed, the server cannot be reached or refuses the login, or the tables
    /// cannot be created or are those of a newer Flock.
    pub async fn connect(url: &str) -> flock_core::Result<Self> {
        let connect = async {
            let server = Server::new(url)?;
            let reader = Arc::new(server.prepare().await?).into();
            let (board, leader, epoch) = ("default".to_owned(), Default::default(), AtomicI64::default());
            let (writer, is_migrated, has_boards) = Default::default();
            Ok(Self { server, board, is_standby: false, reader, leader, writer, is_migrated, has_boards, epoch })
        };
        connect.await.map_err(|error: BoxError| Error::Store(format!("cannot use PostgreSQL: {error}").into()))
    }

    /// Names the board that this process drives, `default` by default. Give each workflow its own.
    pub fn board(self, name: impl Into<String>) -> Self {
        Self { board: name.into(), ..self }
    }

    /// Has `build()` wait while another process drives the board, and take over when that one ends.
    ///
    /// It also waits, with a warning, for a server that is down or full. It fails on what waiting cannot mend, such as
    /// a wrong password.
    pub fn standby(self, is_standby: bool) -> Self {
        Self { is_standby, ..self }
    }

    fn leader(&self) -> parking_lot::MutexGuard<'_, Option<Client>> {
        self.leader.lock()
    }

    async fn query(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<tokio_postgres::Row>, BoxError> {
        let client = self.reader.lock().await.clone();
        match client.query_typed(sql, parameters).await {
            // The server may have been restarted since the last query.
            Err(error) if error.is_closed() || client.is_closed() => {
                let client = Arc::new(self.server.connect().await?);
                *self.reader.lock().await = client.clone();
                client.query_typed(sql, parameters).await.map_err(explained)
            }
            outcome => outcome.map_err(explained),
        }
    }

    /// A reader leaves older tables as they are, and a writer may migrate them at any time.
    async fn has_boards(&self) -> Result<bool, BoxError> {
        if !self.has_boards.load(Ordering::Relaxed) {
            let formats = self.query("SELECT version FROM flock_format", &[]).await?;
            let has_boards = formats.iter().any(|row| row.get::<_, i32>(0) >= boards::FIRST_FORMAT);
            self.has_boards.fetch_or(has_boards, Ordering::Relaxed);
        }
        Ok(self.has_boards.load(Ordering::Relaxed))
    }

    /// The lock only says who may lead. It is the epoch, checked in each transaction, that keeps an old leader out.
    async fn as_leader<T>(
        &self,
        job: impl AsyncFnOnce(&Transaction<'_>) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, BoxError> {
        let (kept, epoch) = (self.leader().take().filter(|it| !it.is_closed()), self.epoch.load(Ordering::SeqCst));
        let still_leads = "SELECT 1 FROM flock_boards WHERE name = $1 AND epoch = $2";
        let Some(mut client) = (if kept.is_some() { kept } else { self.lock_board().await? }) else {
            let is_deposed =
                self.query(still_leads, &[(&self.board, Type::TEXT), (&epoch, Type::INT8)]).await?.is_empty();
            return Err(if is_deposed { Deposed.into() } else { "an earlier session still holds the board".into() });
        };
        let transaction = client.transaction().await.map_err(explained)?;
        let fence = format!("{still_leads} FOR UPDATE");
        transaction.query_opt(&fence, &[&self.board, &epoch]).await.map_err(explained)?.ok_or(Deposed)?;
        let result = job(&transaction).await.map_err(explained)?;
        transaction.commit().await.map_err(explained)?;
        *self.leader() = Some(client).filter(|_| self.epoch.load(Ordering::SeqCst) != 0);
        Ok(result)
    }

    async fn write_in(&self, transaction: &Transaction<'_>, batch: &Batch) -> Result<(), tokio_postgres::Error> {
        let begin = format!("WITH turn AS ({TAKE_TURN}) UPDATE flock_boards SET batch = $2 FROM turn WHERE name = $1");
        transaction.execute(&begin, &[&self.board, &batch.number]).await?;
        insert(transaction.client(), &self.board, Table::Artifacts, &batch.artifacts).await?;
        insert(transaction.client(), &self.board, Table::Records, &batch.records).await?;
        let (keys, data): (Vec<_>, Vec<_>) = batch.new_work.iter().map(|work| (&work.key, &work.data)).unzip();
        let work = "WITH done AS (DELETE FROM flock_work WHERE board = $1 AND key = ANY($2)) \
                    INSERT INTO flock_work SELECT $1, * FROM unnest($3::text[], $4::text[]) \
                    ON CONFLICT (board, key) DO UPDATE SET data = excluded.data";
        transaction.execute(work, &[&self.board, &batch.done_work, &keys, &data]).await.map(drop)
    }
}

impl Backend for Postgres {
    async fn lead(&self) -> Result<Vec<Work>, BoxError> {
        if self.is_standby { self.stand_by().await } else { self.lead_or_refuse().await }
    }

    fn resign(&self) {
        self.epoch.store(0, Ordering::SeqCst);
        self.leader().take();
    }

    async fn write(&self, batch: Batch) -> Result<(), BoxError> {
        self.as_leader(async move |transaction| self.write_in(transaction, &batch).await).await
    }

    async fn last_batch(&self) -> Result<i64, BoxError> {
        let last = "SELECT batch FROM flock_boards WHERE name = $1";
        self.as_leader(async move |transaction| Ok(transaction.query_one(last, &[&self.board]).await?.get(0))).await
    }

    async fn select(&self, table: Table, filter: Filter) -> Result<Vec<Row>, BoxError> {
        let has_boards = self.has_boards().await?;
        let board_test = if has_boards { boards::row_condition(table, &filter) } else { String::new() };
        let (query, lists) = sql::select(table, &filter, &board_test, |column, nth, list| match list {
            [_] => format!("{column} = (${nth}::text[])[1]"),
            _ => format!("{column} = ANY(${nth})"),
        });
        let mut parameters: Vec<Parameter<'_>> = lists.iter().map(|list| (list as _, Type::TEXT_ARRAY)).collect();
        if has_boards {
            parameters.push((&self.board, Type::TEXT));
        }
        let rows = self.query(&query, &parameters).await?;
        let to_row = |row: &tokio_postgres::Row| {
            let [id, kind, agent, cascade, header, payload] = [1, 2, 3, 4, 6, 7].map(|column| row.get(column));
            Row { position: row.get(0), id, kind, agent, cascade, at: row.get(5), header, payload }
        };
        Ok(rows.iter().map(to_row).collect())
    }

    async fn work(&self) -> Result<Vec<Work>, BoxError> {
        let work = "SELECT CASE WHEN board = $1 THEN key ELSE $2 END, data FROM flock_work \
                    UNION ALL SELECT DISTINCT 'elsewhere', \
                    json_build_object('elsewhere', unnest(cascades))::text FROM flock_shared";
        let rows = self.query(work, &[(&self.board, Type::TEXT), (&Work::OF_ANOTHER_BOARD, Type::TEXT)]).await?;
        Ok(rows.iter().map(to_work).collect())
    }

    async fn remove(&self, cascades: Vec<String>) -> Result<(), BoxError> {
        let own = "correlation_id = ANY($1) AND (board IS NULL OR board = $2)";
        let delete = format!(
            "WITH artifacts AS (DELETE FROM flock_artifacts WHERE {own}) DELETE FROM flock_records WHERE {own}"
        );
        self.as_leader(async move |transaction| transaction.execute(&delete, &[&cascades, &self.board]).await.map(drop))
            .await
    }

    fn shared(&self) -> Option<&dyn flock_core::unstable::shared_store::SharedBackend> {
        Some(self)
    }
}

async fn insert(client: &Client, board: &str, table: Table, rows: &[Row]) -> Result<(), tokio_postgres::Error> {
    if rows.is_empty() {
        return Ok(());
    }
    let fields: [fn(&Row) -> &String; 6] =
        [|it| &it.id, |it| &it.kind, |it| &it.agent, |it| &it.cascade, |it| &it.header, |it| &it.payload];
    let (texts, times) =
        (fields.map(|field| Vec::from_iter(rows.iter().map(field))), Vec::from_iter(rows.iter().map(|row| row.at)));
    let mut parameters: Vec<Parameter<'_>> = texts.iter().map(|column| (column as _, Type::TEXT_ARRAY)).collect();
    parameters.insert(4, (&times, Type::INT8_ARRAY));
    parameters.push((&board, Type::TEXT));
    let (table, columns) = (sql::name(table), sql::COLUMNS);
    let insert = format!("INSERT INTO {table} ({columns}, board) SELECT *, $8 FROM unnest($1, $2, $3, $4, $5, $6, $7)");
    client.query_typed(&insert, &parameters).await.map(drop)
}

fn to_work(row: &tokio_postgres::Row) -> Work {
    Work { key: row.get(0), data: row.get(1) }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").field("board", &self.board).finish_non_exhaustive()
    }
}
