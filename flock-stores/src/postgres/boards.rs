//! Keeps apart the ids of the boards that share a schema.
//!
//! Each row names its board. One from before format 3 names none, and belongs to every board, as it did then.

use flock_core::store::{Filter, Table};

use crate::sql;

/// The first format whose rows name their board.
pub(super) const FIRST_FORMAT: i32 = 3;

/// Turns the tables that [`sql::schema`] makes into those of this format. No row is rewritten.
pub(super) const ADD_COLUMNS: &str = "
    ALTER TABLE flock_artifacts ADD COLUMN board TEXT;
    ALTER TABLE flock_records ADD COLUMN board TEXT;
    DROP INDEX flock_artifacts_by_id;
    CREATE UNIQUE INDEX flock_artifacts_by_id ON flock_artifacts (id, board);
    DROP INDEX flock_records_by_cascade;
    CREATE INDEX flock_records_by_cascade ON flock_records (correlation_id, kind, position);";

/// The condition on a row's board, for [`sql::select`]. It takes this board's name as the parameter after the filter's lists.
///
/// Another board's row passes only if that board is the *home* of its id and its cascade: this board if it has them too,
/// and else the first that had. So an id means one thing to a reader, whoever else has used it.
pub(super) fn row_condition(table: Table, filter: &Filter) -> String {
    let own = format!("${}", sql::lists(filter).len() + 1);
    if filter.own_board {
        return format!(" AND (board IS NULL OR board = {own})");
    }
    let (rows, mut foreign) = (sql::name(table), String::from("true"));
    if table == Table::Artifacts {
        foreign += &format!(
            " AND board = (SELECT it.board FROM flock_artifacts it WHERE it.id = {rows}.id \
             ORDER BY it.board = {own} DESC, it.position LIMIT 1)"
        );
    }
    if !filter.cascades.is_empty() {
        let first = |test: &str| {
            format!(
                "(SELECT it.board FROM flock_artifacts it WHERE it.correlation_id = named AND it.board {test} \
                 ORDER BY it.position LIMIT 1)"
            )
        };
        let home = [first(&format!("= {own}")), first("IS NOT NULL")].join(", ");
        // The cascades are the parameter after the ids, if there are any.
        let cascades = 1 + usize::from(!filter.ids.is_empty());
        // It does not depend on the row, so the server works it out once, and only if it meets another board's row.
        let homes = format!("SELECT jsonb_object_agg(named, coalesce({home})) FROM unnest(${cascades}) named");
        // A stand-in has no home, since it has no artifact. Its id is made up.
        foreign += &format!(" AND board = coalesce(({homes}) ->> correlation_id, board)");
    }
    format!(" AND (board IS NULL OR board = {own} OR ({foreign}))")
}
