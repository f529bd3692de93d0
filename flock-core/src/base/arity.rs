//! Implements a trait for tuples and fns of every supported size.

/// Calls `$each` with 0 to 16 type names.
macro_rules! for_each_arity {
    ($each:ident) => {
        for_each_arity!($each: T1 T2 T3 T4 T5 T6 T7 T8 T9 T10 T11 T12 T13 T14 T15 T16);
    };
    ($each:ident:) => {
        $each!();
    };
    ($each:ident: $first:ident $($rest:ident)*) => {
        $each!($first $($rest)*);
        for_each_arity!($each: $($rest)*);
    };
}
