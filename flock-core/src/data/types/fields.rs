//! The types of field that each rule applies to.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::number::Number;
use super::validate::Checked;

/// What `range(..)` applies to.
#[diagnostic::on_unimplemented(
    message = "`range` applies to numbers, and this field is `{Self}`",
    label = "not a number, nor an `Option` or list of numbers",
    note = "to limit the size of a string or a list, use `length(min = .., max = ..)`"
)]
pub trait Numbers {
    /// Checks each number inside.
    fn each(&self, check: &impl Fn(Number) -> Checked) -> Checked;
}

/// What `pattern` applies to.
#[diagnostic::on_unimplemented(
    message = "`pattern` applies to strings, and this field is `{Self}`",
    label = "not a string, nor an `Option` or list of strings",
    note = "to check any other type, use `validate = path::to::function`"
)]
pub trait Strings {
    /// Checks each string inside.
    fn each(&self, check: &impl Fn(&str) -> Checked) -> Checked;
}

/// What `length(..)` applies to.
#[diagnostic::on_unimplemented(
    message = "`length` applies to strings, lists, sets and maps, and this field is `{Self}`",
    label = "this has no length",
    note = "to limit a number, use `range(min = .., max = ..)`"
)]
pub trait Measured {
    /// What the length counts, as a singular noun for error messages.
    const UNIT: &'static str;

    /// `None` if there is no value to measure.
    fn length(&self) -> Option<usize>;
}

macro_rules! impl_for_strings {
    ($($string:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Strings for $string {
            fn each(&self, check: &impl Fn(&str) -> Checked) -> Checked {
                check(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl Measured for $string {
            const UNIT: &'static str = "character";

            #[inline]
            fn length(&self) -> Option<usize> {
                Some(self.chars().count())
            }
        }
    )*};
}

impl_for_strings!(str, String, Cow<'_, str>);

/// Implements [`Numbers`] and [`Strings`] for a container of `T`, so that `range` and `pattern` apply to its contents.
macro_rules! impl_for_container {
    ([$($generics:tt)*] $container:ty, |$this:ident, $check:ident| $each:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Numbers for $container where T: Numbers {
            fn each(&self, $check: &impl Fn(Number) -> Checked) -> Checked {
                let $this = self;
                $each
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Strings for $container where T: Strings {
            fn each(&self, $check: &impl Fn(&str) -> Checked) -> Checked {
                let $this = self;
                $each
            }
        }
    };
}

impl_for_container!([T] Option<T>, |option, check| option.as_ref().map_or(Ok(()), |value| value.each(check)));

#[diagnostic::do_not_recommend]
impl<T: Measured> Measured for Option<T> {
    const UNIT: &'static str = T::UNIT;

    fn length(&self) -> Option<usize> {
        self.as_ref()?.length()
    }
}

macro_rules! impl_for_pointers {
    ($($pointer:ty),*) => {$(
        impl_for_container!([T: ?Sized] $pointer, |pointer, check| T::each(pointer, check));

        #[diagnostic::do_not_recommend]
        impl<T: Measured + ?Sized> Measured for $pointer {
            const UNIT: &'static str = T::UNIT;

            fn length(&self) -> Option<usize> {
                T::length(self)
            }
        }
    )*};
}

impl_for_pointers!(Box<T>, Arc<T>);

macro_rules! impl_for_collections {
    ($([$($generics:tt)*] $collection:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Measured for $collection {
            const UNIT: &'static str = "item";

            fn length(&self) -> Option<usize> {
                Some(self.len())
            }
        }
    )*};
}

impl_for_collections!([K, V, S] HashMap<K, V, S>, [K, V] BTreeMap<K, V>, [] serde_json::Map<String, serde_json::Value>);

macro_rules! impl_for_lists {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl_for_collections!([$($generics)*] $list);
        impl_for_container!([$($generics)*] $list, |list, check| {
            for (index, item) in list.iter().enumerate() {
                item.each(check).map_err(|violation| violation.in_item(index))?;
            }
            Ok(())
        });
    )*};
}

impl_for_lists! {
    [T] [T], [T, const N: usize] [T; N], [T] Vec<T>, [T] VecDeque<T>, [T] BTreeSet<T>, [T, S] HashSet<T, S>
}
