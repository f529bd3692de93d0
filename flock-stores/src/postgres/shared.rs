//! The table through which the processes of a flock on Temporal hand each other work.

use std::sync::atomic::{AtomicBool, Ordering};

use flock_core::BoxError;
use flock_core::store::Table;
use flock_core::unstable::shared_store::{
    EntryFilter, RECEIPT, SharedBackend, SharedEntry, WriteSet, WriteTransaction,
};
use futures_util::future::{BoxFuture, try_join, try_join_all, try_join3};
use tokio::sync::MutexGuard;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::failure::explained;
use super::server::migrate;
use super::{Parameter, Postgres, TAKE_TURN, insert};

pub(super) fn schema() -> String {
    format!(
        "CREATE TABLE flock_shared (position BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue TEXT NOT NULL, \
         key TEXT NOT NULL, kind TEXT NOT NULL, owner TEXT NOT NULL, cascades TEXT[] NOT NULL, due BIGINT NOT NULL, \
         data TEXT NOT NULL, UNIQUE (queue, key));
         CREATE INDEX flock_shared_by_owner ON flock_shared (owner, kind, position);
         CREATE INDEX flock_shared_by_kind ON flock_shared (kind, queue, due);
         CREATE INDEX flock_shared_by_cascade ON flock_shared USING gin (cascades) WITH (fastupdate = off);
         CREATE INDEX flock_receipts ON flock_records (id) WHERE kind = '{RECEIPT}';"
    )
}

/// The condition of a search, and its parameters.
fn condition<'a>(queue: &'a &str, search: &'a EntryFilter) -> (String, Vec<Parameter<'a>>) {
    let (mut sql, mut parameters) = ("queue = $1".to_owned(), vec![(queue as _, Type::TEXT)]);
    let EntryFilter { keys, kinds, owners, cascades, after, up_to, due_by, .. } = search;
    for (test, list) in [("key = ANY", keys), ("kind = ANY", kinds), ("owner = ANY", owners), ("cascades &&", cascades)]
    {
        if !list.is_empty() {
            parameters.push((list as _, Type::TEXT_ARRAY));
            sql += &format!(" AND {test}(${})", parameters.len());
        }
    }
    for (test, bound) in [("position >", after), ("position <=", up_to), ("due <=", due_by)] {
        sql.extend(bound.map(|bound| format!(" AND {test} {bound}")));
    }
    (sql, parameters)
}

#[doc(hidden)]
impl SharedBackend for Postgres {
    fn find<'a>(&'a self, queue: &'a str, search: EntryFilter) -> BoxFuture<'a, Result<Vec<SharedEntry>, BoxError>> {
        Box::pin(async move {
            let ((condition, parameters), data) =
                (condition(&queue, &search), if search.with_data { "data" } else { "''" });
            // Sorting for one row would have it read them all.
            let end = match search.limit {
                Some(1) if !search.with_data => "LIMIT 1".to_owned(),
                Some(limit) => format!("ORDER BY position LIMIT {limit}"),
                None => "ORDER BY position".to_owned(),
            };
            let mut sql = format!(
                "SELECT position, key, kind, owner, cascades, due, {data} FROM flock_shared WHERE {condition} {end}"
            );
            if let Some(due) = search.postpone_to {
                // A row that is locked is being removed, and waiting for it could deadlock.
                sql = format!(
                    "WITH found AS ({sql}), moved AS (UPDATE flock_shared SET due = {due} WHERE position IN (SELECT \
                     position FROM flock_shared WHERE position IN (SELECT position FROM found) FOR UPDATE SKIP LOCKED)) \
                     SELECT * FROM found ORDER BY position"
                );
            }
            let to_entry = |row: &tokio_postgres::Row| {
                let [key, kind, owner, data] = [1, 2, 3, 6].map(|column| row.get(column));
                SharedEntry { position: row.get(0), key, kind, owner, cascades: row.get(4), due: row.get(5), data }
            };
            Ok(self.query(&sql, &parameters).await?.iter().map(to_entry).collect())
        })
    }

    fn last_positions(&self) -> BoxFuture<'_, Result<[i64; 2], BoxError>> {
        let sql = "SELECT (SELECT max(position) FROM flock_artifacts), (SELECT max(position) FROM flock_records)";
        Box::pin(async {
            let rows = self.query(sql, &[]).await?;
            Ok([0, 1].map(|column| rows.first().and_then(|row| row.get(column)).unwrap_or_default()))
        })
    }

    fn begin_write(&self) -> BoxFuture<'_, Result<Box<dyn WriteTransaction<'_> + '_>, BoxError>> {
        Box::pin(async {
            let mut place = self.writer.lock().await;
            let begin = format!("BEGIN; {TAKE_TURN}");
            let kept = match place.take() {
                // The server may have been restarted since the last turn.
                Some(client) => client.batch_execute(&begin).await.ok().map(|()| client),
                None => None,
            };
            let client = match kept {
                Some(client) => client,
                None => {
                    let client = self.server.connect().await?;
                    client.batch_execute(&begin).await.map_err(explained).map(|()| client)?
                }
            };
            Ok(Box::new(Turn { place, client, board: &self.board, is_migrated: &self.is_migrated })
                as Box<dyn WriteTransaction<'_>>)
        })
    }
}

struct Turn<'a> {
    place: MutexGuard<'a, Option<Client>>,
    client: Client,
    board: &'a str,
    is_migrated: &'a AtomicBool,
}

impl<'a> WriteTransaction<'a> for Turn<'a> {
    fn commit(self: Box<Self>, queue: &'a str, edit: WriteSet) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let (Self { mut place, client, board, is_migrated }, queue) = (*self, &queue);
            let remove = async |search: &EntryFilter| {
                let (condition, parameters) = condition(queue, search);
                client.query_typed(&format!("DELETE FROM flock_shared WHERE {condition}"), &parameters).await
            };
            let adds_nothing = edit.artifacts.is_empty() && edit.records.is_empty() && edit.put.is_empty();
            let must_migrate = !adds_nothing && !is_migrated.load(Ordering::Relaxed);
            if must_migrate {
                migrate(&client).await?;
            }
            let rows = try_join(
                insert(&client, board, Table::Artifacts, &edit.artifacts),
                insert(&client, board, Table::Records, &edit.records),
            );
            // They are sent in this order, without waiting for each other.
            let removals = try_join_all(Vec::from_iter(edit.remove.iter().map(remove)));
            try_join3(rows, removals, put(&client, queue, &edit.put)).await.map_err(explained)?;
            client.batch_execute("COMMIT").await.map_err(explained)?;
            is_migrated.fetch_or(must_migrate, Ordering::Relaxed);
            *place = Some(client);
            Ok(())
        })
    }
}

async fn put(client: &Client, queue: &str, entries: &[SharedEntry]) -> Result<(), tokio_postgres::Error> {
    if entries.is_empty() {
        return Ok(());
    }
    let fields: [fn(&SharedEntry) -> &String; 4] = [|it| &it.key, |it| &it.kind, |it| &it.owner, |it| &it.data];
    let texts = fields.map(|field| Vec::from_iter(entries.iter().map(field)));
    // `unnest` would flatten an array of arrays.
    let cascades = Vec::from_iter(entries.iter().map(|it| serde_json::Value::from(&it.cascades[..]).to_string()));
    let dues = Vec::from_iter(entries.iter().map(|entry| entry.due));
    let mut parameters: Vec<Parameter<'_>> = texts.iter().map(|column| (column as _, Type::TEXT_ARRAY)).collect();
    parameters.extend::<[Parameter<'_>; 3]>([
        (&cascades, Type::TEXT_ARRAY),
        (&dues, Type::INT8_ARRAY),
        (&queue, Type::TEXT),
    ]);
    let sql = "INSERT INTO flock_shared (queue, key, kind, owner, data, cascades, due) \
               SELECT $7, key, kind, owner, data, ARRAY(SELECT json_array_elements_text(cascades::json)), due \
               FROM unnest($1, $2, $3, $4, $5, $6) AS new (key, kind, owner, data, cascades, due) \
               ON CONFLICT (queue, key) DO UPDATE SET kind = excluded.kind, data = excluded.data, due = excluded.due";
    client.query_typed(sql, &parameters).await.map(drop)
}
