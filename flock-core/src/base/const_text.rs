//! Hashes and compares names in a `const`, where `==` cannot.

/// FNV-1a, which is short enough to run in a `const` and the same in every build.
pub(crate) const fn hash_name(name: &str) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    each!(byte in name.as_bytes() => {
        // Widened, because `wrapping_mul` is a call, and a call is what the const interpreter is slowest at.
        hash = ((hash ^ *byte as u64) as u128 * 0x0100_0000_01b3) as u64;
    });
    hash
}

/// `left == right`.
pub(crate) const fn str_eq(left: &str, right: &str) -> bool {
    bytes_eq(left.as_bytes(), right.as_bytes())
}

pub(crate) const fn bytes_eq(left: &[u8], right: &[u8]) -> bool {
    let mut rest = (left, right);
    // Compares from the end, where similar names tend to differ.
    loop {
        match rest {
            ([left @ .., a], [right @ .., b]) if *a == *b => rest = (left, right),
            ([], []) => return true,
            _ => return false,
        }
    }
}

/// `left < right`.
pub(crate) const fn str_lt(left: &str, right: &str) -> bool {
    let mut rest = (left.as_bytes(), right.as_bytes());
    loop {
        match rest {
            ([a, left @ ..], [b, right @ ..]) if *a == *b => rest = (left, right),
            ([a, ..], [b, ..]) => return *a < *b,
            (_, right) => return !right.is_empty(),
        }
    }
}

/// `names.contains(&wanted)`.
pub(crate) const fn contains(names: &[&str], wanted: &str) -> bool {
    each!(name in names => {
        if str_eq(name, wanted) {
            return true;
        }
    });
    false
}

/// `text.strip_prefix(prefix)`.
pub(crate) const fn strip_prefix<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    match text.split_at_checked(prefix.len()) {
        Some((start, rest)) if bytes_eq(start, prefix.as_bytes()) => Some(rest),
        _ => None,
    }
}
