//! A bit set of small numbers, which needs no allocation below 64.

use smallvec::SmallVec;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct BitSet(SmallVec<[u64; 1]>);

impl BitSet {
    /// The number `n` is bit `n % 64` of word `n / 64`.
    pub(crate) fn from_words(words: SmallVec<[u64; 1]>) -> Self {
        Self(words)
    }

    /// The inverse of [`from_words`](Self::from_words).
    pub(crate) fn words(&self) -> &[u64] {
        &self.0
    }

    /// The set `0..end`.
    pub(crate) fn below(end: usize) -> Self {
        let partial_word = (!end.is_multiple_of(64)).then(|| (1 << (end % 64)) - 1);
        Self(std::iter::repeat_n(u64::MAX, end / 64).chain(partial_word).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, number: usize) -> bool {
        self.0.get(number / 64).is_some_and(|word| word & (1 << (number % 64)) != 0)
    }

    pub(crate) fn insert(&mut self, number: usize) {
        self.grow_to(number / 64 + 1);
        self.0[number / 64] |= 1 << (number % 64);
    }

    pub(crate) fn union_with(&mut self, other: &Self) {
        self.grow_to(other.0.len());
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            *mine |= theirs;
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        let end = self.0.last().map_or(0, |last| self.0.len() * 64 - last.leading_zeros() as usize);
        (0..end).filter(|&number| self.contains(number))
    }

    fn grow_to(&mut self, words: usize) {
        while self.0.len() < words {
            self.0.push(0);
        }
    }
}

impl FromIterator<usize> for BitSet {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        let mut bits = Self::default();
        for number in numbers {
            bits.insert(number);
        }
        bits
    }
}
