//! The SQL that SQLite and PostgreSQL have in common.

use flock_core::store::{Filter, Table};

pub(crate) const COLUMNS: &str = "id, kind, agent, correlation_id, at, header, payload";
const COLUMNS_WITHOUT_PAYLOAD: &str = "id, kind, agent, correlation_id, at, header, CAST('' AS TEXT)";

/// Positions come with each index, so that pages need no sorting.
pub(crate) fn schema(position: &str, index_end: &str) -> String {
    let table = |name| {
        format!(
            "CREATE TABLE {name} (position {position}, id TEXT NOT NULL, kind TEXT NOT NULL, agent TEXT NOT NULL, \
             correlation_id TEXT NOT NULL, at BIGINT NOT NULL, header TEXT NOT NULL, payload TEXT NOT NULL);
             CREATE INDEX {name}_by_kind ON {name} (kind{index_end});"
        )
    };
    [table("flock_artifacts"), table("flock_records")].concat()
        + &format!(
            "CREATE UNIQUE INDEX flock_artifacts_by_id ON flock_artifacts (id);
             CREATE INDEX flock_artifacts_by_cascade ON flock_artifacts (correlation_id{index_end});
             CREATE INDEX flock_records_by_cascade ON flock_records (correlation_id, kind);"
        )
}

/// Finds a key of a cascade's state, however much state that has. An older store gains it when it is migrated.
pub(crate) fn index_of_record_ids(index_end: &str) -> String {
    format!("CREATE INDEX IF NOT EXISTS flock_records_by_id ON flock_records (correlation_id, kind, id{index_end});")
}

pub(crate) fn name(table: Table) -> &'static str {
    match table {
        Table::Artifacts => "flock_artifacts",
        Table::Records => "flock_records",
    }
}

/// The lists that a filter has, each with the expression that it tests. They are the parameters of [`select`].
pub(crate) fn lists(filter: &Filter) -> Vec<(String, &[String])> {
    let Filter { ids, kinds, agents, cascades, id_endings, cascade_endings, .. } = filter;
    let whole = [("id", ids), ("correlation_id", cascades), ("kind", kinds), ("agent", agents)];
    let whole = whole.into_iter().filter(|(_, list)| !list.is_empty()).map(|(name, list)| (name.to_owned(), &list[..]));
    let endings = [("id", id_endings), ("correlation_id", cascade_endings)].into_iter().filter_map(|(name, list)| {
        let length = list.first()?.chars().count();
        Some((format!("substr({name}, length({name}) + 1 - {length})"), &list[..]))
    });
    whole.chain(endings).collect()
}

/// The query, and the lists that are its parameters. `among` writes the test of a column against the nth of them.
/// `further_tests` is empty, or begins with ` AND`.
pub(crate) fn select<'a>(
    table: Table,
    filter: &'a Filter,
    further_tests: &str,
    among: impl Fn(&str, usize, &[String]) -> String,
) -> (String, Vec<&'a [String]>) {
    let Filter { times, positions, newest_first, limit, needs_payload, .. } = filter;
    let lists = lists(filter);
    let tests: String =
        lists.iter().zip(1..).map(|((column, list), nth)| format!(" AND {}", among(column, nth, list))).collect();
    // Bounds that exclude nothing are left out, lest they tempt the planner to walk the whole table in order.
    let bounds = [
        ("position >=", positions.start, 0),
        ("position <", positions.end, i64::MAX),
        ("at >=", times.start, 0),
        ("at <", times.end, i64::MAX),
    ];
    let bounds: String =
        bounds.iter().filter(|(_, at, open)| at != open).map(|(test, at, _)| format!(" AND {test} {at}")).collect();
    let (table, order) = (name(table), if *newest_first { "DESC" } else { "ASC" });
    let columns = if *needs_payload { COLUMNS } else { COLUMNS_WITHOUT_PAYLOAD };
    let sql = format!(
        "SELECT position, {columns} FROM {table} WHERE true{tests}{bounds}{further_tests} \
         ORDER BY position {order} LIMIT {limit}"
    );
    (sql, lists.into_iter().map(|(_, list)| list).collect())
}
