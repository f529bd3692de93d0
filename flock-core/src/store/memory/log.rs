//! A list in the order of commits, whose entries keep their positions when others are removed.

use std::collections::BTreeMap;
use std::ops::Range;

/// Removing an entry shifts at most this many others.
const CHUNK_LEN: usize = 128;

/// No operation takes a time that grows with the length, as the doubling of a `Vec` would.
pub(super) struct Log<E> {
    /// The chunks that take no more entries, by their `start`.
    closed: BTreeMap<i64, Chunk<E>>,
    /// The newest entries. They are kept apart so that a push searches nothing.
    open: Chunk<E>,
    len: usize,
}

struct Chunk<E> {
    /// The position that its first entry had.
    start: i64,
    /// Each entry's position less `start`. Whole positions would take a third of a log's memory.
    offsets: Vec<u16>,
    entries: Vec<E>,
}

impl<E> Default for Log<E> {
    fn default() -> Self {
        Self { closed: BTreeMap::new(), open: Chunk::new(0, 0), len: 0 }
    }
}

impl<E> Log<E> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// `position` must be higher than every earlier one.
    #[inline]
    pub(super) fn push(&mut self, position: i64, entry: E) {
        let offset = match u16::try_from(position - self.open.start) {
            Ok(offset) if self.open.entries.len() < CHUNK_LEN => offset,
            _ => {
                self.begin_chunk(position);
                0
            }
        };
        self.open.offsets.push(offset);
        self.open.entries.push(entry);
        self.len += 1;
    }

    #[cold]
    fn begin_chunk(&mut self, start: i64) {
        let mut last = std::mem::replace(&mut self.open, Chunk::new(start, CHUNK_LEN));
        if !last.entries.is_empty() {
            last.shrink_if_sparse();
            self.closed.insert(last.start, last);
        }
    }

    pub(super) fn get(&self, position: i64) -> Option<&E> {
        self.chunk_of(position)?.get(position)
    }

    /// Like [`get`](Self::get), and quicker for a series of positions that lie close together.
    pub(super) fn getter<'a>(&'a self) -> impl FnMut(i64) -> Option<&'a E> {
        let mut last = &self.open;
        move |position| {
            last.get(position).or_else(|| {
                last = self.chunk_of(position)?;
                last.get(position)
            })
        }
    }

    fn chunk_of(&self, position: i64) -> Option<&Chunk<E>> {
        if position >= self.open.start { Some(&self.open) } else { Some(self.closed.range(..=position).next_back()?.1) }
    }

    /// The entries at these positions, oldest first.
    pub(super) fn range(&self, Range { start, end }: Range<i64>) -> impl DoubleEndedIterator<Item = (i64, &E)> {
        let end = end.max(start);
        let first_chunk = self.closed.range(..=start).next_back().map_or(start, |(key, _)| *key);
        self.closed.range(first_chunk..end).map(|(_, chunk)| chunk).chain([&self.open]).flat_map(move |chunk| {
            let indexes = chunk.count_before(start)..chunk.count_before(end);
            indexes.map(|index| (chunk.start + i64::from(chunk.offsets[index]), &chunk.entries[index]))
        })
    }

    pub(super) fn remove(&mut self, position: i64) -> Option<E> {
        let entry = if position >= self.open.start {
            self.open.remove(position)?
        } else {
            let (&start, chunk) = self.closed.range_mut(..=position).next_back()?;
            let entry = chunk.remove(position)?;
            if chunk.entries.is_empty() {
                self.closed.remove(&start);
            } else {
                chunk.shrink_if_sparse();
            }
            entry
        };
        self.len -= 1;
        Some(entry)
    }
}

impl<E> Chunk<E> {
    fn new(start: i64, capacity: usize) -> Self {
        Self { start, offsets: Vec::with_capacity(capacity), entries: Vec::with_capacity(capacity) }
    }

    fn get(&self, position: i64) -> Option<&E> {
        Some(&self.entries[self.index_of(position)?])
    }

    fn index_of(&self, position: i64) -> Option<usize> {
        self.offsets.binary_search(&u16::try_from(position - self.start).ok()?).ok()
    }

    fn count_before(&self, position: i64) -> usize {
        self.offsets.partition_point(|&offset| self.start + i64::from(offset) < position)
    }

    fn remove(&mut self, position: i64) -> Option<E> {
        let index = self.index_of(position)?;
        self.offsets.remove(index);
        Some(self.entries.remove(index))
    }

    /// A cascade that waits for long would otherwise hold on to a whole chunk.
    fn shrink_if_sparse(&mut self) {
        if self.offsets.len() <= self.offsets.capacity() / 8 {
            self.offsets.shrink_to_fit();
            self.entries.shrink_to_fit();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_sorted_map_would_across_gaps_and_removals() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut log, mut map) = (Log::default(), BTreeMap::new());
        let mut end = 0;
        for step in 0..4_000 {
            if random.u8(..3) > 0 {
                end += if random.u16(..300) == 0 { random.i64(65_000..70_000) } else { random.i64(1..4) };
                log.push(end, step);
                map.insert(end, step);
            }
            let near = map.keys().nth(random.usize(..=map.len())).unwrap_or(&end) + random.i64(-1..=1);
            assert_eq!(log.get(near), map.get(&near));
            if random.u8(..3) == 0 {
                assert_eq!(log.remove(near), map.remove(&near));
            }
            let range = near..near + random.i64(0..400);
            assert!(log.range(range.clone()).rev().eq(map.range(range).rev().map(|(at, step)| (*at, step))));
        }
        assert!(log.range(0..i64::MAX).eq(map.iter().map(|(at, step)| (*at, step))));
        let mut get = log.getter();
        assert!(map.keys().flat_map(|at| [*at, at + 1]).all(|at| get(at) == map.get(&at)));
        assert_eq!(log.len(), map.len());
    }
}
