//! The rows and the work of every board, in memory, where they can be queried.

use std::collections::{BTreeMap, HashMap};

use flock_core::BoxError;
use flock_core::store::{Batch, Filter, Row, Table, Work};

use super::api::Api;
use super::head::Head;
use super::log::{Entry, Log};

#[derive(Default)]
pub(super) struct Mirror {
    boards: BTreeMap<String, Board>,
}

/// What is in `log`.
#[derive(Default)]
struct Board {
    log: Log,
    /// Indexed by [`Table`].
    tables: [Rows; 2],
    work: BTreeMap<String, String>,
    last_position: i64,
}

/// The rows in the order of their positions, and where each id and cascade is among them.
#[derive(Default)]
struct Rows {
    rows: Vec<Row>,
    by_id: Index,
    by_cascade: Index,
}

type Index = HashMap<String, Vec<usize>>;

impl Mirror {
    /// Reads what `head` lists and this lacks, of all boards or `only` of one.
    pub(super) async fn catch_up(&mut self, api: &Api, head: &Head, only: Option<&str>) -> Result<(), BoxError> {
        for (name, log) in head.boards.iter().filter(|(name, _)| only.is_none_or(|only| only == *name)) {
            let known = &self.boards.entry(name.clone()).or_default().log;
            if log != known {
                let entries = log.entries_since(known, api).await?;
                self.advance(name, log.clone(), entries);
            }
        }
        Ok(())
    }

    /// Takes in the entries that lead from the board's known log to `log`.
    pub(super) fn advance(&mut self, name: &str, log: Log, entries: Vec<Entry>) {
        let board = self.boards.entry(name.to_owned()).or_default();
        if !log.continues(&board.log) {
            *board = Board::default();
        }
        let mut entries = entries.into_iter().peekable();
        while let Some(entry) = entries.next() {
            board.add(entry.batch, entries.peek().map_or(log.start, |next| next.previous_start));
        }
        board.log = log;
    }

    /// The rows that `own` sees. Another board's row passes only if that board is the home of its id and its cascade.
    pub(super) fn select(&self, own: &str, table: Table, filter: &Filter) -> Vec<Row> {
        let mut found = Vec::new();
        for (name, board) in self.boards.iter().filter(|(name, _)| !filter.own_board || *name == own) {
            let is_home = |key: &str, index| self.home(own, key, index).is_none_or(|home| home == name);
            let is_visible = |row: &&Row| {
                name == own
                    || (table == Table::Records || is_home(&row.id, |rows| &rows.by_id))
                        && (filter.cascades.is_empty() || is_home(&row.cascade, |rows| &rows.by_cascade))
            };
            found.extend(board.tables[table as usize].select(filter).filter(is_visible).take(filter.limit));
        }
        found.sort_by_key(|row| if filter.newest_first { -row.position } else { row.position });
        found.into_iter().take(filter.limit).cloned().collect()
    }

    /// Whose artifacts `own` reads under an id or a cascade: its own if it has any, else those of the first that had.
    fn home(&self, own: &str, key: &str, index: fn(&Rows) -> &Index) -> Option<&String> {
        let firsts = self.boards.iter().filter_map(|(name, board)| {
            let artifacts = &board.tables[Table::Artifacts as usize];
            let first = &artifacts.rows[*index(artifacts).get(key)?.first()?];
            Some((name != own, first.position, name))
        });
        firsts.min().map(|(.., name)| name)
    }

    pub(super) fn has_work(&self, name: &str, key: &str) -> bool {
        self.boards.get(name).is_some_and(|board| board.work.contains_key(key))
    }

    pub(super) fn work_of(&self, name: &str) -> Vec<Work> {
        let work = self.boards.get(name).into_iter().flat_map(|board| &board.work);
        work.map(|(key, data)| Work { key: key.clone(), data: data.clone() }).collect()
    }

    pub(super) fn all_work(&self, own: &str) -> Vec<Work> {
        let others = self.boards.iter().filter(|(name, _)| *name != own).flat_map(|(_, board)| board.work.values());
        let others = others.map(|data| Work { key: Work::OF_ANOTHER_BOARD.to_owned(), data: data.clone() });
        self.work_of(own).into_iter().chain(others).collect()
    }
}

impl Board {
    /// Numbers the rows from `start`, except those that have kept their positions through pruning.
    fn add(&mut self, batch: Batch, start: i64) {
        let mut next = start.max(self.last_position + 1);
        for (table, rows) in self.tables.iter_mut().zip([batch.artifacts, batch.records]) {
            for mut row in rows {
                if row.position == 0 {
                    row.position = next;
                    next += 1;
                }
                self.last_position = self.last_position.max(row.position);
                table.push(row);
            }
        }
        for key in &batch.done_work {
            self.work.remove(key);
        }
        self.work.extend(batch.new_work.into_iter().map(|work| (work.key, work.data)));
    }
}

impl Rows {
    fn push(&mut self, row: Row) {
        self.by_id.entry(row.id.clone()).or_default().push(self.rows.len());
        self.by_cascade.entry(row.cascade.clone()).or_default().push(self.rows.len());
        self.rows.push(row);
    }

    /// In the filter's order, and without its limit.
    fn select<'a>(&'a self, filter: &'a Filter) -> impl Iterator<Item = &'a Row> {
        let start = self.rows.partition_point(|row| row.position < filter.positions.start);
        let end = self.rows.partition_point(|row| row.position < filter.positions.end).max(start);
        let listed = |index: &'a Index, key: &String| {
            let places = index.get(key).map_or(&[][..], Vec::as_slice);
            &places[places.partition_point(|place| *place < start)..places.partition_point(|place| *place < end)]
        };
        let (keys, index) =
            if filter.cascades.is_empty() { (&filter.ids, &self.by_id) } else { (&filter.cascades, &self.by_cascade) };
        let places: Box<dyn DoubleEndedIterator<Item = usize>> = match &keys[..] {
            [] => Box::new(start..end),
            [key] => Box::new(listed(index, key).iter().copied()),
            keys => {
                let mut places: Vec<_> = keys.iter().flat_map(|key| listed(index, key)).copied().collect();
                places.sort_unstable();
                places.dedup();
                Box::new(places.into_iter())
            }
        };
        let places = if filter.newest_first { Box::new(places.rev()) } else { places };
        places.map(|place| &self.rows[place]).filter(|row| filter.admits(row))
    }
}
