//! `for` loops for a `const fn`, which has no iterators. `break` and `continue` work as usual.

/// `each!(item in slice => { .. })`, or `each!((index, item) in slice => { .. })`.
macro_rules! each {
    (($index:ident, $item:ident) in $items:expr => $body:block) => {{
        let mut count = 0;
        each!($item in $items => {
            let $index: usize = count;
            count += 1;
            $body
        })
    }};
    // A slice pattern costs the const interpreter less than a call to `len` and a checked index.
    ($item:ident in $items:expr => $body:block) => {{
        let mut rest: &[_] = $items;
        while let [$item, tail @ ..] = rest {
            rest = tail;
            $body
        }
    }};
}

/// `each_index!(index in range => { .. })`
macro_rules! each_index {
    ($index:ident in $range:expr => $body:block) => {{
        let std::ops::Range { start: mut next, end } = $range;
        while next < end {
            let $index: usize = next;
            next += 1;
            $body
        }
    }};
}
