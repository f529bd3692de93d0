//! A list in the order of commits, whose entries keep their positions when others are removed.

use std::collections::BTreeMap;
use std::ops::Range;

/// Removing an entry shifts at most this many others.
const CHUNK_LEN: usize = 64;

/// No operation takes a time that grows with the length, as the doubling of a `Vec` would.
pub(super) struct Log<E> {
    /// Each chunk is under the position that its first entry had.
    chunks: BTreeMap<i64, Vec<(i64, E)>>,
    len: usize,
}

impl<E> Default for Log<E> {
    fn default() -> Self {
        Self { chunks: BTreeMap::new(), len: 0 }
    }
}

impl<E> Log<E> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// `position` must be higher than every earlier one.
    pub(super) fn push(&mut self, position: i64, entry: E) {
        match self.chunks.last_entry().filter(|last| last.get().len() < CHUNK_LEN) {
            Some(last) => last.into_mut().push((position, entry)),
            None => self.chunks.entry(position).or_insert(Vec::with_capacity(CHUNK_LEN)).push((position, entry)),
        }
        self.len += 1;
    }

    pub(super) fn get(&self, position: i64) -> Option<&E> {
        let (_, chunk) = self.chunks.range(..=position).next_back()?;
        Some(&chunk[chunk.binary_search_by_key(&position, |(at, _)| *at).ok()?].1)
    }

    /// The entries at these positions, oldest first.
    pub(super) fn range(&self, Range { start, end }: Range<i64>) -> impl DoubleEndedIterator<Item = (i64, &E)> {
        let end = end.max(start);
        let first_chunk = self.chunks.range(..=start).next_back().map_or(start, |(key, _)| *key);
        self.chunks.range(first_chunk..end).flat_map(move |(_, chunk)| {
            let count_before = |position: i64| chunk.partition_point(|(at, _)| *at < position);
            chunk[count_before(start)..count_before(end)].iter().map(|(at, entry)| (*at, entry))
        })
    }

    pub(super) fn remove(&mut self, position: i64) -> Option<E> {
        let (&key, chunk) = self.chunks.range_mut(..=position).next_back()?;
        let (_, entry) = chunk.remove(chunk.binary_search_by_key(&position, |(at, _)| *at).ok()?);
        self.len -= 1;
        if chunk.is_empty() {
            self.chunks.remove(&key);
        } else if chunk.len() <= chunk.capacity() / 8 {
            // A cascade that waits for long would otherwise hold on to a whole chunk.
            chunk.shrink_to_fit();
        }
        Some(entry)
    }
}
