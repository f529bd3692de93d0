//! Keeps fields that are seldom set out of a struct of which there are many.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// A type whose usual value is known at compile time.
pub(crate) trait Usual: Clone + 'static {
    const USUAL: &'static Self;
}

/// A `T` that takes one word and no allocation until it is written to. Clones share it until one of them writes.
#[derive(Clone, Debug)]
pub(crate) struct Sparse<T>(Option<Arc<T>>);

impl<T> Sparse<T> {
    /// A cheap test. It may be false of a value that has been written to, and is the usual one again.
    #[inline]
    pub(crate) fn is_untouched(&self) -> bool {
        self.0.is_none()
    }
}

impl<T: Usual> Sparse<T> {
    pub(crate) fn into_inner(self) -> T {
        self.0.map_or_else(|| T::USUAL.clone(), Arc::unwrap_or_clone)
    }
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Usual + PartialEq> From<T> for Sparse<T> {
    fn from(value: T) -> Self {
        Self((value != *T::USUAL).then(|| Arc::new(value)))
    }
}

impl<T: Usual> Deref for Sparse<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::USUAL)
    }
}

impl<T: Usual> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(self.0.get_or_insert_with(|| Arc::new(T::USUAL.clone())))
    }
}

impl<T: Usual + PartialEq> PartialEq for Sparse<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
