//! Gives the closures in `#[agent(..)]` their types, and checks that the keys of a join agree.

/// Calls `closure` on `value`. The bound gives the parameter its type, and lets the result borrow from `value`.
pub fn call<'a, T, R>(value: &'a T, closure: impl FnOnce(&'a T) -> R) -> R {
    closure(value)
}

/// A key that can equal a key of type `First`: the same type, owned or borrowed.
#[diagnostic::on_unimplemented(
    message = "the keys of this join differ in type: one is `{First}` and another is `{Self}`",
    label = "this key is `{Self}`",
    note = "give the fields one type, or convert them with a closure for each type: `by = |a: &A| .., by = |b: &B| ..`"
)]
pub trait SameKey<First: ?Sized> {}

macro_rules! same_key {
    ($([$($generics:tt)*] $one:ty, $other:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> SameKey<$one> for $other {}

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> SameKey<$other> for $one {}
    )*};
}

#[diagnostic::do_not_recommend]
impl<K: ?Sized> SameKey<K> for K {}

same_key! {
    [K: ?Sized] K, &K;
    [] String, &str;
    [] &String, &str;
    [] String, str;
    [] &String, str;
}

/// Compiles only if the two keys can be equal.
pub fn same_key<First: ?Sized, Other: SameKey<First> + ?Sized>(_first: &First, _other: &Other) {}
