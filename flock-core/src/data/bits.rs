//! A bit set of small numbers, which needs no allocation below 64.

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BitSet(Words);

/// Two words in size, where a `SmallVec` has three. Every lineage holds some.
#[derive(Clone, Debug, PartialEq)]
enum Words {
    One(u64),
    /// None, or more than one.
    Other(Box<[u64]>),
}

impl Default for BitSet {
    fn default() -> Self {
        Self(Words::Other(Box::default()))
    }
}

impl BitSet {
    /// The number `n` is bit `n % 64` of word `n / 64`.
    pub(crate) fn from_words(words: &[u64]) -> Self {
        Self(if let [only] = words { Words::One(*only) } else { Words::Other(words.into()) })
    }

    /// The inverse of [`from_words`](Self::from_words).
    pub(crate) fn words(&self) -> &[u64] {
        match &self.0 {
            Words::One(word) => std::slice::from_ref(word),
            Words::Other(words) => words,
        }
    }

    /// The set `0..end`.
    pub(crate) fn below(end: usize) -> Self {
        match end {
            0 => Self::default(),
            1..=64 => Self(Words::One(u64::MAX >> (64 - end))),
            _ => (0..end).rev().collect(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words().is_empty()
    }

    pub(crate) fn contains(&self, number: usize) -> bool {
        self.words().get(number / 64).is_some_and(|word| word & (1 << (number % 64)) != 0)
    }

    pub(crate) fn insert(&mut self, number: usize) {
        self.grow_to(number / 64 + 1)[number / 64] |= 1 << (number % 64);
    }

    pub(crate) fn union_with(&mut self, other: &Self) {
        for (mine, theirs) in self.grow_to(other.words().len()).iter_mut().zip(other.words()) {
            *mine |= theirs;
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.words();
        let end = words.last().map_or(0, |last| words.len() * 64 - last.leading_zeros() as usize);
        (0..end).filter(|&number| self.contains(number))
    }

    /// The words, with zeros added until there are at least `count`.
    fn grow_to(&mut self, count: usize) -> &mut [u64] {
        if self.words().len() < count {
            let padded = self.words().iter().copied().chain(std::iter::repeat(0)).take(count);
            self.0 = if count == 1 { Words::One(0) } else { Words::Other(padded.collect()) };
        }
        match &mut self.0 {
            Words::One(word) => std::slice::from_mut(word),
            Words::Other(words) => words,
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
