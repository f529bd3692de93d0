//! A list that only grows, and whose clones share their items.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

/// Cloning it and appending to it cost the same at any length. Only a caller who reads the items pays for all.
#[derive(Clone)]
pub(crate) struct SharedList<T> {
    last: Option<Arc<Part<T>>>,
    /// All items in one piece, once they have been read.
    joined: OnceLock<Vec<T>>,
}

struct Part<T> {
    items: Vec<T>,
    earlier: Option<Arc<Part<T>>>,
}

impl<T> SharedList<T> {
    pub(crate) fn append(&mut self, items: Vec<T>) {
        if !items.is_empty() {
            self.last = Some(Arc::new(Part { items, earlier: self.last.take() }));
            self.joined.take();
        }
    }
}

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        Self { last: None, joined: OnceLock::new() }
    }
}

impl<T> FromIterator<T> for SharedList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::default();
        list.append(items.into_iter().collect());
        list
    }
}

impl<T: Clone> Deref for SharedList<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self.last.as_deref() {
            None => &[],
            Some(Part { items, earlier: None }) => items,
            last => self.joined.get_or_init(|| {
                let parts: Vec<_> = std::iter::successors(last, |part| part.earlier.as_deref()).collect();
                parts.iter().rev().flat_map(|part| &part.items).cloned().collect()
            }),
        }
    }
}

impl<T: Clone + fmt::Debug> fmt::Debug for SharedList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A long chain of parts is too deep to drop by recursion.
impl<T> Drop for Part<T> {
    fn drop(&mut self) {
        while let Some(mut earlier) = self.earlier.take().and_then(Arc::into_inner) {
            self.earlier = earlier.earlier.take();
        }
    }
}
