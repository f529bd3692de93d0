//! Numbers of any primitive type, for the bounds of `range(..)` and the scores of `best_of`.

use std::cmp::Ordering;
use std::fmt;
use std::num::NonZero;

use super::fields::Numbers;
use super::validate::Checked;

/// A number whose Rust type is erased, without loss of precision.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Number {
    Integer(i128),
    Single(f32),
    Double(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Single(float) => float.into(),
            Self::Double(float) => float,
        }
    }

    /// Compares at the precision of `self`, so that `0.1_f32` is not above a bound of `0.1`.
    #[inline]
    pub(super) fn compare(self, bound: Self) -> Option<Ordering> {
        match (self, bound) {
            (Self::Integer(value), Self::Integer(bound)) => Some(value.cmp(&bound)),
            (Self::Single(value), _) => value.partial_cmp(&(bound.to_f64() as f32)),
            _ => self.to_f64().partial_cmp(&bound.to_f64()),
        }
    }

    /// `None` if JSON cannot hold the number.
    pub(super) fn to_json(self) -> Option<serde_json::Number> {
        match self {
            Self::Integer(integer) => serde_json::Number::from_i128(integer),
            // Goes through text, since `0.1_f32` widens to 0.10000000149.
            Self::Single(float) => serde_json::Number::from_f64(float.to_string().parse().ok()?),
            Self::Double(float) => serde_json::Number::from_f64(float),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Single(float) => float.fmt(f),
            Self::Double(float) => float.fmt(f),
        }
    }
}

/// A primitive integer or float.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number", label = "this must give an integer or a float")]
pub trait Numeric: Copy {
    /// Erases the Rust type.
    fn number(self) -> Number;
}

macro_rules! numeric {
    ($type:ty, |$value:ident| $number:expr) => {
        #[diagnostic::do_not_recommend]
        impl Numeric for $type {
            #[inline]
            fn number(self) -> Number {
                let $value = self;
                $number
            }
        }

        #[diagnostic::do_not_recommend]
        impl Numbers for $type {
            fn each(&self, check: &impl Fn(Number) -> Checked) -> Checked {
                check(self.number())
            }
        }
    };
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        numeric!($integer, |value| Number::Integer(i128::try_from(value).unwrap_or(i128::MAX)));
        numeric!(NonZero<$integer>, |value| value.get().number());
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
numeric!(f32, |value| Number::Single(value));
numeric!(f64, |value| Number::Double(value));
